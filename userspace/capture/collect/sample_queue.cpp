#include "capture/collect/sample_queue.h"

#include <cstring>

#include "core/base/clock.h"
#include "core/unwind/walk.h"

namespace skewless::collect {
namespace {

// The outermost frame of a timer interrupt, on x86-64 and on arm64.
bool is_interrupt_entry(std::string_view function) {
  return function.starts_with("asm_sysvec_") || function == "asm_common_interrupt" ||
         function.starts_with("asm_fred_entrypoint") || function == "el1h_64_irq" || function == "el0t_64_irq" ||
         function == "el0t_32_irq";
}

bool is_of_clock(const skl_sample& sample) { return sample.record.kind == SKL_RECORD_SAMPLE && sample.event == 0; }

Nanos time_of(const skl_sample& sample) { return static_cast<Nanos>(sample.record.time); }

}  // namespace

SampleQueue::SampleQueue(FindThread find_thread, process::ProcessTable& processes, tables::TableStore& tables,
                         tables::ProcessViews& views, Recorder& recorder, Waits& waits, Events& events,
                         kernel::Sampler& sampler, runtimes::Interpreters& interpreters)
    : find_thread_(std::move(find_thread)),
      processes_(processes),
      tables_(tables),
      views_(views),
      recorder_(recorder),
      waits_(waits),
      events_(events),
      interpreters_(interpreters),
      tick_trimmer_(sampler, is_interrupt_entry),
      cpus_(sampler.state_count()) {}

void SampleQueue::add(std::string_view ring_record) {
  const auto header = copy_of<skl_record>(ring_record);
  Snapshot& snapshot = cpus_.at(header.cpu).snapshot;
  if (header.kind == SKL_RECORD_RESUME) {
    snapshot = {copy_of<skl_resume>(ring_record)};
  } else if (header.kind == SKL_RECORD_STACK_PAGE) {
    const auto start = copy_of<Address>(ring_record.substr(offsetof(skl_stack_page, start)));
    auto& ranges = snapshot.ranges;
    if (ranges.empty() || ranges.back().first + ranges.back().second.size() != start) ranges.emplace_back(start, "");
    ranges.back().second +=
        ring_record.substr(offsetof(skl_stack_page, bytes), SKL_PAGE_BYTES - start % SKL_PAGE_BYTES);
  } else if (header.kind == SKL_RECORD_SCRIPT_CODE || header.kind == SKL_RECORD_SCRIPT_STACK) {
    interpreters_.add(ring_record);
  } else if (header.kind == SKL_RECORD_WAIT) {
    const auto wait = copy_of<skl_wait>(ring_record);
    const auto& thread =
        find_thread_(static_cast<Pid>(wait.pid), static_cast<Pid>(wait.tid), static_cast<Nanos>(wait.since));
    if (!has_waiting(*thread))
      waits_.ended(thread, wait);
    else
      enqueue({.thread = thread, .sample = {.record = header}, .wait = wait});
  } else {
    add_sample(ring_record);
  }
}

void SampleQueue::add_sample(std::string_view ring_record) {
  const auto sample = copy_of<skl_sample>(ring_record);
  Cpu& cpu = cpus_[sample.record.cpu];
  if (sample.record.kind == SKL_RECORD_SAMPLE && sample.event != 0) events_.add(sample);
  if (is_of_clock(sample)) sent_ += sample.number - std::exchange(cpu.last_added, sample.number);
  const auto* frames = reinterpret_cast<const Address*>(ring_record.data() + sizeof sample);
  StackView stack{known_stacks_.complete(sample, {frames, sample.user_frames}),
                  {frames + sample.user_frames, sample.kernel_frames}};
  if ((sample.flags & SKL_SAMPLE_IN_TICK) != 0) stack.kernel = tick_trimmer_.above(stack.kernel);
  const auto& thread = find_thread_(static_cast<Pid>(sample.pid), static_cast<Pid>(sample.tid), time_of(sample));
  const auto script = interpreters_.stack_of(*thread->process, sample.record);
  stack.script = script.get();
  const bool has_snapshot = sample.end == SKL_WALK_NEEDS_TABLE;
  if (!has_waiting(*thread) && !has_snapshot && !views_.may_be_stale(*thread->process, sample.generation))
    return deliver(thread, sample, stack, true);

  Item item{.thread = thread, .sample = sample, .in_kernel = !has_snapshot};
  item.stack.assign(stack);
  if (has_snapshot) {
    item.snapshot = std::move(cpu.snapshot);
    process::Process& process = *thread->process;
    const skl_frame& frame = item.snapshot.resume.frame;
    // The kernel reports no mremap, so code can run in memory that no event told of.
    const bool in_user_code = frame.interrupted != 0 && stack.kernel.empty();
    if (in_user_code && process.memory.find(frame.pc, time_of(sample)) == nullptr && process.end == 0 &&
        time_of(sample) - process.read_time > kSecond)
      processes_.read(process.pid, time_of(sample));
    // Its next samples need not wait behind others for the tables that are there already.
    views_.sample_finished(process, item.snapshot.resume.identity, false);
    // Only its delivery has to wait for the thread's earlier samples. What a runtime's frames point to will not.
    if (script && has_waiting(*thread)) walk(item, true);
  }
  enqueue(std::move(item));
}

void SampleQueue::add_blocked(const std::shared_ptr<process::Thread>& thread, const skl_sample& header,
                              const skl_frame& frame, std::string stack) {
  Item item{.thread = thread, .sample = header, .snapshot = {.resume = {.frame = frame}}};
  item.stack.script = interpreters_.read_sleeping(*thread);
  item.snapshot.ranges.emplace_back(frame.sp, std::move(stack));
  enqueue(std::move(item));
}

void SampleQueue::enqueue(Item item) {
  std::size_t bytes = item.stack.bytes();
  for (const auto& [start, copy] : item.snapshot.ranges) bytes += copy.size();
  const std::uint32_t thread = item.thread->id;
  const Nanos time = time_of(item.sample);
  waiting_.add(thread, time, bytes, std::move(item));
}

bool SampleQueue::cut_at_stale_frame(Item& item, bool may_wait) {
  const process::Process& process = *item.thread->process;
  if (!views_.may_be_stale(process, item.sample.generation)) return true;
  for (std::size_t i = 0; i < item.stack.user.size(); ++i) {
    const Address pc = item.stack.user[i];
    const auto used = views_.stale_rule_number(process, item.sample.generation, pc);
    const process::Mapping* mapping = used ? process.memory.find(pc, time_of(item.sample)) : nullptr;
    if (mapping == nullptr) continue;
    const auto right = tables_.rule_number(*mapping, pc);
    if (!right && may_wait) return false;
    if (right == used) continue;
    item.stack.user.resize(i + 1);
    item.sample.end = SKL_END_STALE_MAPPING;
  }
  return true;
}

// Does what walk_after_vm_pass does in the kernel.
skl_stack_end SampleQueue::run_vm_pass(Item& item, std::span<const unwind::StackRange> ranges, skl_vm_code& own) {
  skl_resume& resume = item.snapshot.resume;
  std::vector<Address>& frames = item.stack.user;
  const auto script = std::make_shared<runtimes::ScriptStack>(*item.stack.script);
  item.stack.script = script;
  const auto [found, end] = interpreters_.run_vm_pass(*item.thread->process, time_of(item.sample), ranges, resume.frame,
                                                      frames.empty() ? &resume.registers : nullptr, *script);
  if (found != 0) frames.push_back(SKL_VM_PASS_MARK + found);
  if (end == SKL_SCRIPT_COMPLETE) return SKL_WALK_GOES_ON;
  if (skl_walks_on_after(&own, &resume.frame, end) != 0) {
    own = {};
    return SKL_WALK_GOES_ON;
  }
  if (resume.frame.pc != 0) frames.push_back(resume.frame.pc - (resume.frame.interrupted != 0 ? 0 : 1));
  return skl_end_after_vm_pass(end);
}

bool SampleQueue::walk_snapshot(Item& item, bool may_wait) {
  if (item.sample.end != SKL_WALK_NEEDS_TABLE) return true;
  const process::Process& process = *item.thread->process;
  skl_resume& resume = item.snapshot.resume;
  std::vector<unwind::StackRange> ranges;
  for (const auto& [start, bytes] : item.snapshot.ranges) ranges.push_back({start, bytes});

  bool table_missing = false;
  bool partly_copied = (item.sample.flags & SKL_SAMPLE_SNAPSHOT_CUT) != 0;
  skl_vm_code own = item.stack.script ? interpreters_.vm_code_of(process) : skl_vm_code{};
  bool needs_reader = false;
  const auto stop_for_reader = [&] {
    needs_reader = true;
    return skl_rule{.kind = SKL_RULE_END};
  };
  const auto find_rule = [&](Address pc) -> std::optional<skl_rule> {
    if (pc - own.start < own.bytes) return stop_for_reader();
    const process::Mapping* mapping = process.memory.find(pc, time_of(item.sample));
    if (mapping == nullptr) return std::nullopt;
    const auto number = tables_.rule_number(*mapping, pc);
    table_missing = !number;
    const skl_rule& rule = tables_.rules().data()[number.value_or(unwind::RuleSet::kUnsupported)];
    partly_copied = partly_copied || rule.kind == SKL_RULE_OTHER_STACK;
    return own.also_undescribed != 0 && rule.kind == SKL_RULE_NO_INFO ? stop_for_reader() : rule;
  };
  std::size_t walked = 0;
  skl_stack_end end = SKL_WALK_GOES_ON;
  std::vector<skl_frame> visited;
  // A pass that has been made is not made again if a later frame has to wait for its table.
  for (int pass = 0; end == SKL_WALK_GOES_ON; ++pass) {
    walked = item.stack.user.size();
    end = unwind::walk(resume.frame, walked == 0 ? &resume.registers : nullptr, ranges, find_rule, item.stack.user,
                       skl_is_vm(&own) != 0 ? &visited : nullptr);
    if (!std::exchange(needs_reader, false)) break;
    item.stack.user.pop_back();
    resume.frame = visited.back();
    end = pass < SKL_MAX_FRAMES ? run_vm_pass(item, ranges, own) : SKL_END_DEPTH_LIMIT;
  }
  if (table_missing && may_wait) {
    item.stack.user.resize(walked);
    return false;
  }
  if (table_missing) end = SKL_END_TABLE_NOT_READY;
  if (end == SKL_END_UNREADABLE_STACK && partly_copied) end = SKL_END_SNAPSHOT_LIMIT;
  item.sample.end = static_cast<__u8>(end);
  if (resume.record.time != 0)
    views_.sample_finished(process, resume.identity,
                           end == SKL_END_BAD_RETURN_ADDRESS && item.stack.user.size() == walked);
  return true;
}

bool SampleQueue::walk(Item& item, bool may_wait) {
  item.is_walked = item.is_walked || (cut_at_stale_frame(item, may_wait) && walk_snapshot(item, may_wait));
  return item.is_walked;
}

bool SampleQueue::finish(Item& item, bool may_wait) {
  if (item.sample.record.kind == SKL_RECORD_WAIT) {
    waits_.ended(item.thread, item.wait);
    return true;
  }
  if (!walk(item, may_wait)) return false;
  deliver(item.thread, item.sample, item.stack.view(), item.in_kernel);
  return true;
}

skl_stack_end SampleQueue::end_of(const process::Process& process, const skl_sample& sample, StackView stack) const {
  const auto end = static_cast<skl_stack_end>(sample.end);
  if (stack.script != nullptr && stack.script->end == SKL_SCRIPT_DEPTH_LIMIT) return SKL_END_DEPTH_LIMIT;
  if (end == SKL_END_COMPLETE) return stack.kernel.size() == SKL_MAX_KERNEL_FRAMES ? SKL_END_DEPTH_LIMIT : end;
  if ((end != SKL_END_NO_UNWIND_INFO && end != SKL_END_BAD_RETURN_ADDRESS) || stack.user.empty()) return end;
  const process::Mapping* last = process.memory.find(stack.user.back(), time_of(sample));
  return last != nullptr && tables_.is_unreadable(*last) ? SKL_END_FILE_UNREADABLE : end;
}

void SampleQueue::deliver(const std::shared_ptr<process::Thread>& thread, const skl_sample& sample, StackView stack,
                          bool in_kernel) {
  const Nanos time = time_of(sample);
  if (sample.end == SKL_END_FRAME_POINTERS) {
    // Nothing has checked these against the mappings, and code without frame pointers leads anywhere.
    const Address adjustment = (sample.flags & SKL_SAMPLE_RETURN_ADDRESSES) != 0 ? 1 : 0;
    scratch_.clear();
    for (const Address pc : stack.user) {
      if (!scratch_.empty() && thread->process->memory.find(pc - adjustment, time) == nullptr) break;
      scratch_.push_back(scratch_.empty() ? pc : pc - adjustment);
    }
    stack.user = scratch_;
  }
  stack.is_complete = sample.end == SKL_END_COMPLETE;
  recording::Sample finished{.time = time,
                             .end = end_of(*thread->process, sample, stack),
                             .unwound_in_kernel = in_kernel,
                             .cpu = sample.record.cpu,
                             .walk_cost = sample.walk_ns,
                             .ring_cost = sample.ring_ns};
  if (sample.record.kind != SKL_RECORD_SAMPLE) return waits_.set_stack(thread, sample, finished, stack);
  ++recorded_;
  complete_ += finished.end == SKL_END_COMPLETE ? 1 : 0;
  if (sample.event != 0) return events_.record(*thread, sample, finished, stack);
  // The one before it may be another thread's, and still wait.
  const bool is_next = std::exchange(cpus_[sample.record.cpu].last_recorded, sample.number) + 1 == sample.number;
  finished.follows_previous = is_next && (sample.flags & SKL_SAMPLE_FOLLOWS_PREVIOUS) != 0;
  finished.periods = sample.periods;
  recorder_.add_sample(finished, *thread, stack, time);
}

std::uint64_t SampleQueue::held() const {
  return waiting_.count_if([](const Item& item) { return is_of_clock(item.sample); });
}

}  // namespace skewless::collect
