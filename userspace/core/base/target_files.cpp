#include "core/base/target_files.h"

#include <sstream>

#include "core/base/clock.h"
#include "core/base/files.h"

namespace skewless {

Fd open_as_target(const std::string& path, int root, const std::optional<User>& user) {
  try {
    const ActAs as_target(user);
    return open_regular(path, root);
  } catch (const Error&) {
    return open_regular(path, root);
  }
}

Nanos age_of_process(Pid pid) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string passed;
  for (int field = 3; field < 22; ++field) fields >> passed;
  Nanos ticks = 0;
  if (!(fields >> ticks)) return 0;
  return read_clock(CLOCK_BOOTTIME) - ticks * (kSecond / sysconf(_SC_CLK_TCK));
}

}  // namespace skewless
