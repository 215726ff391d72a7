// The intervals of one marker, such as requests, and the time of each thread that --marker, --slowest and pprof labels
// leave. It reads the recording once more, without its samples.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <unordered_map>

#include "read/profile/tasks.h"

namespace skewless::profile {

struct Interval {
  Nanos start = 0;
  Nanos read = 0;  // when a request left its socket, or the reply to an outgoing one did; otherwise `start`
  Nanos end = 0;
  TaskId thread = 0;
  bool handed_over = false;  // by the thread that read it
  std::uint64_t goroutine = 0;
  std::uint32_t text = 0;  // see Intervals::text()

  Nanos duration() const { return end - start; }
};

// A thread's samples from `from` until the next of these.
struct GoroutineRun {
  Nanos from = 0;
  std::uint64_t goroutine = 0;
  std::uint32_t labels = 0;  // see Intervals::labels()
};

// Those of that name that began before `before`.
std::vector<CrossingInterval> read_crossing_intervals(int fd, const std::string& name, const std::string& marker,
                                                      Nanos before);
// LoadOptions::crossing, as the intervals of this recording's threads.
std::vector<recording::Marker> crossing_markers(const Catalog& catalog, const LoadOptions& options);

class Intervals {
 public:
  // Null if the options have no use for one.
  static std::shared_ptr<Intervals> read(int fd, const std::string& name, const Catalog& catalog,
                                         const LoadOptions& options, const TaskIds& shown);

  // Throws if the filters name a marker or a label that the recording does not have.
  void check_filters(const std::string& path) const;

  const std::string& name() const { return name_; }
  // Those that pass the filters of time, processes and threads, the longest first; and those that --slowest leaves.
  std::span<const Interval> all() const { return all_; }
  std::span<const Interval> chosen() const { return all().first(chosen_); }
  std::span<const Interval> outgoing() const { return outgoing_; }
  const std::string& text(const Interval& interval) const { return texts_[interval.text]; }

  // A thread's time in the chosen intervals. Of those of a goroutine it has only the running samples.
  const Spans& spans(TaskId thread, bool running) const { return running ? running_[thread] : waiting_[thread]; }
  std::span<const GoroutineRun> runs(TaskId thread) const { return runs_[thread]; }
  const GoroutineRun& run_at(TaskId thread, Nanos time) const;

  // The periods of a tally that have pprof labels, by the number of those.
  using LabelledPeriods = std::map<std::uint32_t, std::uint64_t>;
  void count_labelled(recording::ThreadId thread, Nanos time, ThreadId shown, StackId stack, std::uint64_t periods);
  const LabelledPeriods* labelled(const Tally& tally) const;
  const std::vector<recording::Label>& labels(std::uint32_t number) const { return labels_[number]; }

  // What the filters leave of a running sample, and of a wait. The goroutine is 0 for a thread's own.
  bool keeps(recording::ThreadId thread, Nanos time) const;
  std::vector<TimeSpan> kept_parts(recording::ThreadId thread, std::uint64_t goroutine, TimeSpan wait) const;

 private:
  class Reader;
  using Goroutine = std::pair<std::uint32_t, std::uint64_t>;  // its recorded process, and its id

  void choose(const Filters& filters);
  void choose_labels(const std::vector<recording::Label>& wanted);
  void add_goroutines_runs();

  std::string name_;
  std::set<std::string> names_;  // of all markers that may have a duration
  std::string missing_label_;
  bool filters_time_ = false;
  std::vector<Interval> all_, outgoing_;
  std::size_t chosen_ = 0;
  std::vector<std::string> texts_;
  std::unordered_map<recording::ThreadId, TaskId> threads_;
  std::vector<recording::ProcessId> processes_;  // by thread, as are the next three
  std::vector<Spans> running_, waiting_;
  std::vector<std::vector<GoroutineRun>> runs_;
  std::map<Goroutine, Spans> goroutines_;
  std::vector<std::vector<recording::Label>> labels_{{}};
  std::unordered_map<std::uint64_t, LabelledPeriods> labelled_;  // by thread and stack
  std::vector<bool> wanted_labels_;                              // empty: all
};

}  // namespace skewless::profile
