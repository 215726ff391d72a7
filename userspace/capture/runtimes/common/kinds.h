// The runtimes whose frames are read. Each defines its kind in its own folder.
#pragma once

#include "core/scripts/interpreter.h"

namespace skewless::runtimes {

extern const InterpreterKind kPython, kRuby, kPhp, kV8, kHotSpot;
// A kind's place here is its reader's number.
inline constexpr std::array kInterpreterKinds{&kPython, &kRuby, &kPhp, &kV8, &kHotSpot};

}  // namespace skewless::runtimes
