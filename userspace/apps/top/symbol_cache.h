// Symbolizing one interval after another, without looking an address up twice.
#pragma once

#include "core/base/id_map.h"
#include "read/symbols/symbolize.h"

namespace skewless::session {

class SymbolCache {
 public:
  // Appends the names that it knows to the recording, and gives the rest as symbols::find_names() does.
  std::vector<recording::Record> symbolize(int recording_fd, const symbols::SymbolizeOptions& options);

 private:
  IdMap<std::pair<recording::ModuleId, std::uint64_t>, recording::Name> names_;
};

}  // namespace skewless::session
