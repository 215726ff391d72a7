// Where a capture's raw samples and task events come from: one of the engines, or a replay.
#pragma once

#include "core/pipeline/pipeline.h"

namespace skewless::pipeline {

// It adds itself to its pipeline before any other hooks, so it listens by the time that those start.
class Source : public Hooks {
 public:
  virtual Pipeline& pipeline() = 0;

  // Before the first start, if the targets run already. It may take up to two seconds, and makes their first samples as
  // good as the others.
  virtual void prepare_to_attach() {}
  // Until there is something to read, `fd` is readable or `deadline` comes.
  virtual void sleep(int fd, Nanos deadline) = 0;
  // Feeds the pipeline what has come since `since`, and gives the time until which that goes. Every mapping that is
  // older than a sample must be known before the sample is.
  virtual Nanos drain(Nanos since) = 0;
  virtual bool has_unread_samples() { return false; }
  // After every stop(). No sample is taken once it returns.
  virtual void stop_listening() = 0;

  // The CPU clock's samples by the kernel's own count, and those of them that have been recorded or noted as lost.
  virtual std::uint64_t taken() const = 0;
  virtual std::uint64_t settled() const = 0;
  // That the kernel holds for us.
  virtual std::size_t memory_bytes() const = 0;
};

}  // namespace skewless::pipeline
