#include "apps/share/browser.h"

#include <fcntl.h>
#include <spawn.h>

#include <array>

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
  if (program.empty()) return false;

  std::vector<std::string> variables;
  variables.reserve(environment.size());
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> envp(variables.size() + 1);
  for (std::size_t i = 0; i < variables.size(); ++i) envp[i] = variables[i].data();
  std::string argument = url;
  const std::array<char*, 3> argv{program.data(), argument.data(), nullptr};

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals = signal_set({});
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  const int error = posix_spawn(nullptr, program.c_str(), &files, &attributes, argv.data(), envp.data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  return error == 0;
}

}  // namespace skewless::share
