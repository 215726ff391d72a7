#include "read/analysis/wait_causes.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <unordered_map>

#include "core/base/strings.h"
#include "read/analysis/wait_names.h"

namespace skewless::analysis {
namespace {

using recording::WakerKind;

enum Clue : std::uint8_t {
  kFault,
  kChild,
  kEventLoop,
  kPoll,
  kPipe,
  kBlockIo,
  kAccept,
  kSocket,
  kFutex,
  kKernelLock,
  kFileSystem,
  kTimedSleep,
  kSignalWait,
  kWriting,  // which gives no kind
  // Those of a waker's stack.
  kExiting,
  kSignalling,
  kKilling,
  kEndingProcess,
  kKnown,
};
using Clues = std::bitset<kKnown + 1>;

struct Meaning {
  Clue clue;
  WaitKind kind;
  Awaited awaited;
};
// The first that a wait's stack has decides.
constexpr Meaning kMeanings[]{
    {kFault, WaitKind::page_fault, Awaited::work},      {kChild, WaitKind::child, Awaited::child},
    {kEventLoop, WaitKind::poll, Awaited::any_event},   {kPoll, WaitKind::poll, Awaited::connection},
    {kPipe, WaitKind::pipe, Awaited::connection},       {kBlockIo, WaitKind::disk, Awaited::work},
    {kAccept, WaitKind::network, Awaited::client},      {kSocket, WaitKind::network, Awaited::connection},
    {kFutex, WaitKind::lock, Awaited::condition},       {kKernelLock, WaitKind::lock, Awaited::work},
    {kFileSystem, WaitKind::disk, Awaited::work},       {kTimedSleep, WaitKind::sleep, Awaited::time},
    {kSignalWait, WaitKind::sleep, Awaited::condition},
};

Clues clues_in(std::string_view function) {
  // A system call's entry has a prefix that differs between architectures and compilers.
  if (const std::size_t call = function.find("_sys_"); call != std::string_view::npos) function.remove_prefix(call + 1);
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  const auto clue = [&](Clue found, Texts prefixes) { return starts_with_any(function, prefixes) ? 1U << found : 0U; };
  return {
      1U << kKnown | clue(kFault, {"exc_page_fault", "asm_exc_page_fault", "do_user_addr_fault", "do_page_fault"}) |
      clue(kChild, {"do_wait", "kernel_wait", "sys_wait", "wait_for_vfork_done", "sys_vfork"}) |
      clue(kEventLoop,
           {"ep_poll", "do_epoll_", "sys_epoll_", "do_select", "sys_select", "sys_pselect", "io_cqring_wait"}) |
      clue(kPoll, {"sys_poll", "sys_ppoll", "do_poll"}) | clue(kPipe, {"pipe_", "anon_pipe_", "fifo_"}) |
      clue(kBlockIo, {"io_schedule", "blk_", "submit_bio", "folio_wait_", "wait_on_page_", "wait_on_buffer", "jbd2_",
                      "balance_dirty_pages", "xlog_", "sys_io_getevents"}) |
      clue(kAccept, {"sys_accept", "inet_csk_accept", "unix_accept"}) |
      clue(kSocket, {"sock_", "sk_", "skb_wait", "tcp_", "udp_", "inet_", "inet6_", "unix_", "rpc_", "sys_connect"}) |
      clue(kFutex, {"futex_", "do_futex", "sys_futex", "do_semtimedop"}) |
      clue(kKernelLock, {"mutex_lock", "rt_mutex_", "rwsem_", "down_read", "down_write", "percpu_rwsem_", "locks_",
                         "sys_flock", "fcntl_setlk", "futex_lock_pi"}) |
      clue(kFileSystem, {"vfs_fsync", "sys_fsync", "sys_fdatasync", "sys_sync", "ext4_", "xfs_", "btrfs_", "iomap_"}) |
      clue(kTimedSleep, {"do_nanosleep", "hrtimer_nanosleep", "sys_nanosleep", "sys_clock_nanosleep", "timerfd_read"}) |
      clue(kSignalWait, {"sys_pause", "sigsuspend", "sys_rt_sigsuspend", "do_sigtimedwait", "signalfd_"}) |
      clue(kWriting, {"sys_write", "sys_send", "sys_connect", "pipe_write", "anon_pipe_write", "sk_stream_wait_"}) |
      clue(kExiting, {"do_exit"}) | clue(kSignalling, {"zap_other_threads", "complete_signal", "signal_wake_up"}) |
      clue(kKilling, {"sys_kill", "sys_pidfd_send_signal"}) |
      clue(kEndingProcess, {"zap_other_threads", "zap_process", "do_coredump", "vfs_coredump"})};
}

Meaning meaning_of(Clues clues, WakerKind waker) {
  for (const Meaning& meaning : kMeanings)
    if (clues[meaning.clue]) return meaning;
  if (waker == WakerKind::disk) return {kKnown, WaitKind::disk, Awaited::work};
  return {kKnown, waker == WakerKind::network ? WaitKind::network : WaitKind::other, Awaited::connection};
}

class Classifier {
 public:
  explicit Classifier(const profile::Profile& profile)
      : profile_(profile), sites_(profile), clues_(profile.functions.size()) {}

