#pragma once

#include <functional>
#include <string>

#include "core/recording/records.h"

namespace skewless::recording {

struct ReadResult {
  std::uint64_t intact_bytes = 0;  // where the last intact chunk ends
  std::string warning;             // why reading stopped before the end of the file or left something out, or empty
};

enum class Parts : std::uint8_t { all, without_samples };  // the second skips Sample and StackNode, and is faster

// Calls `visit` for each record, holding one chunk in memory at a time. It does not move the descriptor's position.
//
// The first record is a Capture with a frequency above 0. Every id in a record has been defined before, and every
// enumerator is valid. A chunk that breaks the first, is torn or fails its checksum ends the reading with a warning; an
// unknown enumerator costs at most its record.
// Throws, calling the file `name`, if it is no recording, has a newer format, or ends before its Capture.
ReadResult read(int fd, const std::string& name, const std::function<void(const Record&)>& visit,
                Parts parts = Parts::all);

}  // namespace skewless::recording
