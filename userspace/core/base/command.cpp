#include "core/base/command.h"

#include <fcntl.h>
#include <spawn.h>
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

std::vector<std::string> assignments(const Environment& environment) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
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
  const std::vector<std::string> variables = assignments(environment);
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

Pid start_detached(const std::vector<std::string>& words, const sigset_t& signals, std::optional<int> output,
                   const std::optional<Environment>& environment) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!output) posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_RDWR, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&files, output.value_or(STDOUT_FILENO), stream);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!output) posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);  // whose mask is empty
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  const std::vector<std::string> variables = assignments(environment.value_or(Environment()));
  Pid pid = 0;
  const int cause = posix_spawn(&pid, words[0].c_str(), &files, &attributes, c_strings(words).data(),
                                environment ? c_strings(variables).data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = cause;
  return cause == 0 ? pid : -1;
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace skewless
