// Passing what happens to the targets on to the parts of the collector that need to know.
#pragma once

#include "collect/waits.h"
#include "markers/collector.h"
#include "runtimes/interpreters.h"
#include "runtimes/jit_setup.h"
#include "tables/process_views.h"

namespace skewless::collect {

class Tracker final : public process::Observer {
 public:
  struct Parts {
    kernel::Sampler& sampler;
    process::FileCache& files;
    tables::TableStore& tables;
    tables::ProcessViews& views;
    Recorder& recorder;
    Waits& waits;
    markers::Collector& markers;
    runtimes::JitSetup* jit;
    runtimes::Interpreters& interpreters;
  };
  Tracker(const Parts& parts, process::OtherProcesses others) : parts_(parts), processes_(*this, others) {}

  process::ProcessTable& processes() { return processes_; }
  // The thread of a sample. The first of a process makes us open its files, while they are most likely still there.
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
