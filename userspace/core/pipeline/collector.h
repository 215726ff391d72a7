// A capture over time: draining a source, keeping house, and cutting the recording into segments.
#pragma once

#include <memory>

#include "core/pipeline/source.h"

namespace skewless::pipeline {

struct Progress : Recorder::Totals {
  std::size_t processes = 0;  // that run now
  Nanos last_sample = 0;
};

// One thread calls all of it.
class Collector {
 public:
  explicit Collector(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  // For a recording that begins at `start`.
  recording::Capture describe(Nanos start) const;
  // Where it does less than was asked.
  const std::vector<std::string>& notices() const { return pipeline_.notices; }
  // Notices that came up since the last call. They are in the recording already.
  std::vector<std::string> take_news() { return std::exchange(pipeline_.news, {}); }

  void prepare_to_attach() { source_->prepare_to_attach(); }
  void start(Destination& destination);
  // Sleeps until there is work, `fd` is readable or `deadline` comes, and does the work.
  void run_once(int fd, Nanos deadline);
  // Ends the segment without missing a sample, and gives the time at which it ends. Follow it with continue_into().
  Nanos cut();
  void continue_into(Destination& destination) { begin_segment(destination, segment_end_); }
  // Stops the clocks and records every sample. Until finish(), processes that exit may still leave names for JIT code.
  recording::End stop();
  void finish();

  Progress progress() const;  // since start()

 private:
  Nanos now() const { return pipeline_.host.now(); }
  Nanos settled_until() const;
  void drain();
  void run_periodic_work();
  void read_counters();
  void flush();
  void note_cost(Nanos time);
  void begin_segment(Destination& destination, Nanos time);
  void end_segment(Nanos time);

  const std::unique_ptr<Source> source_;
  Pipeline& pipeline_ = source_->pipeline();
  Recorder& recorder_ = pipeline_.recorder;
  Destination* destination_ = nullptr;
  Nanos drained_until_ = 0, periodic_work_done_ = 0, flushed_ = 0, mappings_checked_ = 0;
  Nanos last_sample_ = 0, segment_end_ = 0;
  std::uint64_t activity_ = 0;

  Recorder::Totals totals_at_start_;
  std::uint64_t taken_at_start_ = 0;
  std::uint64_t settled_in_segments_ = 0;
  recording::CollectorCost cost_;  // since it was last noted
  Nanos cpu_noted_ = 0;
  std::uint64_t peak_bytes_ = 0;
};

}  // namespace skewless::pipeline
