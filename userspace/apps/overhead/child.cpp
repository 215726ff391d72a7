#include "apps/overhead/child.h"

#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/command.h"
#include "core/base/system.h"

namespace skewless::overhead {
namespace {

constexpr Nanos kTimeToEnd = 2 * kSecond;

sigset_t held_signals() {
  sigset_t set = signal_set({SIGINT, SIGTERM, SIGCHLD});
  // A blocked signal arrives even if it is ignored, as nohup has this one.
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);
  return set;
}

// Sleeps until a child changes state, at most this long.
void pause_for(Nanos patience) {
  const sigset_t set = held_signals();
  const timespec timeout{patience / kSecond, patience % kSecond};
  const int number = sigtimedwait(&set, nullptr, &timeout);
  if (number > 0 && number != SIGCHLD) throw Interrupted{number};
}

}  // namespace

HeldSignals::HeldSignals() {
  std::signal(SIGCHLD, SIG_DFL);  // ignored, it would leave no exit status to wait for
  const sigset_t set = held_signals();
  sigprocmask(SIG_BLOCK, &set, &before_);
}

HeldSignals::~HeldSignals() {
  // A second Ctrl-C, during the clean-up after the first, must not cost the finished rounds.
  const sigset_t set = held_signals();
  const timespec at_once{};
  while (sigtimedwait(&set, nullptr, &at_once) > 0) continue;
  sigprocmask(SIG_SETMASK, &before_, nullptr);
}

Child::Child(const std::vector<std::string>& words, int output) : pid_(start_detached(words, held_signals(), output)) {
  if (pid_ < 0) fail("cannot run {}: {}.", words[0], reason(errno));
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(-pid_, SIGTERM);
  for (const Nanos deadline = now() + kTimeToEnd; now() < deadline; usleep(5000)) {
    waitpid(pid_, nullptr, WNOHANG);
    if (kill(-pid_, 0) != 0) return;
  }
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<Exit> Child::reap() {
  int status = 0;
  rusage usage{};
  if (check(wait4(pid_, &status, WNOHANG, &usage), "wait for a run") == 0) return std::nullopt;
  pid_ = 0;
  return Exit{shell_status(status), now(), cpu_time_in(usage)};
}

std::optional<Exit> Child::wait_for(Nanos patience) {
  if (const auto exit = reap()) return exit;
  pause_for(patience);
  return reap();
}

Exit Child::wait() {
  for (;;)
    if (const auto exit = wait_for(3600 * kSecond)) return *exit;
}

void Child::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

Nanos cpu_time_in(const rusage& usage) {
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * kMicrosecond;
}

}  // namespace skewless::overhead
