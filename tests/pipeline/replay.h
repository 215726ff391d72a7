// A scripted kernel for the pipeline: its clock, its /proc, its task events and its ring. It needs no privilege.
#pragma once

#include <map>

#include "capture/sources/bpf/clock_samples.h"
#include "core/pipeline/collector.h"

namespace skewless::test {

// Above any pid that a kernel gives out, so that the real /proc never answers for it.
inline constexpr Pid kFirstPid = 5'000'000;

// A real file, as a process would have it at `base`.
struct Image {
  Image(std::string file, Address at);
  Address address_of(const std::string& symbol) const;
  Address inside_entry_point() const;

  std::string path;
  Address base;
};

struct SeenSample {
  Nanos time = 0;
  Pid pid = 0;
  Pid tid = 0;
  std::string process;
  recording::StackEnd end{};
  std::vector<std::string> modules;  // the file names of its frames, leaf first

  bool operator==(const SeenSample&) const = default;
};

// One recording, in memory. Like one on disk, it holds its files open.
class Interval final : public pipeline::Destination {
 public:
  Interval();
  void write(std::string_view chunk) override { append(chunk); }
  bool wants_segment_ended(Nanos) const override { return false; }
  void end_segment(Nanos, pipeline::HeldFiles files) override { held_.merge(files); }

  template <typename T>
  std::vector<T> records() const {
    std::vector<T> found;
    for (const recording::Record& record : all_records())
      if (const T* wanted = std::get_if<T>(&record)) found.push_back(*wanted);
    return found;
  }
  std::vector<SeenSample> samples() const;  // of running threads, in the order in which they were written
  std::uint64_t lost(recording::LossKind kind) const;
  std::uint64_t taken() const;  // as its segments say

 private:
  void append(std::string_view bytes) const;
  std::vector<recording::Record> all_records() const;

  Fd file_;
  pipeline::HeldFiles held_;
};

struct Room {
  std::size_t table_words = 1 << 16;
  std::size_t rules = SKL_MAX_RULES;
  std::size_t mappings = 1024;
  std::size_t cpus = 1;
  Nanos event_time = kMillisecond;
};

// Each thing that happens takes `event_time`, and the collector hears of it at its next drain.
class ScriptedKernel final : public pipeline::Source, process::Host, kernel::WalkMaps {
 public:
  explicit ScriptedKernel(Room room);

  void exec(Pid pid, const Image& program);
  void map(Pid pid, const Image& library);
  void map_generated_code(Pid pid, Address start, Address end);
  void unmap(Pid pid, Address start);  // of which a kernel says nothing
  void start_thread(Pid pid, Pid tid);
  void exit(Pid pid);

  // These give the time of their record. In the first the kernel has walked to the end, with what it was last told.
  // Any frames of the kernel's own come last.
  Nanos sample(Pid pid, Pid tid, const std::vector<Address>& frames, skl_record_kind kind = SKL_RECORD_SAMPLE);
  // It sends a copy of the stack of a function that `caller` has just called.
  Nanos snapshot(Pid pid, Pid tid, Address function, Address caller, skl_record_kind kind = SKL_RECORD_SAMPLE);
  void lose_samples(std::uint64_t count);
  template <typename Record>
  void send(const Record& record) {
    ring_.emplace_back(reinterpret_cast<const char*>(&record), sizeof record);
  }

  Nanos now() const override { return now_; }
  void pass(Nanos time) { now_ += time; }
  // Unless they are held back, tables are built by the end of the drain that asks for them.
  void hold_back_tables(bool hold);
  void hold_back_tables_for(Nanos time);
  // Whether the kernel has been given a table for this address.
  bool has_table(Pid pid, Address address) const { return table_for(pid, address) != nullptr; }
  // Whether none of that table's rules is the one that stands for those without room.
  bool has_every_rule(Pid pid, Address address) const;
  capture::RingReader& reader() { return reader_; }
  pipeline::Pipeline& pipeline() override { return pipeline_; }

  std::uint32_t cpu = 0;  // that takes the samples

 private:
  struct Running {
    std::map<Pid, std::string> threads;
    std::map<Address, process::Mapping> mappings;
  };

  std::optional<process::TaskStatus> task(Pid pid, Pid tid) const override;
  std::vector<Pid> threads(Pid pid) const override;
  std::string memory(Pid, Address, std::size_t) const override { return ""; }
  process::CgroupPath cgroup(Pid) const override { return {}; }
  std::vector<process::Mapping> mappings(Pid tid, Nanos since) const override;
  std::optional<process::Origin> origin(Pid tid, const process::Origin&) const override {
    return process::Origin{.pid_in_namespace = tid};
  }

  std::span<std::uint32_t> table_words() const override { return table_words_; }
  std::span<skl_mapping> mappings() const override { return mappings_; }
  std::span<skl_rule> rules() const override { return rules_; }
  bool set_process(Pid pid, const skl_process& process) override;
  void remove_process(Pid pid) override { published_.erase(pid); }

  void sleep(int, Nanos deadline) override { now_ = std::max(now_, deadline); }
  Nanos drain(Nanos since) override;
  void stop_listening() override {}
  std::uint64_t taken() const override { return counters_.taken; }
  std::uint64_t settled() const override { return samples_.settled(); }
  std::size_t memory_bytes() const override { return 0; }

  const skl_mapping* table_for(Pid pid, Address address) const;
  Nanos tick() { return now_ += event_time_; }
  void add_mapping(Pid pid, const process::Mapping& mapping);
  skl_sample header(Pid pid, Pid tid, skl_record_kind kind);

  Nanos now_;
  Nanos event_time_;
  std::map<Pid, Running> running_;
  std::vector<process::TaskEvent> events_;
  std::vector<std::string> ring_;
  skl_counters counters_{};
  Nanos tables_held_until_ = 0;

  mutable std::vector<std::uint32_t> table_words_;
  mutable std::vector<skl_mapping> mappings_;
  mutable std::vector<skl_rule> rules_;
  std::map<Pid, skl_process> published_;

  pipeline::Pipeline pipeline_;
  capture::ProcessViews views_;
  capture::RingReader reader_;
  capture::ClockSamples samples_;
};

// A capture that has started, and two programs and two libraries for it. The libraries lie at one address.
class Replay {
 public:
  explicit Replay(Room room = {});

  // Lets this much time pass, and the collector work at least every `step`.
  void run(Nanos time, Nanos step = 100 * kMillisecond);
  // As --every does.
  std::unique_ptr<Interval> cut();
  std::unique_ptr<Interval> finish();
  pipeline::Progress progress() const { return collector_.progress(); }

  const Image first_program, second_program, plugin_a, plugin_b;
  // Return addresses in the programs' outermost functions.
  const Address first_start, second_start;

 private:
  std::unique_ptr<ScriptedKernel> not_yet_owned_;

 public:
  ScriptedKernel& kernel;

 private:
  std::unique_ptr<Interval> interval_ = std::make_unique<Interval>();
  pipeline::Collector collector_;
};

std::size_t open_descriptors();

}  // namespace skewless::test
