// The loaded BPF programs and their maps.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "capture/kernel/requirements.h"
#include "capture/kernel/sample_ring.h"
#include "capture/kernel/shared_memory.h"
#include "capture/kernel/target_set.h"
#include "capture/kernel/walk_maps.h"

struct sampler_bpf;
struct bpf_link;
struct bpf_map;
struct bpf_program;

namespace skewless::kernel {

// The parts of the BPF object that a feature needs. What no feature asks for is not loaded.
struct FeatureParts {
  std::vector<bpf_program*> walkers;  // the programs that walk stacks
  std::vector<bpf_program*> others;
  std::vector<bpf_map*> maps;
  std::size_t contexts = 1;  // how many walks may be under way on one CPU
};
// Called before the object is loaded, so it may fill in read-only settings.
using ConfigureFeature = std::function<FeatureParts(sampler_bpf& bpf, std::size_t cpu_count)>;

struct SamplerSettings {
  Nanos period = 0;
  skl_unwind_mode unwind{};
  bool command_lines = false;
  bool per_task = false;
  bool on_timer = true;  // which clocks will take samples
  bool in_tick = false;
  double brake_share = 1;      // of a CPU's time in the program, past which it skips ticks
  std::size_t ring_bytes = 0;  // a power of two
  std::size_t table_bytes = 0;
  bool nested_pids = in_nested_pid_namespace();
  TargetSet* pids = nullptr;  // with neither of these, every process is a target
  std::vector<int> cgroups;
  bool optional_parts = true;  // script frames, and the programs behind follow_processes()
  std::vector<ConfigureFeature> features;
  std::function<void()> while_verifying;  // on another thread
};

// How one CPU is sampled.
struct ClockPeriods {
  Nanos tick = 0;    // between the ticks of its clock
  Nanos sample = 0;  // between samples: a multiple of the period
  bool rides_tick = false;
  bool is_split = false;
};

// Nothing is pinned: whatever way the process ends, the kernel removes it all.
class Sampler final : public WalkMaps {
 public:
  // Follows forks from here on. Samples come once Clocks run tick_program().
  explicit Sampler(const SamplerSettings& settings);
  ~Sampler() override;

  int tick_program() const;
  int check_program() const;  // only with `in_tick`
  // For programs that are loaded later, and share our maps.
  int map_fd(const char* name) const;
  bool reads_script_frames() const;
  // Whether a program of this type walks stacks, by libbpf's name for its section: "perf_event", "raw_tp" and so on.
  bool walks_in(std::string_view section) const;
  void set_script_epoch(std::uint32_t epoch);
  // After each change to a map of processes, since each CPU keeps a copy of the last entry that it found.
  void count_process_edit();
  void set_clock_periods(int cpu, const ClockPeriods& periods);
  // Samples within the scheduler's tick, on the CPUs whose ClockPeriods say so, and reports the run time of threads
  // that exit.
  void ride_tick(bool ride);
  SampleRing& ring() { return *ring_; }
  std::size_t cpu_count() const { return cpu_count_; }  // of possible CPUs
  // Each CPU has a state for its walks, and more for those of waits and events. A record's `state` numbers these.
  std::size_t state_count() const { return state_count_; }
  std::size_t context_count() const { return state_count_ / cpu_count_; }
  skl_counters counters(std::size_t cpu) const;
  // The same, and the next loss there begins a new stretch of time.
  skl_counters take_losses(std::size_t cpu);
  // When a CPU's clock has stopped, or begins its period anew: its next tick will not follow the last.
  void forget_last_tick(std::size_t cpu) { shared_counters(cpu).previous_tick = 0; }
  std::size_t memory_bytes() const { return memory_bytes_; }  // of all the maps

  std::span<std::uint32_t> table_words() const override { return span_of<std::uint32_t>(table_words_); }
  std::span<skl_mapping> mappings() const override { return span_of<skl_mapping>(mappings_); }
  std::span<skl_rule> rules() const override { return span_of<skl_rule>(rules_); }
  bool set_process(Pid pid, const skl_process& process) override;
  void remove_process(Pid pid) override;

  // In place of those of the settings.
  void set_cgroups(const std::vector<int>& cgroups);
  // Sends the targets' execs and exits.
  void follow_processes(bool follow);
  std::uint64_t process_events_lost() const;
  // For the features.
  sampler_bpf& object() { return *bpf_; }

  // "name", "name [module]", or empty.
  std::string name_kernel_address(Address address);

 private:
  FeatureParts choose_parts(const SamplerSettings& settings);
  skl_counters& shared_counters(std::size_t cpu) const;

  using Link = std::unique_ptr<bpf_link, int (*)(bpf_link*)>;
  using Object = std::unique_ptr<sampler_bpf, void (*)(sampler_bpf*)>;
  Object bpf_{nullptr, nullptr};
  // libbpf has an object's programs verified one after another, so the small ones come from a copy, on another thread.
  Object small_{nullptr, nullptr};
  Link fork_link_{nullptr, nullptr};
  std::vector<Link> process_links_;
  std::vector<bpf_program*> walkers_;
  std::vector<Link> tick_links_;
  std::size_t cpu_count_ = 0;
  std::size_t state_count_ = 0;
  std::size_t memory_bytes_ = 0;
  __u64 process_edits_ = 0;
  MappedMemory cpus_, table_words_, mappings_, rules_;
  std::optional<SampleRing> ring_;
};

}  // namespace skewless::kernel
