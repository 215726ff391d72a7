#include "core/base/command.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <sstream>

#include "core/base/files.h"

namespace skewless {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void fail_to_run(const std::string& name, int cause) {
  if (cause == ENOENT)
    throw Error(fmt::format("cannot run {}: command not found. Check its name, or give its full path.", name),
                kExitNotFound);
  if (cause == EMFILE || cause == ENOMEM) fail_to("run " + name, cause);
  throw Error(fmt::format("cannot run {}: {}. Check that it is a program that you may run.", name, reason(cause)),
              kExitNotExecutable);
}

}  // namespace

Environment environment_for(const std::optional<User>& user) {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  environment.try_emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  if (!user) return environment;
  for (const char* variable : {"SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_COMMAND", "MAIL"})
    environment.erase(variable);
  if (user->name.empty()) return environment;
  environment["HOME"] = user->home;
  environment["USER"] = environment["LOGNAME"] = user->name;
  // sudo has replaced PATH with its secure_path. These are the user's own directories that a login adds.
  environment["PATH"] += fmt::format(":{0}/.local/bin:{0}/bin", user->home);
  return environment;
}

std::string find_executable(const std::string& name, const Environment& environment, const std::optional<User>& user) {
  const ActAs as_user(user);
  int cause = ENOENT;
  const auto runnable = [&](const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return false;
    if (S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) == 0) return true;
    cause = EACCES;
    return false;
  };
  if (name.find('/') != std::string::npos) {
    if (runnable(name)) return name;
    fail_to_run(name, errno == EACCES ? EACCES : cause);
  }
  std::istringstream directories(environment.at("PATH"));
  for (std::string directory; !name.empty() && std::getline(directories, directory, ':');) {
    std::string path = (directory.empty() ? "." : directory) + "/" + name;
    if (runnable(path)) return path;
  }
  fail_to_run(name, cause);
}

HeldCommand::HeldCommand(const std::vector<std::string>& words, const Environment& environment,
                         const std::optional<User>& user)
    : name_(words.front()) {
  const std::string path = find_executable(name_, environment, user);
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  const auto argv = c_strings(words);
  const auto envp = c_strings(variables);

  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
  gate_ = Fd(ends[0]);
  const Fd far_side(ends[1]);
  pid_ = check(fork(), "start a process");
  if (pid_ != 0) return;

  gate_ = Fd();
  int cause = EPERM;
  try {
    if (user) become(*user);
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(far_side.get(), &go, 1)) != 1) _exit(kExitFailure);
    execvpe(path.c_str(), argv.data(), envp.data());  // unlike execve, runs a script that has no #! line
    cause = errno;
  } catch (const Error&) {
  }
  send(far_side.get(), &cause, sizeof cause, MSG_NOSIGNAL);
  _exit(kExitNotExecutable);
}

void HeldCommand::release() {
  const Fd gate = std::move(gate_);
  send(gate.get(), "g", 1, MSG_NOSIGNAL);
  // A successful exec closes the other end without a word.
  int cause = 0;
  if (TEMP_FAILURE_RETRY(read(gate.get(), &cause, sizeof cause)) != sizeof cause) return;
  waitpid(pid_, nullptr, 0);
  fail_to_run(name_, cause);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace skewless
