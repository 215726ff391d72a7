#include "core/pipeline/snapshot.h"

#include "core/unwind/perf_copy.h"

namespace skewless::pipeline {

std::optional<skl_stack_end> walk_snapshot(Pipeline& pipeline, const process::Process& process, Nanos time,
                                           Snapshot& snapshot, std::vector<Address>& frames, bool may_wait,
                                           VmReader vm) {
  const bool has_red_zone = !snapshot.ranges.empty() && snapshot.ranges.front().start < snapshot.frame.sp;
  const process::Mapping* mapping = nullptr;
  bool table_missing = false;
  bool may_leave_copy = snapshot.is_cut;
  bool needs_reader = false;
  const auto stop_for_reader = [&] {
    needs_reader = true;
    return skl_rule{.kind = SKL_RULE_END};
  };
  const auto find_rule = [&](Address pc) -> std::optional<skl_rule> {
    if (pc - vm.code.start < vm.code.bytes) return stop_for_reader();
    if (mapping == nullptr || !mapping->contains(pc)) mapping = process.memory.find(pc, time);
    if (mapping == nullptr) return std::nullopt;
    pipeline.open(process, *mapping);
    const auto number = pipeline.tables.rule_number(*mapping, pc);
    table_missing = !number;
    const skl_rule& rule = pipeline.tables.rule(number.value_or(unwind::RuleSet::kUnsupported));
    may_leave_copy = may_leave_copy || skl_may_leave_stack(rule) || rule.kind == SKL_RULE_SIGNAL;
    if (vm.code.also_undescribed != 0 && rule.kind == SKL_RULE_NO_INFO) return stop_for_reader();
    return frames.empty() && !has_red_zone ? unwind::without_popped_registers(rule, snapshot.frame) : rule;
  };
  const auto holds = [&](Address address) { return process.memory.find(address, time) != nullptr; };
  const auto read = [&](Address address, std::span<char> to) {
    return holds(address) && pipeline.code.read(pipeline.host, process, time, address, to);
  };
  const auto jit_callers = [&](Address) { return mapping->backing->jit_callers; };
  const unwind::CodeMemory code{holds, std::cref(read), jit_callers};

  std::size_t walked = 0;
  skl_stack_end end = SKL_WALK_GOES_ON;
  std::vector<skl_frame> visited;
  // A pass that has been made is not made again if a later frame has to wait for its table.
  for (int pass = 0; end == SKL_WALK_GOES_ON; ++pass) {
    walked = frames.size();
    end = unwind::walk(snapshot.frame, walked == 0 ? &snapshot.registers : nullptr, snapshot.ranges, find_rule, code,
                       frames, skl_is_vm(&vm.code) != 0 ? &visited : nullptr);
    if (!std::exchange(needs_reader, false)) break;
    frames.pop_back();
    snapshot.frame = visited.back();
    end = pass < SKL_MAX_FRAMES ? vm.run_pass(vm.code) : SKL_END_DEPTH_LIMIT;
  }
  if (!table_missing) return end == SKL_END_UNREADABLE_STACK && may_leave_copy ? SKL_END_SNAPSHOT_LIMIT : end;
  if (!may_wait) return SKL_END_TABLE_NOT_READY;
  frames.resize(walked);
  return std::nullopt;
}

void take_frame_pointer_chain(const process::Process& process, Nanos time, std::span<const Address> chain,
                              Address adjustment, std::vector<Address>& frames) {
  frames.clear();
  for (const Address pc : chain) {
    if (!frames.empty() && process.memory.find(pc - adjustment, time) == nullptr) return;
    frames.push_back(frames.empty() ? pc : pc - adjustment);
  }
}

skl_stack_end label_of(const Pipeline& pipeline, const process::Process& process, Nanos time, StackView stack,
                       skl_stack_end end) {
  if (stack.script != nullptr && stack.script->end == SKL_SCRIPT_DEPTH_LIMIT) return SKL_END_DEPTH_LIMIT;
  if (end == SKL_END_COMPLETE) return stack.kernel.size() >= SKL_MAX_KERNEL_FRAMES ? SKL_END_DEPTH_LIMIT : end;
  const bool went_astray = end == SKL_END_NO_UNWIND_INFO || end == SKL_END_BAD_RETURN_ADDRESS ||
                           end == SKL_END_UNREADABLE_STACK || end == SKL_END_SNAPSHOT_LIMIT || end == SKL_END_BAD_FRAME;
  const process::Mapping* last =
      went_astray && !stack.user.empty() ? process.memory.find(stack.user.back(), time) : nullptr;
  return last != nullptr && pipeline.tables.is_unreadable(*last) ? SKL_END_FILE_UNREADABLE : end;
}

}  // namespace skewless::pipeline
