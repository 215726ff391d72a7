#include "capture/features/waits/waits.h"

#include <algorithm>
#include <cstring>

namespace skewless::capture {
namespace {

Nanos nanos(__u64 time) { return static_cast<Nanos>(time); }

// Leaves out what comes before `time`.
void drop_before(recording::Wait& wait, Nanos time) {
  const auto shorten = [&](Nanos& length, Nanos& weight) {
    const Nanos dropped = std::clamp<Nanos>(time - wait.start, 0, length);
    wait.start += dropped;
    length -= dropped;
    weight = std::max<Nanos>(weight - dropped, 0);
  };
  shorten(wait.blocked, wait.blocked_weight);
  shorten(wait.runnable, wait.runnable_weight);
}

}  // namespace

Waits::Waits(pipeline::Pipeline& pipeline, RingReader& ring, Nanos period)
    : pipeline_(pipeline),
      period_(period),
      switch_trimmer_(recorder_.name_kernel_address, [](std::string_view name) { return name == "__schedule"; }),
      waking_trimmer_(recorder_.name_kernel_address, [](std::string_view name) { return name == "try_to_wake_up"; }),
      waker_kinds_(recorder_) {
  ring.on_stack(SKL_RECORD_WAIT_STACK, [this](FinishedStack& finished) { set_stack(finished); });
  ring.on_stack(SKL_RECORD_WAKER_STACK, [this](FinishedStack& finished) { set_waker_stack(finished); });
  ring.on<skl_wait>(SKL_RECORD_WAIT, [this](const skl_wait& wait) { add(wait); });
}

void Waits::set_stack(FinishedStack& finished) {
  auto& [thread, header, sample, stack] = finished;
  Stack& slot = waiters_[thread->id].slots.at(header.slot);
  slot.end = sample.end;
  std::vector<Address> kernel;
  if (header.slot == kReadSlot)
    kernel.swap(slot.frames.kernel);
  else
    slot.time = header.record.time;
  stack.kernel = header.slot == kReadSlot ? kernel : switch_trimmer_.trim(stack.kernel);
  slot.frames.assign(stack);
}

void Waits::set_waker_stack(FinishedStack& finished) {
  auto& [thread, header, sample, stack] = finished;
  stack.kernel = waking_trimmer_.trim(stack.kernel);
  Waker waker{.kind = waker_kinds_.of(stack.kernel), .stack = {.time = header.record.time, .end = sample.end}};
  if (waker.kind == recording::WakerKind::thread && thread) {
    waker.thread = thread;
    waker.stack.frames.assign(stack);
  }
  add_waker({header.record.time, header.tid}, std::move(waker));
}

void Waits::add(const skl_wait& wait) {
  const auto& thread =
      pipeline_.sampled_thread(static_cast<Pid>(wait.pid), static_cast<Pid>(wait.tid), nanos(wait.since));
  if (!pipeline_.waiting.has(thread->id)) return ended(thread, wait);
  pipeline_.waiting.add(thread->id, nanos(wait.record.time), sizeof wait, [this, thread, wait](bool) {
    ended(thread, wait);
    return true;
  });
}

void Waits::expect_read_stack(const std::shared_ptr<process::Thread>& thread, const Sleeper& sleeper) {
  waiters_[thread->id].slots[kReadSlot] = {sleeper.wait.since, SKL_END_TABLE_NOT_READY, {.kernel = sleeper.kernel}};
}

const Waits::Stack* Waits::find_stack(const process::Thread& thread, const skl_wait& wait) const {
  static const Stack none;
  if ((wait.flags & SKL_WAIT_NEW_THREAD) != 0) return &none;
  const auto waiter = waiters_.find(thread.id);
  if (waiter == waiters_.end()) return nullptr;
  const auto& slots = waiter->second.slots;
  const auto* found = std::ranges::find(slots, wait.stack_time != 0 ? wait.stack_time : wait.since, &Stack::time);
  return found != slots.end() ? found : nullptr;
}

bool Waits::lacks_stack(const OpenWait& open) const {
  return open.wait.stack_time == 0 && find_stack(*open.thread, open.wait) == nullptr;
}

void Waits::add_waker(const WakerKey& key, Waker waker) {
  const auto waiting = without_waker_.extract(key);
  if (waiting.empty()) {
    wakers_[key] = std::move(waker);
    return;
  }
  const auto& [ended, stack] = waiting.mapped();
  record(*ended.thread, ended.wait, stack, &waker, false);
}

void Waits::ended(const std::shared_ptr<process::Thread>& thread, const skl_wait& wait) {
  waiters_[thread->id].last_ended = wait.since;
  const WakerKey key{wait.woken, wait.waker_tid};
  const bool has_waker = (wait.flags & SKL_WAIT_WAKER_STACK) != 0;
  const auto waker = has_waker ? wakers_.extract(key) : decltype(wakers_)::node_type();
  const Stack* stack = find_stack(*thread, wait);
  if (stack == nullptr)
    ++lost_;
  else if (has_waker && waker.empty())
    without_waker_[key] = {{thread, wait}, *stack};
  else
    record(*thread, wait, *stack, has_waker ? &waker.mapped() : nullptr, false);
}

void Waits::record(const process::Thread& thread, const skl_wait& wait, const Stack& stack, const Waker* waker,
                   bool unfinished) {
  const Nanos since = nanos(wait.since);
  const Nanos end = std::max(since, nanos(wait.record.time));
  const Nanos woken = wait.woken == 0 ? end : std::clamp(nanos(wait.woken), since, end);
  recording::Wait recorded{.start = since,
                           .blocked = woken - since,
                           .runnable = end - woken,
                           .blocked_weight = unfinished ? woken - since : nanos(wait.blocked_weight),
                           .runnable_weight = unfinished ? end - woken : nanos(wait.runnable_weight),
                           .skipped = unfinished ? 0 : wait.skipped,
                           .unfinished = unfinished,
                           .throttled = (wait.flags & SKL_WAIT_THROTTLED) != 0,
                           .stack_end = stack.end,
                           .for_client = (wait.flags & SKL_WAIT_FOR_CLIENT) != 0};
  Waiter& waiter = waiters_[thread.id];
  for (const auto& [start, recorded_until] : waiter.pieces)
    if (start == wait.since) drop_before(recorded, recorded_until);
  if (unfinished) {
    // The end of one wait may still be on its way when the next outlasts a segment.
    if (waiter.pieces.size() == 2) waiter.pieces.pop_front();
    waiter.pieces.emplace_back(wait.since, end);
  } else {
    waiter.cost += wait.cost_ns;
  }

  recorded.thread = recorder_.refer_to(thread);
  recorded.stack = recorder_.stack(thread, stack.frames.view(), since);
  if (waker != nullptr) recorded.waker_kind = waker->kind;
  if (waker != nullptr && waker->thread) {
    recorded.waker = recorder_.refer_to(*waker->thread);
    recorded.waker_stack = recorder_.stack(*waker->thread, waker->stack.frames.view(), woken);
    recorded.waker_stack_end = waker->stack.end;
  } else if (recorded.waker_kind == recording::WakerKind::thread) {
    recorded.waker_name.assign(wait.waker_name, strnlen(wait.waker_name, sizeof wait.waker_name));
  }
  record_samples(thread, recorded, wait.record.state, stack.frames.view());
  recorder_.add(std::move(recorded));
}

void Waits::record_samples(const process::Thread& thread, const recording::Wait& wait, std::uint32_t cpu,
                           pipeline::StackView stack) {
  Waiter& waiter = waiters_[thread.id];
  // Threads that wait for less than a period in all must add up too, so each begins somewhere else in one.
  const Nanos phase = Nanos{thread.id} * 0x9e3779b9 % period_;
  if (!waiter.unsampled) waiter.unsampled = {phase, phase};
  const auto add = [&](recording::ThreadState state, Nanos end, Nanos weight, Nanos& unsampled) {
    unsampled += weight;
    const auto periods = static_cast<std::uint32_t>(std::min<Nanos>(unsampled / period_, UINT32_MAX));
    unsampled %= period_;
    if (periods == 0) return;
    // A short wait stands for the time before it.
    const recording::Sample sample{.time = std::max(end - weight, thread.start),
                                   .end = wait.stack_end,
                                   .state = state,
                                   .cpu = cpu,
                                   .periods = periods,
                                   .walk_cost = std::exchange(waiter.cost, 0)};
    recorder_.add_sample(sample, thread, stack, wait.start);
  };
  const Nanos woken = wait.start + wait.blocked;
  add(recording::ThreadState::blocked, woken, wait.blocked_weight, waiter.unsampled->front());
  add(recording::ThreadState::preempted, woken + wait.runnable, wait.runnable_weight, waiter.unsampled->back());
}

void Waits::record_unfinished(const std::vector<OpenWait>& open_waits, Nanos time) {
  for (const auto& [key, unwoken] : std::exchange(without_waker_, {}))
    record(*unwoken.ended.thread, unwoken.ended.wait, unwoken.stack, nullptr, false);
  for (auto [thread, wait] : open_waits) {
    const Stack* stack = find_stack(*thread, wait);
    // One without a stack is recorded whole when it ends, or is too short to matter.
    if (stack == nullptr || nanos(wait.since) >= time || waiters_[thread->id].last_ended >= wait.since) continue;
    wait.record.time = static_cast<__u64>(time);
    const auto waker = wakers_.find({wait.woken, wait.waker_tid});
    record(*thread, wait, *stack, waker != wakers_.end() ? &waker->second : nullptr, true);
  }
  // These belong to waits that were lost.
  constexpr Nanos kLongestRunnable = 60 * kSecond;
  std::erase_if(wakers_, [&](const auto& waker) { return nanos(waker.first.first) < time - kLongestRunnable; });
}

void Waits::forget_all() {
  waiters_.clear();
  wakers_.clear();
}

}  // namespace skewless::capture
