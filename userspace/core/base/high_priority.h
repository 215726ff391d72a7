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
    const sched_param none{};
    is_taken_ = sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none) == 0 &&
                setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0;
  }

  void give_up() {
    if (std::exchange(is_taken_, false)) setpriority(PRIO_PROCESS, 0, 0);
  }

 private:
  bool is_taken_ = false;
};

}  // namespace skewless
