// Raw samples and task events in, a recording out. Every source feeds one of these, which knows none of them.
#pragma once

#include "core/pipeline/hooks.h"
#include "core/pipeline/recent_code.h"
#include "core/pipeline/recorder.h"
#include "core/pipeline/sample_queue.h"
#include "core/tables/table_store.h"

namespace skewless::pipeline {

class Pipeline final : process::Observer {
 public:
  // The memory is that which the kernel walks by, if it does. Tables that find no room in `table_words` stay in the
  // pipeline's own.
  Pipeline(process::Host& machine, process::OtherProcesses others, std::span<std::uint32_t> table_words = {},
           std::span<skl_rule> rules = {});

  void add(Hooks& hooks);
  void add(std::unique_ptr<Hooks> hooks) { add(*owned_.emplace_back(std::move(hooks))); }
  std::span<Hooks* const> hooks() const { return hooks_; }

  // Brings every process up to date from /proc, and adds those that are new among these.
  void read_targets(const std::vector<Pid>& pids, Nanos since);
  // Call it for each sample before anything else is done with it.
  const std::shared_ptr<process::Thread>& sampled_thread(Pid pid, Pid tid, Nanos time);
  // Opens its files, while they are most likely still there. A process's first sample does that too.
  void expect_samples(process::Process& process);
  void open(const process::Process& process, const process::Mapping& mapping);
  // For a sampled instruction. The kernel reports no mremap, so code can run in memory that no event told of.
  void look_for_code(const process::Process& process, Address pc, Nanos time);
  // Finishes the samples whose tables have come, and gives up on those that have waited too long.
  void advance(Nanos now);
  // Lets go of what has ended by then, and of the files and tables that only that needed.
  void forget_before(Nanos time);
  // Of the processes that have been sampled since the last call.
  void record_resident_memory(Nanos time);
  // A notice that comes up during the capture.
  void tell(std::string notice);
  // One that holds for every later recording too.
  void tell_for_good(const std::string& notice) { tell(notices.emplace_back(notice)); }

  recording::Capture description;
  std::vector<std::string> notices;  // that hold for the whole capture
  std::vector<std::string> news;     // those from tell()

 private:
  std::vector<skl_rule> own_rules_;  // the table builders use them until `tables` is gone

 public:
  process::Host& host;
  tables::TableStore tables;
  Recorder recorder;
  process::ProcessTable processes;
  SampleQueue waiting;
  RecentCode code;

 private:
  void mapped(const process::Process& process, const process::Mapping& mapping) override;
  void ended(const process::Process& process) override { recorder.ended(process); }
  void changed(const process::Thread& thread) override { recorder.changed(thread); }
  void thread_forgotten(const process::Thread& thread) override { recorder.forget(thread); }
  void process_forgotten(const process::Process& process) override { recorder.forget(process); }

  std::vector<std::shared_ptr<process::Process>> recently_sampled_;
  std::vector<Hooks*> hooks_;
  std::vector<std::unique_ptr<Hooks>> owned_;
};

}  // namespace skewless::pipeline
