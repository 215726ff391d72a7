#include "capture/sources/bpf/run_times.h"

#include "core/base/files.h"

namespace skewless::capture {

template <typename Visit>
void RunTimes::for_each_thread(const Visit& visit) const {
  for (const Pid pid : target_.members()) {
    const process::Process* process = processes_.find_running(pid);
    if (process == nullptr) continue;
    std::vector<Pid> tids;
    for (const auto& [tid, thread] : process->running) tids.push_back(tid);
    for (const Pid tid : tids)
      if (const auto counts = read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)))
        visit(pid, tid, std::strtoll(counts->c_str(), nullptr, 10));
  }
}

RunTimes::RunTimes(const BpfParts& parts)
    : target_(parts.target), processes_(parts.pipeline.processes), recorder_(parts.pipeline.recorder) {
  parts.ring.on<skl_run_time>(SKL_RECORD_RUN_TIME, [this](const skl_run_time& run_time) { exited(run_time); });
}

void RunTimes::end_segment(Nanos, Nanos drained_until) {
  if (is_counting_) record_all(drained_until);
}

void RunTimes::settle(Nanos end) {
  record_all(end);
  is_counting_ = false;
}

void RunTimes::start(Nanos) {
  is_counting_ = true;
  recorded_.clear();
  for_each_thread([this](Pid, Pid tid, Nanos total) { recorded_[tid] = {total}; });
}

void RunTimes::record(Pid pid, Pid tid, Nanos time, Nanos total) {
  const process::Thread& thread = *processes_.thread_at(pid, tid, time);
  Recorded& recorded = recorded_[tid];
  if (recorded.exited != 0 && thread.start > recorded.exited) recorded = {};
  const Nanos scheduled = total - std::exchange(recorded.total, total);
  if (scheduled > 0) recorder_.add(recording::RunTime{recorder_.refer_to(thread), time, scheduled});
}

void RunTimes::exited(const skl_run_time& run_time) {
  const auto tid = static_cast<Pid>(run_time.tid);
  record(static_cast<Pid>(run_time.pid), tid, static_cast<Nanos>(run_time.record.time),
         static_cast<Nanos>(run_time.total_ns));
  recorded_[tid].exited = static_cast<Nanos>(run_time.record.time);
}

void RunTimes::record_all(Nanos time) {
  for_each_thread([&](Pid pid, Pid tid, Nanos total) { record(pid, tid, time, total); });
  std::erase_if(recorded_,
                [&](const auto& entry) { return entry.second.exited != 0 && time - entry.second.exited > kSecond; });
}

}  // namespace skewless::capture
