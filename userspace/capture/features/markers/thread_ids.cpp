#include "capture/features/markers/thread_ids.h"

#include "core/base/files.h"
#include "core/process/procfs.h"

namespace skewless::markers {
namespace {

constexpr std::size_t kMaxAnnounced = 1 << 16;
constexpr Nanos kAnnouncementLife = 10 * kSecond;

}  // namespace

bool thread_is_alive(Pid pid, Pid tid) { return access(fmt::format("/proc/{}/task/{}", pid, tid).c_str(), F_OK) == 0; }

void ThreadIds::announced(Pid pid, Pid own_tid, Pid tid) {
  if (newer_.size() < kMaxAnnounced) newer_[{pid, own_tid}] = tid;
}

std::optional<Pid> ThreadIds::find(Pid pid, Pid own_pid, Pid own_tid) {
  if (own_tid <= 0) return std::nullopt;
  if (own_tid == own_pid) return pid;
  if (own_pid == pid) {
    // In this order, a thread that ends between the two questions is not taken for a stranger.
    const bool belongs_to_another_process = !thread_is_alive(pid, own_tid) && thread_is_alive(own_tid, own_tid);
    return belongs_to_another_process ? std::nullopt : std::optional(own_tid);
  }
  if (!known(pid, own_tid) && std::exchange(last_read_, pid) != pid) read_threads(pid);
  return known(pid, own_tid);
}

void ThreadIds::expire(Nanos time) {
  last_read_ = 0;
  if (time - rotated_ < kAnnouncementLife) return;
  older_ = std::exchange(newer_, {});
  rotated_ = time;
}

std::optional<Pid> ThreadIds::known(Pid pid, Pid own_tid) const {
  for (const Table* table : {&newer_, &older_})
    if (const auto found = table->find({pid, own_tid}); found != table->end()) return found->second;
  return std::nullopt;
}

void ThreadIds::read_threads(Pid pid) {
  for (const Pid tid : process::list_threads(pid)) {
    const auto ids = read_line(fmt::format("/proc/{}/task/{}/status", pid, tid), "NSpid:");
    // The last is the one that the thread itself sees.
    if (ids) announced(pid, std::atoi(ids->c_str() + (ids->rfind('\t') + 1)), tid);
  }
}

}  // namespace skewless::markers
