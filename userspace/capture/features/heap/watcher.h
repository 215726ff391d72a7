// Puts probes into processes and takes them out again, as a BurstBudget says. The kernel takes long over that and a
// storm of calls cannot wait for the collector, so this has a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "capture/features/heap/burst_budget.h"
#include "capture/features/heap/contention.h"
#include "capture/features/heap/probe_plan.h"

namespace skewless::capture {

class Watcher {
 public:
  using Key = std::uint32_t;  // the caller's name for a process

  struct Setup {
    int program = -1;
    BurstBudget::Rules rules;
    std::function<std::vector<Nanos>()> spent_by_cpu;  // so far
    std::function<void(BurstBudget::Phase)> entered;   // may be empty. It is called by the watcher's thread.
  };
  struct Change {
    Key key = 0;
    bool is_of_frees = false;
    Nanos start = 0;
    Nanos end = 0;    // 0: the probes have come
    Nanos spent = 0;  // in between, on the busiest CPU
    int error = 0;    // why they could not come
  };
  // On the busiest CPU.
  struct Cost {
    Nanos time_sampling = 0;
    Nanos spent_sampling = 0;
    bool has_paused = false;
  };

  explicit Watcher(Setup setup);

  // A process may get the probes of several files.
  void add(Key key, Pid pid, FileProbes probes);
  void remove(Key key);
  // A fork inherits breakpoints. If it is not added, they trap for nothing until they are swept away, once a second.
  void set_sweeps(bool sweeps) { sweeps_ = sweeps; }
  // Returns once all that was added is in place, if the budget has it so.
  void wait();
  // In order, those that happened by then.
  std::vector<Change> take_changes(Nanos until);
  Cost cost();

 private:
  struct Links {
    std::vector<Fd> open;
    std::size_t files = 0;  // the first so many have theirs
    Nanos since = 0;
    Nanos spent_before = 0;
  };
  struct Watched {
    Pid pid = 0;
    std::vector<FileProbes> files;
    Links allocations, frees;
    bool has_failed = false;
  };
  struct Request {
    Key key = 0;
    Pid pid = 0;  // 0 to remove
    FileProbes probes;
  };

  void run(const std::stop_token& stop);
  void serve(Request& request);
  void account();
  void follow_phase();
  std::vector<Pid> pids() const;
  void attach(Key key, Watched& watched, bool frees);
  void detach(Key key, Watched& watched, bool frees);
  void sweep();
  void close_links();
  void post(const Change& change);

  const Setup setup_;

  // The thread's own.
  BurstBudget budget_;
  Contention contention_;
  BurstBudget::Phase phase_ = BurstBudget::Phase::resting;
  std::map<Key, Watched> watched_;
  std::vector<Fd> to_close_;
  std::list<std::future<void>> closing_;
  std::vector<Nanos> spent_by_cpu_;
  Nanos accounted_until_ = 0;
  Nanos spent_ = 0;  // on whichever CPU was the busiest
  Nanos swept_ = 0;
  double rate_ = 0;  // of the time, the part that the probes took lately

  std::atomic<bool> sweeps_ = false;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Request> requests_;
  bool is_serving_ = false;
  std::vector<Change> changes_;
  Cost cost_;
  std::jthread thread_;  // the last, so that it ends before the rest goes
};

}  // namespace skewless::capture