  WaitCause cause_of(const profile::WaitTally& tally) {
    CallSites::Site site = sites_.of(tally.stack);
    WaitCause cause{.kind = WaitKind::cpu, .place = site.place};
    const Clues waking = kernel_clues(tally.waker_walked);
    cause.ended_by_exit = waking[kExiting];
    cause.ended_by_work = !tally.blocks || tally.waker_kind == WakerKind::disk ||
                          tally.waker_kind == WakerKind::network ||
                          (tally.waker_kind == WakerKind::thread && (cause.ended_by_exit || !waking[kSignalling]));
    cause.ended_by_kill = waking[kKilling] && !is_woken_from_within(tally);
    cause.ended_with_process = waking[kEndingProcess] && is_woken_from_within(tally);
    const CallSites::Site whole = sites_.of(tally.walked, kCallersThatNameAWait);
    cause.in_user_code = whole.is_user_code;
    cause.user_line = whole.place.line;
    name_waker(tally, cause);
    if (tally.blocks && tally.of_task) explain_task_wait(profile_, tally, whole, cause);
    if (tally.blocks && !tally.of_task) choose_kind(tally, names_at(tally.walked, whole), cause);
    cause.callers = std::move(site.callers);
    return cause;
  }

 private:
  bool is_woken_from_within(const profile::WaitTally& tally) const {
    const std::vector<profile::Task>& tasks = profile_.waits.tasks;
    return tally.waker != profile::kNoTask && tasks[tally.waker].program == tasks[tally.task].program;
  }

  const WaitNames& names_at(profile::StackId stack, const CallSites::Site& site) {
    const auto [found, is_new] = names_.try_emplace(stack);
    if (is_new) found->second = wait_names(profile_, site);
    return found->second;
  }

  Clues kernel_clues(profile::StackId stack) {
    Clues all;
    for (; stack != 0; stack = profile_.stacks[stack].caller) {
      const profile::FunctionId id = profile_.top_lines(stack).front().function;
      if (profile_.functions[id].kind != profile::CodeKind::kernel) break;
      if (!clues_[id][kKnown]) clues_[id] = clues_in(profile_.functions[id].name);
      all |= clues_[id];
      // The parent of a vfork waits here.
      if (profile_.functions[id].name == "kernel_clone" && !all[kKernelLock]) all.set(kChild);
    }
    return all;
  }

  void choose_kind(const profile::WaitTally& tally, const WaitNames& names, WaitCause& cause) {
    const Clues clues = kernel_clues(tally.walked);
    const auto [first, kind, awaited] = meaning_of(clues, tally.waker_kind);
    const bool mutex = first == kFutex && (clues[kKernelLock] || names.mutex);
    cause.kind = kind;
    cause.awaited = mutex || clues[kWriting] ? Awaited::work : awaited;
    if (cause.awaited == Awaited::work) return;
    const bool any_event = cause.awaited == Awaited::condition || cause.kind == WaitKind::poll;
    if (any_event && names.lock && tally.waker_kind != WakerKind::network) {
      cause.kind = WaitKind::lock;
      cause.awaited = Awaited::work;
      if (names.lock != cause.place.function) cause.under = names.lock;
      return;
    }
    if ((any_event && cause.ended_by_exit) || (first == kFutex && names.join))
      cause.kind = WaitKind::child;
    else if (first == kFutex && tally.waker_kind == WakerKind::timer)
      cause.kind = WaitKind::sleep;
    if (first == kFutex && names.join) cause.awaited = Awaited::child;
    if (cause.kind == WaitKind::poll && names.pause && !cause.ended_by_work) {
      cause.kind = WaitKind::sleep;
      cause.awaited = Awaited::time;
    }
    if (cause.awaited == Awaited::child || cause.awaited == Awaited::time || cause.awaited == Awaited::client) return;
    if (names.result || (names.output && cause.awaited != Awaited::condition)) cause.awaited = Awaited::work;
    if (names.client) cause.awaited = Awaited::client;
  }

  void name_waker(const profile::WaitTally& tally, WaitCause& cause) {
    if (tally.waker == profile::kNoTask) {
      constexpr std::array kNames{"", "[another process]", "[timer]", "[disk]", "[network]", "[interrupt]"};
      cause.waker =
          tally.outside_waker.empty() ? kNames.at(static_cast<std::size_t>(tally.waker_kind)) : tally.outside_waker;
      return;
    }
    cause.waker = profile_.waits.tasks[tally.waker].name;
    const CallSites::Site site = sites_.of(tally.waker_stack);
    const bool only_exits = cause.ended_by_exit && !site.is_user_code;
    cause.waker_function = only_exits ? "[exit]" : profile_.functions[site.place.function].name;
    if (!only_exits) cause.waker_place = site.place;
  }

  const profile::Profile& profile_;
  CallSites sites_;
  std::vector<Clues> clues_;  // by function
  std::unordered_map<profile::StackId, WaitNames> names_;
};

}  // namespace

std::string_view name_of(WaitKind kind) {
  return std::array{"lock",  "disk",       "network", "pipe",  "poll",    "child",
                    "sleep", "page_fault", "cpu",     "other", "channel", "await"}
      .at(static_cast<std::size_t>(kind));
}

std::vector<WaitCause> wait_causes(const profile::Profile& profile) {
  Classifier classifier(profile);
  std::vector<WaitCause> all;
  all.reserve(profile.waits.tallies.size());
  for (const profile::WaitTally& tally : profile.waits.tallies) all.push_back(classifier.cause_of(tally));
  return all;
}

}  // namespace skewless::analysis
