#include "core/base/error.h"

#include <cctype>
#include <system_error>

#include "core/base/system.h"

namespace skewless {
namespace {

// "ulimit -v is 50000", or nothing if memory has no such limit.
std::string memory_limits() {
  std::string text;
  for (const auto& [resource, option] : {std::pair(RLIMIT_AS, 'v'), std::pair(RLIMIT_DATA, 'd')})
    if (const rlim_t bytes = limit_of(resource).rlim_cur; bytes != RLIM_INFINITY)
      text += fmt::format("{}ulimit -{} is {}", text.empty() ? "" : ", and ", option, bytes / 1024);
  return text;
}

}  // namespace

std::string reason(int error_number) {
  if (error_number == EMFILE)
    return fmt::format("too many open files (ulimit -n is {})", limit_of(RLIMIT_NOFILE).rlim_cur);
  if (error_number == ENOMEM) {
    const std::string limits = memory_limits();
    return limits.empty() ? "out of memory" : "out of memory (" + limits + ")";
  }
  std::string text = std::generic_category().message(error_number);
  text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

void fail_to(std::string_view action, int error_number, std::string_view remedy) {
  if (error_number == EMFILE) remedy = "Raise that limit.";
  if (error_number == ENOMEM)
    remedy = memory_limits().empty() ? "Free some, or raise the cgroup's memory.max." : "Raise that limit.";
  fail("cannot {}: {}.{}{}", action, reason(error_number), remedy.empty() ? "" : " ", remedy);
}

std::string message_of(const std::exception& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  const int number = system != nullptr ? system->code().value() : 0;
  try {
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) fail_to("go on", ENOMEM);
    if (number == EMFILE || number == ENOMEM) fail_to("go on", number);
    // The C library gives this for a thread whose stack does not fit, too.
    if (number == EAGAIN && !memory_limits().empty()) fail_to("start a thread", ENOMEM);
    if (number == EAGAIN) fail_to("start a thread", EAGAIN, "Raise ulimit -u, or the cgroup's pids.max.");
  } catch (const Error& worded) {
    return worded.what();
  }
  return error.what();
}

}  // namespace skewless
