// What the BPF programs have been told about each process, and keeping it true.
#pragma once

#include <unordered_map>

#include "capture/kernel/walk_maps.h"
#include "core/pipeline/pipeline.h"

namespace skewless::capture {

// A process is published only once a sample of it has needed the collector, and again when one needs it and something
// has changed. So a process that is never sampled costs no table, and a busy JIT compiler no stream of updates.
class ProcessViews final : public pipeline::Hooks {
 public:
  ProcessViews(pipeline::Pipeline& pipeline, kernel::WalkMaps& maps);

  // The exception, for one whose first sample must not wait. That sample fills in its identity.
  void publish_unsampled(const process::Process& process) { publish(process, views_[process.id]); }
  // The collector has had to finish a sample.
  void sample_finished(const process::Process& process, const skl_identity& identity, bool led_to_no_code);

  void opened(const process::Process& process, const process::Mapping& mapping, bool is_new) override;
  void unmapped(const process::Process& process) override;
  void ended(const process::Process& process) override;
  void process_forgotten(const process::Process& process) override { views_.erase(process.id); }
  // Counts the tables and processes that found no room.
  void drained(Nanos since, Nanos until) override;
  void begin_segment(Nanos) override;

  // The kernel walks on with an unmapped file's table until we hear of the mapping that replaced it.
  bool may_be_stale(const process::Process& process, std::uint32_t generation) const;
  // The number of the rule that it used for `pc`, if that came from such a table.
  std::optional<std::uint32_t> stale_rule_number(const process::Process& process, std::uint32_t generation,
                                                 Address pc) const;

 private:
  struct Replacement {
    skl_mapping entry;
    std::uint32_t generation;  // the last that had it
    Nanos time;
    std::shared_ptr<process::MappedFile> file;  // keeps its table
  };
  struct View {
    skl_process published{};
    std::vector<std::shared_ptr<process::MappedFile>> files;  // of each published entry
    std::uint64_t tables_version = 0;
    bool outdated = true;
    bool lacks_tables = false;
    bool counted_without_room = false;
    unsigned samples_without_code = 0;
    std::deque<Replacement> replacements;
  };

  Nanos now() const { return pipeline_.host.now(); }
  skl_mapping entry_for(const process::Mapping& mapping) const;
  std::span<const skl_mapping> entries_of(const View& view) const;
  void publish(const process::Process& process, View& view);
  void withdraw(Pid pid, View& view);

  pipeline::Pipeline& pipeline_;
  kernel::WalkMaps& maps_;
  tables::TableStore& tables_ = pipeline_.tables;
  tables::RangeAllocator allocator_;
  std::unordered_map<std::uint32_t, View> views_;  // by process id
  std::uint32_t last_generation_ = 0;
  std::uint32_t last_stale_generation_ = 0;
  std::uint64_t without_room_ = 0;
};

}  // namespace skewless::capture
