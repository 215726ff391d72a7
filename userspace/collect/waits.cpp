#include "collect/waits.h"

namespace skewless::collect {

void Waits::set_stack(const std::shared_ptr<process::Thread>& thread, const skl_sample& header,
                      recording::Sample sample, StackView stack) {
  Waiter& waiter = waiters_[thread->id];
  waiter.thread = thread;
  Slot& place = waiter.slots.at(header.slot);
  const bool preempted = (header.flags & SKL_SAMPLE_PREEMPTED) != 0;
  sample.state = preempted ? recording::ThreadState::preempted : recording::ThreadState::blocked;
  place.sample = sample;
  stack.kernel = trimmer_.trim(stack.kernel);
  place.stack.assign(stack);
}

void Waits::record(Waiter& waiter, unsigned slot, Nanos since, Nanos until, Nanos cost) {
  const Slot& place = waiter.slots.at(slot);
  since = std::max(since, waiter.recorded_until);
  if (until <= since || place.sample.time == 0) return;
  waiter.recorded_until = until;
  const auto tid = static_cast<__u32>(waiter.thread->tid);
  const auto period = static_cast<__u64>(period_);
  const __u64 ticks_before = skl_wait_ticks(static_cast<__u64>(since), tid, period);
  const __u64 ticks = skl_wait_ticks(static_cast<__u64>(until), tid, period) - ticks_before;
  if (ticks == 0) return;

  recording::Sample sample = place.sample;
  sample.time = static_cast<Nanos>((ticks_before + 1) * period - skl_wait_phase(tid, period));
  sample.periods = static_cast<std::uint32_t>(std::min<__u64>(ticks, UINT32_MAX));
  sample.walk_cost = cost;
  sample.ring_cost = 0;
  recorder_.add_sample(sample, *waiter.thread, place.stack.view(), since);
}

void Waits::ended(const process::Thread& thread, const skl_wait& wait) {
  const auto waiter = waiters_.find(thread.id);
  if (waiter == waiters_.end()) return;
  record(waiter->second, wait.slot, static_cast<Nanos>(wait.since), static_cast<Nanos>(wait.record.time), wait.cost_ns);
}

void Waits::record_unfinished(const kernel::Sampler& sampler, Nanos time) {
  for (auto& [id, waiter] : waiters_) {
    if (waiter.thread->end != 0) continue;
    const std::optional<skl_waiter> state = sampler.find_waiter(waiter.thread->tid);
    if (state && state->since != 0) record(waiter, state->slot, static_cast<Nanos>(state->since), time, 0);
  }
}

}  // namespace skewless::collect
