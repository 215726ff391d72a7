#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/recording/records.h"

namespace skewless::recording {

struct ReadResult {
  std::uint64_t intact_bytes = 0;      // where the last intact chunk ends
  std::string warning;                 // why reading stopped before the end of the file or left something out, or empty
  std::uint64_t capture_bytes = 0;     // likewise, but without the chunks of names that follow the End
  std::size_t likely_stack_nodes = 0;  // for reserving memory: mostly somewhat too many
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

// The same, but faster, since the two kinds that come in millions are not made into a Record.
struct Visitor {
  std::function<void(Record&)> record;  // which it may move from
  std::function<void(std::span<const StackNode>)> stack_nodes;
  std::function<void(const Sample&)> sample;
};
ReadResult read(int fd, const std::string& name, const Visitor& visitor, Parts parts = Parts::all,
                std::uint64_t most_bytes = UINT64_MAX);

// What a recording is of, and when.
struct Outline {
  Capture capture;
  Nanos end = 0;
  bool finished = false;   // if not, it may have samples somewhat past `end`
  bool is_window = false;  // of a longer capture
  Pid first_pid = 0;       // of the process that is described first
};
// Decodes only the first records, and those after the last samples. Throws as read() does.
Outline read_outline(int fd, const std::string& name);

}  // namespace skewless::recording
