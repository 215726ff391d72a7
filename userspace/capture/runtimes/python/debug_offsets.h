// Reading a version of CPython that is newer than any in offsets.h.
#pragma once

#include <optional>
#include <string_view>

#include "capture/runtimes/common/host_reader.h"
#include "runtimes/python.h"

namespace skewless::runtimes::python {

// From the _Py_DebugOffsets with which `runtime` begins. That table has no description of its own, and each version
// adds to it, so its parts are known by how their values relate. `newest` gives the layout of strings, bytes and types,
// which the table must confirm. Nothing if a part is not found.
std::optional<python_layout> layout_from_debug_offsets(std::string_view runtime, python_layout newest);

}  // namespace skewless::runtimes::python
