#include "support/shell.h"

#include <doctest/doctest.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/base/clock.h"
#include "core/base/command.h"
#include "core/base/fd.h"

namespace skewless::test {
namespace {

std::string build_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

}  // namespace

std::string skewless_path() { return build_folder() + "/skewless"; }
std::string workload(const std::string& name) { return build_folder() + "/workloads/" + name; }
std::string source_path(const std::string& relative) { return SKEWLESS_SOURCE_DIR "/" + relative; }

TempDir::TempDir() : path_("/tmp/skewless-test-XXXXXX") {
  REQUIRE(mkdtemp(path_.data()) != nullptr);
  std::filesystem::permissions(path_, std::filesystem::perms::all);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string slurp(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void spit(const std::string& path, std::string_view bytes) { std::ofstream(path, std::ios::binary) << bytes; }

Background::Background(const std::string& line, const std::string& directory) : line_(line) {
  // The tests may themselves run under sudo; those about sudo ask for it.
  const std::string script = fmt::format(
      "exec </dev/null >'{0}/out' 2>'{0}/err'; unset SUDO_UID SUDO_GID DEBUGINFOD_URLS; "
      "PATH='{1}:{1}/workloads':$PATH; cd '{2}' || exit\n{3}",
      streams_.path(), build_folder(), directory, line);
  pid_ = check(fork(), "fork");
  if (pid_ == 0) {
    setpgid(0, 0);
    // CTest leaves its log open, which would count against a limit on open files.
    closefrom(STDERR_FILENO + 1);
    for (const int inherited : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(inherited, SIG_DFL);
    execlp("bash", "bash", "-c", script.c_str(), nullptr);
    _exit(kExitNotFound);
  }
  setpgid(pid_, pid_);
}

Background::~Background() {
  kill(-pid_, SIGKILL);
  if (!reaped_) waitpid(pid_, nullptr, 0);
}

void Background::signal(int number) const { kill(pid_, number); }
std::string Background::out() const { return slurp(streams_ / "out"); }
std::string Background::err() const { return slurp(streams_ / "err"); }

Outcome Background::wait(Nanos limit) {
  const Fd process(check(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)), "pidfd_open"));
  pollfd ended{.fd = process.get(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&ended, 1, static_cast<int>(limit / kMillisecond))) != 1)
    throw std::runtime_error(fmt::format("still running after {} s: {}\n{}", to_seconds(limit), line_, err()));
  int status = 0;
  reaped_ = waitpid(pid_, &status, 0) == pid_;
  return {shell_status(status), out(), err()};
}

std::string as_ordinary_user() {
  // The build may lie in a folder that is closed to others.
  static const TempDir copies;
  if (std::filesystem::is_empty(copies.path()))
    must(fmt::format("cp -r '{}' '{}'* '{}'", skewless_path(), workload(""), copies.path()));
  return fmt::format("setpriv --reuid 65534 --regid 65534 --clear-groups env HOME={0} PATH={0}:/usr/bin",
                     copies.path());
}

Outcome run(const std::string& line, const std::string& directory) { return Background(line, directory).wait(); }

std::string must(const std::string& line, const std::string& directory) {
  const Outcome outcome = run(line, directory);
  REQUIRE_MESSAGE(outcome.status == 0, line << "\n" << outcome.err);
  return outcome.out;
}

std::string unshare_command() { return geteuid() == 0 ? "unshare" : "unshare --map-root-user"; }

std::string need(const std::string& arguments) {
  // The lock keeps tests that run side by side from installing the same thing at once.
  Background installing(
      fmt::format("flock '{}' '{}' {}", source_path("tests/needs.txt"), source_path("tools/need"), arguments));
  const Outcome outcome = installing.wait(1200 * kSecond);
  if (outcome.status == kExitLeftOut) throw std::runtime_error(std::string(kLeftOut) + outcome.err);
  REQUIRE_MESSAGE(outcome.status == 0, "tools/need " << arguments << "\n" << outcome.err);
  return outcome.out.substr(0, outcome.out.find('\n'));
}

void wait_until(const std::function<bool()>& condition) {
  const Nanos deadline = now() + 120 * kSecond;
  while (!condition()) {
    if (now() > deadline) FAIL("waited two minutes in vain");
    usleep(5000);
  }
}

}  // namespace skewless::test
