#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <utility>

namespace skewless {

// Gives the calling thread the highest ordinary priority for a time. As an equal among a thousand busy threads it would
// run only after seconds, with the ring long full. Threads and processes that it starts do not inherit this.
// A priority that the user chose stays, and so does ours without CAP_SYS_NICE.
class HighPriority {
 public:
  HighPriority() = default;
  HighPriority(const HighPriority&) = delete;
  HighPriority& operator=(const HighPriority&) = delete;
  ~HighPriority() { give_up(); }

  void take() {
    if (getpriority(PRIO_PROCESS, 0) != 0 || (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER) return;
    is_taken_ = set_policy(SCHED_OTHER) && setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0;
  }

  void give_up() {
    if (!std::exchange(is_taken_, false)) return;
    set_policy(SCHED_OTHER);
    setpriority(PRIO_PROCESS, 0, 0);
  }

  // Raises one that has been taken to the lowest real-time priority, or lowers it again. That is no good for all the
  // time: a real-time thread takes a busy CPU even where another is idle.
  static void set_real_time(bool wanted) {
    if (is_taken_) set_policy(wanted ? SCHED_RR : SCHED_OTHER);
  }

 private:
  static bool set_policy(int policy) {
    const sched_param lowest{sched_get_priority_min(policy)};
    return sched_setscheduler(0, policy | SCHED_RESET_ON_FORK, &lowest) == 0;
  }

  static inline thread_local bool is_taken_ = false;
};

}  // namespace skewless
