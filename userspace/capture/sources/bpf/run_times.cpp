#include "capture/sources/bpf/run_times.h"

#include <unordered_map>

#include "core/base/files.h"

namespace skewless::capture {
namespace {

class RunTimes final : public pipeline::Hooks {
 public:
  explicit RunTimes(const BpfParts& parts) : parts_(parts) {
    parts.ring.on<skl_run_time>(SKL_RECORD_RUN_TIME, [this](const skl_run_time& exit) {
      const auto tid = static_cast<Pid>(exit.tid);
      const auto time = static_cast<Nanos>(exit.record.time);
      record(static_cast<Pid>(exit.pid), tid, time, static_cast<Nanos>(exit.total_ns));
      recorded_[tid].exited = time;
    });
  }

  // What the threads have run until now is not counted.
  void start(Nanos) override {
    is_counting_ = true;
    recorded_.clear();
    for_each_thread([this](Pid, Pid tid, Nanos total) { recorded_[tid] = {total}; });
  }
  void end_segment(Nanos, Nanos drained_until) override {
    if (is_counting_) record_all(drained_until);
  }
  void settle(Nanos end) override {
    record_all(end);
    is_counting_ = false;
  }

 private:
  struct Recorded {
    Nanos total = 0;
    Nanos exited = 0;  // /proc may show it for a while longer
  };

  void for_each_thread(const std::function<void(Pid pid, Pid tid, Nanos total)>& visit) const {
    for (const Pid pid : parts_.target.members()) {
      const process::Process* process = parts_.pipeline.processes.find_running(pid);
      if (process == nullptr) continue;
      std::vector<Pid> tids;
      for (const auto& [tid, thread] : process->running) tids.push_back(tid);
      for (const Pid tid : tids)
        if (const auto counts = read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)))
          visit(pid, tid, std::strtoll(counts->c_str(), nullptr, 10));
    }
  }

  void record(Pid pid, Pid tid, Nanos time, Nanos total) {
    const process::Thread& thread = *parts_.pipeline.processes.thread_at(pid, tid, time);
    Recorded& recorded = recorded_[tid];
    if (recorded.exited != 0 && thread.start > recorded.exited) recorded = {};
    const Nanos scheduled = total - std::exchange(recorded.total, total);
    pipeline::Recorder& recorder = parts_.pipeline.recorder;
    if (scheduled > 0) recorder.add(recording::RunTime{recorder.refer_to(thread), time, scheduled});
  }

  // Records what the threads that live have run since the last time.
  void record_all(Nanos time) {
    for_each_thread([&](Pid pid, Pid tid, Nanos total) { record(pid, tid, time, total); });
    std::erase_if(recorded_,
                  [&](const auto& entry) { return entry.second.exited != 0 && time - entry.second.exited > kSecond; });
  }

  const BpfParts parts_;
  bool is_counting_ = false;
  std::unordered_map<Pid, Recorded> recorded_;  // by tid
};

}  // namespace

void count_run_times(const BpfParts& parts) { parts.pipeline.add(std::make_unique<RunTimes>(parts)); }

}  // namespace skewless::capture
