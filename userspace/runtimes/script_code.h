// The pieces of script code that the readers have sent.
#pragma once

#include <memory>

#include "base/id_map.h"
#include "runtimes/interpreter.h"

namespace skewless::runtimes {

struct ScriptCode {
  recording::SourceFrame function;
  std::uint64_t identity = 0;  // a hash of `function`: the same in every process that runs it
  bool positions_are_lines = false;
  LineTable lines;

  std::uint32_t line_at(std::uint32_t position) const;  // 0 if unknown
};

// From a skl_script_code, whatever its bytes. Names come out as valid UTF-8 unless they were meant to be that already.
ScriptCode parse_script_code(const InterpreterKind& kind, std::string_view record);

// Keeps two generations, so that its size is bounded.
class ScriptCodes {
 public:
  // Returns true if a generation has been dropped: the readers must then send again all that they still meet.
  [[nodiscard]] bool add(std::uint64_t key, ScriptCode code);
  std::shared_ptr<const ScriptCode> find(std::uint64_t key) const;

 private:
  IdMap<std::uint64_t, std::shared_ptr<const ScriptCode>> newer_, older_;
  std::size_t newer_bytes_ = 0;
};

}  // namespace skewless::runtimes
