#include "capture/features/heap/probed_heaps.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#include "core/base/files.h"
#include "core/base/strings.h"

namespace skewless::capture {
namespace {

// Each makes every probe slower, and every burst slower to begin.
constexpr std::size_t kMostProbedProcesses = 64;
constexpr std::size_t kMostFindings = 8;
constexpr std::size_t kMostFilesRemembered = 4096;
constexpr Nanos kCgroupInterval = 500 * kMillisecond;
constexpr Nanos kSweepInterval = 5 * kSecond;
// As a process exits, its first thread need not be the last.
constexpr Nanos kLongestExit = 500 * kMillisecond;

bool may_probe_returns_in(Pid pid) {
  if (!kernel::may_kill_by_return_probe()) return true;
  const auto mode = read_line(fmt::format("/proc/{}/status", pid), "Seccomp:");
  return mode && mode->ends_with('0');
}

// Our library and the dynamic linker define malloc too, and only pass on or serve themselves.
bool may_be_allocator(std::string_view path) {
  return !base_name(path).starts_with("libskewless-heap") && !base_name(path).starts_with("ld-linux");
}

}  // namespace

const process::Mapping* program_of(const process::Process& process) {
  for (const auto& [start, mapping] : process.memory.current())
    if (mapping.backing->inode != 0) return &mapping;
  return nullptr;
}

ProbedHeaps::ProbedHeaps(const BpfParts& parts, std::size_t event, LiveBlocks& blocks)
    : parts_(parts),
      event_(static_cast<std::uint8_t>(event)),
      recorder_(parts.pipeline.recorder, blocks, parts.settings.managed_interval) {}

ProbedProcess* ProbedHeaps::target_of(const process::Process& process) {
  const auto key = keys_.find(process.id);
  return key != keys_.end() ? &targets_.at(key->second) : nullptr;
}

ProbedProcess& ProbedHeaps::target_for(const process::Process& process) {
  const auto [found, is_new] = keys_.try_emplace(process.id, last_key_ + 1);
  if (is_new) targets_[++last_key_] = {.key = found->second, .pid = process.pid, .wants_native = !has_library()};
  return targets_.at(found->second);
}

void ProbedHeaps::tell_of(const ProbedProcess& target, std::string_view finding) {
  if (told_.size() < kMostFindings && told_.emplace(finding).second)
    parts_.pipeline.tell_for_good(
        fmt::format("{} (pid {}) {}", target.process ? target.process->name : "The command", target.pid, finding));
}

void ProbedHeaps::take_over(const process::Process& process) {
  if (process.end != 0) return;
  target_for(process).wants_native = true;
  changed_.insert(process.pid);
}

bool ProbedHeaps::watches_from_start(const process::Process& process) {
  const ProbedProcess* target = target_of(process);
  return target != nullptr && target->is_from_start;
}

void ProbedHeaps::target_found(const process::Process& process) { changed_.insert(process.pid); }

// The probes wait in the command's process until its exec maps their file.
void ProbedHeaps::prepare_command(Pid pid) {
  const auto file = [&] {
    const ActAs as_user(invoking_user());
    return std::make_shared<Fd>(open_regular(parts_.settings.heap_program));
  }();
  struct stat status {};
  if (fstat(file->get(), &status) != 0) return;
  const auto allocator = std::make_shared<AllocatorPlan>(plan_allocator(file, event_, true, may_probe_returns_in(pid)));
  const ManagedPlan managed = plan_managed(file, event_);
  if (allocator->probes.is_empty() && managed.probes.is_empty()) return;
  command_ = ++last_key_;
  ProbedProcess& target = targets_[last_key_] = {.key = last_key_, .pid = pid, .is_from_start = true};
  if (add_probes(target, HeapProbes::native, allocator->probes)) {
    target.wants_native = true;
    target.allocators[{}] = {allocator, true};
  }
  target.has_managed_probes = add_probes(target, HeapProbes::managed, managed.probes);
}

void ProbedHeaps::began(const process::Process& process) {
  changed_.insert(process.pid);
  if (command_ && targets_.at(*command_).pid == process.pid) keys_[process.id] = *std::exchange(command_, std::nullopt);
}

// A short command may be over before the first drain, so it is examined as soon as its program is mapped.
void ProbedHeaps::mapped(const process::Process& process, const process::Mapping& mapping) {
  changed_.insert(process.pid);
  if (process::Process* running = parts_.pipeline.processes.find_running(process.pid);
      running != nullptr && mapping.backing->is_program && watches_from_start(process))
    examine(*running);
}

void ProbedHeaps::start(Nanos) {
  keys_.clear();
  targets_.clear();
  is_running_ = true;
  for (const Pid pid : changed_)
    if (has_library() && parts_.target.has_yet_to_exec(pid)) prepare_command(pid);
  examine_changed();
  for (const HeapProbes::Heap heap : {HeapProbes::native, HeapProbes::managed})
    if (Watcher* watcher = probes_.watcher_if_started(heap)) watcher->wait();
}

void ProbedHeaps::examine_changed() {
  for (const Pid pid : std::exchange(changed_, {}))
    if (process::Process* process = parts_.pipeline.processes.find_running(pid);
        process != nullptr && process->known_target && is_running_ && pid != getpid() &&
        !parts_.target.has_yet_to_exec(pid))
      examine(*process);
}

void ProbedHeaps::examine(process::Process& process) {
  ProbedProcess& target = target_for(process);
  if (target.is_over || process.running.empty()) return;
  if (!target.process)
    target.process = parts_.pipeline.processes.thread_at(process.pid, process.running_tid(), now())->process;
  parts_.pipeline.processes.update_origin(process);
  const process::Mapping* program = program_of(process);
  // A fork is no better served by the library than its parent.
  const process::Process* parent = parts_.pipeline.processes.find_running(process.parent);
  if (const ProbedProcess* elder = parent != nullptr ? target_of(*parent) : nullptr;
      elder != nullptr && program != nullptr)
    if (const process::Mapping* same = program_of(*parent); same != nullptr && same->backing == program->backing)
      target.wants_native |= elder->wants_native;
  for (const auto& [start, mapping] : process.memory.current()) {
    const process::Backing& backing = *mapping.backing;
    if (backing.inode == 0) continue;
    const FileKey file{backing.device, backing.inode};
    const bool is_program = backing.is_program || &mapping == program;
    if (target.wants_native && may_be_allocator(backing.path) && target.examined_for_native.insert(file).second)
      examine_native(target, mapping, is_program);
    if (!target.managed && (is_program || base_name(backing.path).starts_with("libjvm")) &&
        !not_managed_.contains(file) && target.examined_for_managed.insert(file).second)
      examine_managed(target, mapping);
  }
  if (!has_library() && process.start == 0 && program != nullptr && target.allocators.empty() && !target.managed)
    tell_of(target,
            "has no allocator that --heap can find: it is a 32-bit program, or a static one without symbols. Its "
            "allocations are missing.");
}

void ProbedHeaps::examine_native(ProbedProcess& target, const process::Mapping& mapping, bool is_program) {
  const FileKey file{mapping.backing->device, mapping.backing->inode};
  if (auto early = is_program ? target.allocators.extract(FileKey{}) : decltype(target.allocators)::node_type{}) {
    target.allocators[file] = early.mapped();
    return;
  }
  const bool may_probe_returns = may_probe_returns_in(target.pid);
  if (allocator_plans_.size() >= kMostFilesRemembered) allocator_plans_.clear();
  std::weak_ptr<const AllocatorPlan>& known = allocator_plans_[{file, may_probe_returns}];
  std::shared_ptr<const AllocatorPlan> plan = known.lock();
  if (!plan)
    known = plan = std::make_shared<AllocatorPlan>(plan_allocator(
        std::make_shared<Fd>(open_mapped_file(*target.process, mapping)), event_, is_program, may_probe_returns));
  const Nanos time = now();
  if (!add_probes(target, HeapProbes::native, plan->probes)) return;
  if (target.allocators.empty()) target.native_since = time;
  target.allocators[file] = {plan, is_program};
}

void ProbedHeaps::examine_managed(ProbedProcess& target, const process::Mapping& mapping) {
  const auto file = std::make_shared<Fd>(open_mapped_file(*target.process, mapping));
  const auto plan = std::make_shared<ManagedPlan>(plan_managed(file, event_));
  const bool is_go = plan->runtime == ManagedPlan::Runtime::go;
  if (plan->runtime == ManagedPlan::Runtime::none) {
    if (not_managed_.size() >= kMostFilesRemembered) not_managed_.clear();
    if (*file) not_managed_.emplace(mapping.backing->device, mapping.backing->inode);
    return;
  }
  ManagedHeap& heap = target.managed.emplace(plan, *target.process, mapping);
  if (plan->probes.is_empty())
    return tell_of(target, is_go ? "was built with a Go from before 1.18, so --heap sees only what C code allocates."
                                 : "runs on a JVM that is older than 10 or has no symbols, so --heap sees only its "
                                   "native allocations.");
  if (plan->go_samples && plan->go_rate == 0)
    tell_of(target, "is stripped, so its runtime.MemProfileRate is taken to be the usual 512 KiB.");
  if (!std::exchange(target.has_managed_probes, true))
    add_probes(target, HeapProbes::managed, is_go && heap.go_rate(now()) == 0 ? plan->go_spans : plan->probes);
}

bool ProbedHeaps::add_probes(const ProbedProcess& target, HeapProbes::Heap heap, const FileProbes& probes) {
  if (probes.is_empty()) return false;
  if (probed_.size() == kMostProbedProcesses && !probed_.contains(target.key)) {
    tell_of(target,
            fmt::format("is not watched, since --heap probes at most {} processes at once. Choose fewer with -p.",
                        kMostProbedProcesses));
    return false;
  }
  probed_.insert(target.key);
  probes_.watcher(heap).add(target.key, target.pid, probes);
  probes_.set_process_count(probed_.size());
  return true;
}

void ProbedHeaps::unwatch(ProbedProcess& target) {
  target.is_over = true;
  has_dead_blocks_ |= !target.allocators.empty();
  if (probed_.erase(target.key) == 0) return;
  for (const HeapProbes::Heap heap : {HeapProbes::native, HeapProbes::managed})
    if (Watcher* watcher = probes_.watcher_if_started(heap)) watcher->remove(target.key);
}

void ProbedHeaps::ended(const process::Process& process) {
  if (ProbedProcess* target = target_of(process)) unwatch(*target);
}

void ProbedHeaps::changed(const process::Thread& thread) {
  if (thread.end != 0 && (thread.process->sampled || keys_.contains(thread.process->id)))
    bpf_map_delete_elem(parts_.sampler.map_fd("heap_threads"), &thread.tid);
}

void ProbedHeaps::process_forgotten(const process::Process& process) {
  if (const auto key = keys_.extract(process.id)) targets_.erase(key.mapped());
}

// The ring had no room for one, and it may have been any block's.
void ProbedHeaps::lose_frees(Nanos until) {
  probes_.note_gap();
  for (auto& [key, target] : targets_)
    if (!target.is_over) recorder_.restart_frees(target, until);
}

void ProbedHeaps::apply(HeapProbes::Heap heap, const Watcher::Change& change) {
  const auto found = targets_.find(change.key);
  if (found == targets_.end() || !found->second.process) return;
  ProbedProcess& target = found->second;
  if (change.error == 0)
    recorder_.add_watch(target, heap, change);
  else if (change.error != ESRCH)
    tell_of(target, fmt::format("cannot be probed: {}. Its allocations are missing.", reason(change.error)));
}

void ProbedHeaps::drained(Nanos, Nanos until) {
  examine_changed();
  if (command_) return;
  for (const HeapProbes::Heap heap : {HeapProbes::native, HeapProbes::managed})
    if (Watcher* watcher = probes_.watcher_if_started(heap))
      for (const Watcher::Change& change : watcher->take_changes(until)) apply(heap, change);
  if (const std::uint64_t lost = probes_.frees_lost(); std::exchange(frees_lost_, lost) != lost) lose_frees(now());
}

// No sample would tell of a process that has joined it.
void ProbedHeaps::follow_cgroup() {
  process::ProcessTable& processes = parts_.pipeline.processes;
  for (const Pid pid : parts_.target.members()) {
    if (processes.find_running(pid) == nullptr) processes.read(pid, now());
    if (process::Process* process = processes.find_running(pid); process != nullptr && !process->known_target)
      parts_.pipeline.expect_samples(*process);
  }
}

// The kernel finds a probe's process by its first thread.
void ProbedHeaps::check_leader(ProbedProcess& target, Nanos time) {
  if (!target.process || target.process->running.contains(target.pid)) return;
  if (target.leaderless_since == 0) target.leaderless_since = time;
  if (time - target.leaderless_since < kLongestExit) return;
  tell_of(target, "runs on without its first thread, and so can no longer be probed.");
  unwatch(target);
}

void ProbedHeaps::adjust(Nanos time) {
  if (!parts_.target.cgroup_fds().empty() && time - cgroup_listed_ >= kCgroupInterval) {
    cgroup_listed_ = time;
    follow_cgroup();
  }
  for (const Key key : std::set(probed_)) check_leader(targets_.at(key), time);
  const kernel::TargetSet* pids = parts_.target.pids();
  if (Watcher* watcher = probes_.watcher_if_started(HeapProbes::native))
    watcher->set_sweeps(probed_.size() == kMostProbedProcesses || (pids != nullptr && !pids->follows_children()));
  probes_.tell_of_cost();
  if (probes_.has_overflowed() && told_.emplace("full").second)
    parts_.pipeline.tell_for_good(
        fmt::format("More than {} sampled blocks, or 16384 threads, were followed at once, and the others are missing. "
                    "Raise --heap-interval.",
                    SKL_MOST_FOLLOWED));
  if (time - blocks_swept_ < kSweepInterval || !std::exchange(has_dead_blocks_, false)) return;
  blocks_swept_ = time;
  probes_.forget_blocks([this](Pid pid) { return parts_.pipeline.processes.find_running(pid) != nullptr; });
}

void ProbedHeaps::begin_segment(Nanos) {
  recorder_.begin_segment();
  for (const auto& [key, target] : targets_) recorder_.repeat_open_watches(target);
}

void ProbedHeaps::stopped() {
  drained(0, now());
  is_running_ = false;
  probes_.tell_of_cost();
  probes_.stop();
}

// Samples that wait for a table still need their targets, so those stay until the next start.
void ProbedHeaps::settle(Nanos) {
  probed_.clear();
  for (auto& [key, target] : targets_) target.open_watches.clear();
}

void ProbedHeaps::note(const skl_sample& sample, const skl_allocation& allocation) {
  if (allocation.role != SKL_PROBE_MMAP && allocation.role != SKL_PROBE_MREMAP) return;
  const auto& thread = parts_.pipeline.sampled_thread(static_cast<Pid>(sample.pid), static_cast<Pid>(sample.tid),
                                                      static_cast<Nanos>(sample.record.time));
  if (ProbedProcess* target = target_of(*thread->process); target != nullptr && target->process)
    target->mappings.map(allocation.address, allocation.bytes, allocation.block,
                         recorder_.teller(*target, sample.record.time));
}

void ProbedHeaps::unmap(const process::Process& process, const skl_heap_release& change) {
  if (ProbedProcess* target = target_of(process); target != nullptr && target->process)
    target->mappings.unmap(change.address, change.bytes, recorder_.teller(*target, change.record.time));
}

void ProbedHeaps::describe(FinishedStack& finished, const skl_allocation& allocation) {
  recorder_.describe(target_of(*finished.thread->process), finished, allocation);
}

}  // namespace skewless::capture
