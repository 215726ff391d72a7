// Each runtime has its own way to put tier, function, file and line into the one label that its code gets.
#pragma once

#include <string_view>

#include "core/recording/records.h"

namespace skewless::jit {

struct JitLabel {
  recording::Language language = recording::Language::other;
  recording::SourceFrame function;  // without the tier, so that a function is one row however it was compiled
  recording::Language runtime = recording::Language::other;  // whose it is, even for a stub. JavaScript's is V8.

  bool is_from_v8() const { return runtime == recording::Language::javascript; }
};

// A label of no known form is the name of a stub, as it stands.
JitLabel parse_jit_label(std::string_view label);

}  // namespace skewless::jit
