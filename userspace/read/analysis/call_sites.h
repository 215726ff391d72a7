// Finding the user's own code in a stack.
#pragma once

#include <optional>
#include <vector>

#include "read/profile/clones.h"
#include "read/profile/profile.h"

namespace skewless::analysis {

class CallSites {
 public:
  explicit CallSites(const profile::Profile& profile) : profile_(profile), layers_(profile.functions.size()) {}

  struct Site {
    // The innermost frame outside the kernel, libc and the language's runtime. A stack without one gives the innermost
    // frame of the runtime, or else of libc, or else what the kernel was entered for.
    profile::SourceLine place;
    bool is_user_code = false;                 // it is of the first kind
    std::vector<profile::FunctionId> callees;  // outside the kernel, outermost first
    std::vector<profile::FunctionId> callers;  // the nearest few in the user's code, nearest first
  };
  // The stack must not be empty.
  Site of(profile::StackId stack, std::size_t most_callers = 3);
  // The frames of the user's code that are not in an installed package either, innermost first. They end where a
  // runtime's own script, such as an event loop, called them.
  std::vector<profile::SourceLine> application_lines(profile::StackId stack);

 private:
  enum class Layer : std::uint8_t { label, kernel_entry, kernel, libc, runtime, handler, own };
  Layer layer_of(profile::FunctionId id);

  const profile::Profile& profile_;
  std::vector<std::optional<Layer>> layers_;
};

using profile::bare_name;

// Whether the stack has a function whose name holds `part`.
bool passes_through(const profile::Profile& profile, profile::StackId stack, std::string_view part);

bool is_in_package(std::string_view file);

// The part of a source file's path that shows it to be a language's own, such as "/usr/include/"; or nothing.
std::string_view runtime_folder_of(std::string_view file);

}  // namespace skewless::analysis
