#include "capture/features/heap/heap_probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "abi/events.h"
#include "capture/features/heap/trap_cost.h"
#include "capture/kernel/shared_memory.h"
#include "sampler.skel.h"

namespace skewless::capture {
namespace {

// A real program pays more for a trap than our loop does, and no probe can see how much. This is what CPython and Go
// pay (`tools/bench heap-attach heap-go`). A small loop pays about 115, and so is watched less than it could be.
constexpr Nanos kTrapPercentInUse = 165;
constexpr Nanos kProgramPerHit = 40;
constexpr Nanos kFilterPerProcess = 10;
constexpr Nanos kTimeToKnowCost = 400 * kMillisecond;

}  // namespace

HeapProbes::HeapProbes(const BpfParts& parts)
    : parts_(parts),
      shared_(parts.sampler.object().bss->heap_watch),
      costs_(kernel::map_shared(parts.sampler.map_fd("probe_costs"),
                                sizeof(skl_probe_costs) * parts.sampler.cpu_count())) {}

// A managed heap has a quarter of the budget, and the native one gets what that leaves.
double HeapProbes::share(Heap heap) const {
  const double percent = parts_.settings.probe_overhead_percent;
  return percent / (100 + percent) / static_cast<double>(parts_.settings.events.size() + 1) / (heap == managed ? 4 : 1);
}

std::vector<Nanos> HeapProbes::spent_by_cpu(Heap heap) const {
  std::vector<Nanos> spent;
  for (const skl_probe_costs& cpu : kernel::span_of<skl_probe_costs>(costs_))
    spent.push_back(static_cast<Nanos>(kernel::load_acquire(cpu.managed_ns) +
                                       (heap == native ? kernel::load_acquire(cpu.native_ns) : 0)));
  return spent;
}

Watcher& HeapProbes::watcher(Heap heap) {
  std::unique_ptr<Watcher>& watcher = watchers_.at(heap);
  if (watcher) return *watcher;
  const int program = bpf_program__fd(parts_.sampler.object().progs.on_allocation);
  if (trap_[0] == 0) {
    TrapCost cost = measure_trap_cost(program);
    trap_ = {cost.emulated, cost.stepped};
    closing_ = std::async(std::launch::async, [links = std::move(cost.links)]() mutable { links.clear(); });
    set_process_count(1);
  }
  // Long bursts follow blocks for longer, but hold up the program for longer too. Managed blocks are not followed.
  Watcher::Setup setup{program,
                       heap == native ? BurstBudget::Rules{share(heap), 15 * kMillisecond, 100 * kMillisecond, true}
                                      : BurstBudget::Rules{share(heap), 10 * kMillisecond, 10 * kMillisecond},
                       [this, heap] { return spent_by_cpu(heap); }};
  if (heap == native)
    setup.entered = [this, last = BurstBudget::Phase::resting](BurstBudget::Phase phase) mutable {
      if (std::exchange(last, phase) == BurstBudget::Phase::resting) note_gap();
      kernel::store_release(shared_.samples_native, phase == BurstBudget::Phase::sampling ? 1U : 0U);
    };
  return *(watcher = std::make_unique<Watcher>(std::move(setup)));
}

void HeapProbes::stop() {
  watchers_ = {};
  forget_blocks([](Pid) { return false; });
}

void HeapProbes::set_process_count(std::size_t count) {
  const Nanos beside_trap = kProgramPerHit + kFilterPerProcess * static_cast<Nanos>(count);
  for (std::size_t kind = 0; kind < trap_.size(); ++kind)
    kernel::store_release(shared_.trap_ns[kind],
                          static_cast<__u32>(trap_[kind] * kTrapPercentInUse / 100 + beside_trap));
}

void HeapProbes::note_gap() { kernel::store_release(shared_.frees_since, static_cast<__u64>(now())); }

bool HeapProbes::has_overflowed() const { return kernel::load_acquire(shared_.unfollowed) != 0; }

std::uint64_t HeapProbes::frees_lost() const { return kernel::load_acquire(shared_.frees_lost); }

void HeapProbes::forget_blocks(const std::function<bool(Pid)>& stays) const {
  if (trap_[0] == 0) return;
  constexpr __u32 kBatch = 4096;
  const int table = parts_.sampler.map_fd("followed_blocks");
  std::vector<skl_followed_key> keys(kBatch);
  std::vector<char> values(std::size_t{kBatch} * bpf_map__value_size(parts_.sampler.object().maps.followed_blocks));
  __u32 place = 0;
  for (bool has_more = true; has_more;) {
    __u32 count = kBatch;
    has_more = bpf_map_lookup_batch(table, &place, &place, keys.data(), values.data(), &count, nullptr) == 0;
    for (const skl_followed_key& key : std::span(keys).first(count))
      if (key.pid != 0 && !stays(static_cast<Pid>(key.pid))) bpf_map_delete_elem(table, &key);
  }
}

void HeapProbes::tell_of_cost() {
  for (const Heap heap : {native, managed}) {
    if (!watchers_.at(heap)) continue;
    const Watcher::Cost cost = watchers_.at(heap)->cost();
    const Told news = cost.has_paused                         ? Told::bursts
                      : cost.time_sampling >= kTimeToKnowCost ? Told::cost
                                                              : Told::nothing;
    if (news <= told_.at(heap)) continue;
    const bool is_late = std::exchange(told_.at(heap), news) == Told::cost;
    const char* what = heap == native ? "native" : "managed";
    const double percent =
        100 * static_cast<double>(cost.spent_sampling) / static_cast<double>(std::max<Nanos>(cost.time_sampling, 1));
    if (news == Told::cost) {
      parts_.pipeline.tell(fmt::format("Watching the {} heap takes about {:.1f}% of the busiest CPU.", what, percent));
      continue;
    }
    parts_.pipeline.tell(
        fmt::format("Watching the {} heap all the time would {}, so it is watched in bursts, which take {:.1f}%.{}",
                    what, is_late ? "now cost too much" : fmt::format("take about {:.0f}% of the busiest CPU", percent),
                    100 * share(heap), heap == native ? " To follow blocks for longer, raise --max-overhead." : ""));
  }
}

}  // namespace skewless::capture
