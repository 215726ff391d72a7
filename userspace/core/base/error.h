// Failures that end a command. A message says what happened, why, and what to do.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace skewless {

inline constexpr int kExitUsage = 2;
inline constexpr int kExitFailure = 125;
inline constexpr int kExitNotExecutable = 126;
inline constexpr int kExitNotFound = 127;

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int exit_status = kExitFailure)
      : std::runtime_error(message), exit_status_(exit_status) {}
  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), kExitUsage);
}

// "permission denied": an errno value, worded for the middle of a sentence. It names a limit that was reached.
std::string reason(int error_number);

// Throws "cannot ACTION: REASON. REMEDY". A limit that was reached brings a remedy of its own.
[[noreturn]] void fail_to(std::string_view action, int error_number, std::string_view remedy = "");

// Does that when a system call has returned a negative number.
template <typename Result>
Result check(Result result, std::string_view action) {
  if (result < 0) fail_to(action, errno);
  return result;
}

// For the user. The standard library's own words for want of memory or threads name no limit.
std::string message_of(const std::exception& error);

}  // namespace skewless
