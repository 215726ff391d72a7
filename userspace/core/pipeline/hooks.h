// What a source, a feature or a runtime can take part in.
#pragma once

#include <limits>

#include "core/process/process_table.h"

namespace skewless::pipeline {

// Hooks are called in the order in which they were added to the pipeline, all by one thread.
class Hooks : public process::Observer {
 public:
  // The first segment has begun. A capture that was stopped may start again.
  virtual void start(Nanos) {}
  // A CPU has come online. `buffer` is the perf buffer that hears of its tasks.
  virtual void start_cpu(int /*cpu*/, int /*buffer*/) {}
  // What the source had between these times has been read.
  virtual void drained(Nanos /*since*/, Nanos /*until*/) {}
  // Whether the next drain should come within milliseconds.
  virtual bool is_busy() const { return false; }
  // When the next drain should come at the latest.
  virtual Nanos next_turn() const { return std::numeric_limits<Nanos>::max(); }
  // About ten times a second.
  virtual void adjust(Nanos) {}
  // A segment stands alone, so it must get all that its records depend on.
  virtual void begin_segment(Nanos) {}
  // The segment that is about to end is the last of a recording.
  virtual void end_recording() {}
  virtual void end_segment(Nanos, Nanos /*drained_until*/) {}

  // Stopping has three steps. The first must be quick, the second follows the time that counts as the end, and the
  // third comes when all that was sent until then has been drained.
  virtual void stop(Nanos /*drained_until*/) {}
  virtual void stopped() {}
  virtual void settle(Nanos /*end*/) {}

  // A process with mappings that mapped() has not told of, or that was not yet known to be a target when it did.
  virtual void target_found(const process::Process&) {}
  // Whether to open this file though its process has not been sampled.
  virtual bool wants_early(const process::Mapping&) const { return false; }
  // `is_new` is false for what was mapped before the process's first sample.
  virtual void opened(const process::Process&, const process::Mapping&, bool /*is_new*/) {}
};

}  // namespace skewless::pipeline
