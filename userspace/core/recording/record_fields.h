// The types of the fields that records of several kinds share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "abi/stack_end.h"
#include "core/base/units.h"

namespace skewless::recording {

// These are unique in a recording and never 0. A record may repeat an id: the later one replaces the earlier.
using ProcessId = std::uint32_t;
using ThreadId = std::uint32_t;
using ModuleId = std::uint32_t;
// These count the Frame and StackNode records of the present segment from 1. Stack 0 is the empty stack.
using FrameId = std::uint32_t;
using StackId = std::uint32_t;

using StackEnd = skl_stack_end;
std::string_view name_of(StackEnd end);  // the REASON of "[incomplete: REASON]"

struct Label {
  std::string key;
  std::string value;
  auto fields() { return std::tie(key, value); }
};

}  // namespace skewless::recording
