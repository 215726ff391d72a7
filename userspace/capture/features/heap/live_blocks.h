// The sampled blocks that are live, for recordings that begin after them and for mappings whose pages are measured.
#pragma once

#include <deque>
#include <map>

#include "abi/events.h"
#include "core/base/id_map.h"
#include "core/pipeline/pipeline.h"

namespace skewless::capture {

// Writing all of them into every segment would crowd out the samples. So a segment tells only of the older blocks that
// change in it, and the last one of a recording tells of all.
class LiveBlocks final : public pipeline::Hooks {
 public:
  // Unless it `carries`, one recording has every segment, and needs no block told again.
  LiveBlocks(pipeline::Pipeline& pipeline, bool carries) : pipeline_(pipeline), carries_(carries) {}

  void add(const std::shared_ptr<process::Thread>& thread, const recording::Sample& sample, pipeline::StackView stack);
  void add(const std::shared_ptr<process::Process>& process, const skl_heap_release& change);

  void start(Nanos) override;
  void drained(Nanos since, Nanos until) override;
  void adjust(Nanos time) override;
  void begin_segment(Nanos) override;
  void end_recording() override;
  void stop(Nanos) override;
  void stopped() override { measure_all(); }
  void ended(const process::Process& process) override;
  void process_forgotten(const process::Process& process) override;

 private:
  struct Stack {
    std::shared_ptr<process::Thread> thread;
    pipeline::StackCopy frames;
    process::AddressSpace code;  // what the frames lay in, which may be unloaded since
    std::uint32_t segment = 0;   // the last that has it, under `id`
    recording::StackId id = 0;
  };
  struct Block {
    recording::HeapBlock record;
    std::shared_ptr<Stack> stack;
    std::uint32_t segment = 0;  // the last that has it
  };
  struct Pages {
    std::map<Address, std::uint64_t> ranges;
    Nanos known_at = 0;
    // The mapping may have gone as we looked, so this counts only once the ring shows that it had not.
    std::optional<std::uint64_t> seen;
  };
  struct Heap {
    std::shared_ptr<process::Process> process;
    IdMap<std::uint64_t, Block> blocks;
    std::map<std::uint64_t, Pages> measured;
  };

  std::shared_ptr<Stack> keep(const std::shared_ptr<process::Thread>& thread, pipeline::StackView view, Nanos time);
  void write(Block& block);
  void write_all(Heap& heap);
  void apply(const process::Process& process, const skl_heap_release& change);
  void give_up(Heap& heap, Nanos until);
  void set_touched(Heap& heap, std::uint64_t number, std::uint64_t touched, Nanos time);
  void measure_all();

  pipeline::Pipeline& pipeline_;
  const bool carries_;
  std::map<std::uint32_t, Heap> heaps_;
  std::size_t block_count_ = 0;
  bool told_of_limit_ = false;
  // A block's sample may still wait for its table, so changes wait for the samples before them.
  std::deque<std::pair<std::shared_ptr<process::Process>, skl_heap_release>> changes_;
  std::uint32_t segment_ = 0;
  IdMap<std::pair<std::uint32_t, recording::StackId>, std::weak_ptr<Stack>> stacks_;  // of this segment, by thread
  std::optional<Nanos> stopped_at_;
  std::optional<Nanos> measured_at_;  // while that has not been written
  Nanos next_measurement_ = 0;
};

}  // namespace skewless::capture
