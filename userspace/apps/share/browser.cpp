#include "apps/share/browser.h"

#include "core/base/system.h"

namespace skewless::share {

bool open_in_browser(const std::string& url, Environment environment) {
  const auto is_set = [&](const char* name) { return environment.contains(name) && !environment[name].empty(); };
  if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY")) return false;
  // sudo drops this, and with it the way to a browser that already runs.
  const std::string runtime = fmt::format("/run/user/{}", getuid());
  if (access(runtime.c_str(), W_OK) == 0) environment.try_emplace("XDG_RUNTIME_DIR", runtime);
  std::string program;
  for (const std::string& name : {is_set("BROWSER") ? environment["BROWSER"] : "xdg-open", std::string("xdg-open")}) {
    try {
      if (program.empty()) program = find_executable(name, environment, std::nullopt);
    } catch (const Error&) {  // xdg-open knows the forms of $BROWSER that are more than a program's name
    }
  }
  return !program.empty() && start_detached({program, url}, signal_set({SIGPIPE}), std::nullopt, environment) > 0;
}

}  // namespace skewless::share
