#include "capture/sources/bpf/ring_reader.h"

namespace skewless::capture {
namespace {

Nanos time_of(const skl_sample& sample) { return static_cast<Nanos>(sample.record.time); }

}  // namespace

RingReader::RingReader(pipeline::Pipeline& pipeline, ProcessViews& views, runtimes::Interpreters* interpreters,
                       std::size_t state_count)
    : pipeline_(pipeline), views_(views), interpreters_(interpreters), snapshots_(state_count) {
  on<skl_resume>(SKL_RECORD_RESUME, [this](const skl_resume& sent) { snapshots_.at(sent.record.state) = {sent}; });
  on_bytes(SKL_RECORD_STACK_PAGE, [this](std::string_view record) { add_stack_page(record); });
  for (const skl_record_kind kind : {SKL_RECORD_SCRIPT_CODE, SKL_RECORD_SCRIPT_STACK})
    if (interpreters != nullptr) on_bytes(kind, [interpreters](std::string_view record) { interpreters->add(record); });
}

void RingReader::add(std::string_view record) {
  const Handlers& handlers = kinds_.at(elf::load<skl_record>(record, 0).kind);
  for (const auto& handle : handlers.on_bytes) handle(record);
  if (!handlers.on_stack.empty()) add_stack(record);
}

void RingReader::add_stack_page(std::string_view record) {
  const auto start = elf::load<Address>(record, offsetof(skl_stack_page, start));
  auto& ranges = snapshots_.at(elf::load<skl_record>(record, 0).state).ranges;
  if (ranges.empty() || ranges.back().first + ranges.back().second.size() != start) ranges.emplace_back(start, "");
  ranges.back().second += record.substr(offsetof(skl_stack_page, bytes), SKL_PAGE_BYTES - start % SKL_PAGE_BYTES);
}

void RingReader::add_stack(std::string_view record) {
  const auto header = elf::load<skl_sample>(record, 0);
  const Nanos time = time_of(header);
  const auto* frames = reinterpret_cast<const Address*>(record.data() + sizeof header);
  pipeline::StackView stack{known_stacks_.complete(header, {frames, header.user_frames}),
                            {frames + header.user_frames, header.kernel_frames}};
  if (header.pid == 0 && header.record.kind == SKL_RECORD_WAKER_STACK) return deliver(nullptr, header, stack, true);
  const auto& thread = pipeline_.sampled_thread(static_cast<Pid>(header.pid), static_cast<Pid>(header.tid), time);
  const auto script = interpreters_ != nullptr ? interpreters_->stack_of(*thread->process, header.record) : nullptr;
  stack.script = script.get();
  const bool has_snapshot = header.end == SKL_WALK_NEEDS_TABLE;
  const bool has_waiting = pipeline_.waiting.has(thread->id);
  if (!has_waiting && !has_snapshot && !views_.may_be_stale(*thread->process, header.generation))
    return deliver(thread, header, stack, true);

  HeldStack held{.thread = thread, .header = header, .in_kernel = !has_snapshot};
  held.stack.assign(stack);
  if (has_snapshot) {
    held.snapshot = std::move(snapshots_.at(header.record.state));
    const process::Process& process = *held.thread->process;
    const skl_resume& resume = held.snapshot.resume;
    if (resume.frame.interrupted != 0 && (stack.kernel.empty() || (header.flags & SKL_SAMPLE_IN_TICK) != 0))
      pipeline_.look_for_code(process, resume.frame.pc, time);
    // Its next samples need not wait behind others for the tables that are there already.
    views_.sample_finished(process, resume.identity, false);
    // Only its delivery has to wait for the thread's earlier samples. What a runtime's frames point to will not.
    if (script && has_waiting) walk(held, true);
  }
  hold(std::move(held));
}

void RingReader::add_sleeping(const std::shared_ptr<process::Thread>& thread, const skl_sample& header,
                              const skl_frame& frame, std::string stack) {
  HeldStack held{.thread = thread, .header = header, .snapshot = {.resume = {.frame = frame}}};
  if (interpreters_ != nullptr) held.stack.script = interpreters_->read_sleeping(*thread);
  held.snapshot.ranges.emplace_back(frame.sp, std::move(stack));
  hold(std::move(held));
}

void RingReader::hold(HeldStack held) {
  std::size_t bytes = sizeof held + held.stack.bytes();
  for (const auto& [start, copy] : held.snapshot.ranges) bytes += copy.size();
  const std::uint32_t thread = held.thread->id;
  const Nanos time = time_of(held.header);
  pipeline_.waiting.add(thread, time, bytes, [this, own = std::move(held)](bool may_wait) mutable {
    if (!walk(own, may_wait)) return false;
    deliver(own.thread, own.header, own.stack.view(), own.in_kernel);
    return true;
  });
}

bool RingReader::walk(HeldStack& held, bool may_wait) {
  held.is_walked = held.is_walked || (cut_at_stale_frame(held, may_wait) && walk_snapshot(held, may_wait));
  return held.is_walked;
}

bool RingReader::cut_at_stale_frame(HeldStack& held, bool may_wait) {
  const process::Process& process = *held.thread->process;
  if (!views_.may_be_stale(process, held.header.generation)) return true;
  for (std::size_t i = 0; i < held.stack.user.size(); ++i) {
    const Address pc = held.stack.user[i];
    const auto used = views_.stale_rule_number(process, held.header.generation, pc);
    const process::Mapping* mapping = used ? process.memory.find(pc, time_of(held.header)) : nullptr;
    if (mapping == nullptr) continue;
    const auto right = pipeline_.tables.rule_number(*mapping, pc);
    if (!right && may_wait) return false;
    if (right == used) continue;
    held.stack.user.resize(i + 1);
    held.header.end = SKL_END_STALE_MAPPING;
  }
  return true;
}

// Does what walk_after_vm_pass does in the kernel.
skl_stack_end RingReader::run_vm_pass(HeldStack& held, pipeline::Snapshot& snapshot, skl_vm_code& code) {
  std::vector<Address>& frames = held.stack.user;
  skl_frame& frame = snapshot.frame;
  const auto script = std::make_shared<runtimes::ScriptStack>(*held.stack.script);
  held.stack.script = script;
  const auto [found, end] = interpreters_->run_vm_pass(*held.thread->process, time_of(held.header), snapshot.ranges,
                                                       frame, frames.empty() ? &snapshot.registers : nullptr, *script);
  if (found != 0) frames.push_back(SKL_VM_PASS_MARK + found);
  if (end == SKL_SCRIPT_COMPLETE) return SKL_WALK_GOES_ON;
  if (skl_walks_on_after(&code, &frame, end) != 0) {
    code = {};
    return SKL_WALK_GOES_ON;
  }
  if (frame.pc != 0) frames.push_back(frame.pc - (frame.interrupted != 0 ? 0 : 1));
  return skl_end_after_vm_pass(end);
}

bool RingReader::walk_snapshot(HeldStack& held, bool may_wait) {
  if (held.header.end != SKL_WALK_NEEDS_TABLE) return true;
  const process::Process& process = *held.thread->process;
  skl_resume& resume = held.snapshot.resume;
  pipeline::Snapshot snapshot{resume.frame, resume.registers, {}, (held.header.flags & SKL_SAMPLE_SNAPSHOT_CUT) != 0};
  for (const auto& [start, bytes] : held.snapshot.ranges) snapshot.ranges.push_back({start, bytes});
  std::size_t walked = held.stack.user.size();
  const auto run_pass = [&](skl_vm_code& code) {
    const skl_stack_end end = run_vm_pass(held, snapshot, code);
    walked = held.stack.user.size();
    return end;
  };
  const std::optional<skl_stack_end> end =
      pipeline::walk_snapshot(pipeline_, process, time_of(held.header), snapshot, held.stack.user, may_wait,
                              {held.stack.script ? interpreters_->vm_code_of(process) : skl_vm_code{}, run_pass});
  resume.frame = snapshot.frame;
  if (!end) return false;
  held.header.end = static_cast<__u8>(*end);
  if (resume.record.time != 0)
    views_.sample_finished(process, resume.identity,
                           end == SKL_END_BAD_RETURN_ADDRESS && held.stack.user.size() == walked);
  return true;
}

void RingReader::deliver(const std::shared_ptr<process::Thread>& thread, const skl_sample& header,
                         pipeline::StackView stack, bool in_kernel) {
  const Nanos time = time_of(header);
  auto end = static_cast<skl_stack_end>(header.end);
  stack.is_complete = end == SKL_END_COMPLETE;
  if (thread && end == SKL_END_FRAME_POINTERS) {
    const Address adjustment = (header.flags & SKL_SAMPLE_RETURN_ADDRESSES) != 0 ? 1 : 0;
    pipeline::take_frame_pointer_chain(*thread->process, time, stack.user, adjustment, chain_);
    stack.user = chain_;
  }
  if (thread) end = pipeline::label_of(pipeline_, *thread->process, time, stack, end);
  FinishedStack finished{thread,
                         header,
                         {.time = time,
                          .end = end,
                          .unwound_in_kernel = in_kernel,
                          .cpu = header.record.state,
                          .periods = header.periods,
                          .walk_cost = header.walk_ns,
                          .ring_cost = header.ring_ns},
                         stack};
  for (const auto& handle : kinds_[header.record.kind].on_stack) handle(finished);
}

}  // namespace skewless::capture
