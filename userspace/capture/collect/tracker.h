// Passing what happens to the targets on to the parts of the collector that need to know.
#pragma once

#include "capture/collect/recorder.h"
#include "capture/features/markers/collector.h"
#include "capture/runtimes/jit_flags/jit_setup.h"
#include "capture/tables/table_store.h"

namespace skewless::collect {

class Tracker final : public process::Observer {
 public:
  // The engine's share of the news.
  class Listener {
   public:
    virtual ~Listener() = default;
    // Whether to open this file though its process has not been sampled.
    virtual bool wants_early(const process::Mapping&) const { return false; }
    // `is_new` is false for what was mapped before the process's first sample.
    virtual void opened(const process::Process&, const process::Mapping&, bool /*is_new*/) {}
    virtual void began(const process::Process&) {}
    virtual void ended(const process::Process&) = 0;
    virtual void forgotten(const process::Thread&) {}
    virtual void forgotten(const process::Process&) {}
  };
  struct Parts {
    process::FileCache& files;
    tables::TableStore& tables;
    Recorder& recorder;
    markers::Collector& markers;
    runtimes::JitSetup* jit;
    Listener& listener;
  };
  Tracker(const Parts& parts, process::OtherProcesses others) : parts_(parts), processes_(*this, others) {}

  process::ProcessTable& processes() { return processes_; }
  // Opens its files, while they are most likely still there. A process's first sample does that too.
  void expect_samples(process::Process& process);
  const std::shared_ptr<process::Thread>& sampled_thread(Pid pid, Pid tid, Nanos time);
  void look_for_markers(const process::Process& process);
  // Of the processes that have been sampled since the last call.
  void record_resident_memory(Nanos time);

 private:
  void began(process::Process& process) override;
  void mapped(process::Process& process, const process::Mapping& mapping) override;
  void ended(process::Process& process) override;
  void changed(process::Thread& thread) override { parts_.recorder.changed(thread); }
  void forgotten(const process::Thread& thread) override;
  void forgotten(const process::Process& process) override;

  void open(const process::Process& process, const process::Mapping& mapping);
  void look_for_markers(const process::Process& process, const process::Mapping& mapping);

  Parts parts_;
  process::ProcessTable processes_;
  std::vector<std::shared_ptr<process::Process>> recently_sampled_;
};

}  // namespace skewless::collect
