#include "core/pipeline/recorder.h"

#include <algorithm>

namespace skewless::pipeline {
namespace {

// The dictionaries then take a few megabytes.
constexpr std::size_t kMostNodesInSegment = 250'000;
// Stacks that occur once would otherwise fill them little by little, for hours.
constexpr Nanos kLongestSegment = 60 * kSecond;

}  // namespace

Recorder::Recorder(process::Host& host)
    : host_(host),
      writer_([this](std::string_view chunk) { destination_->write(chunk); }),
      jit_([this](const recording::JitCode& code) { add_jit_code(code); }),
      kernel_module_(host.files.new_id()),
      unmapped_module_(host.files.new_id()),
      most_held_(static_cast<std::size_t>(sysconf(_SC_OPEN_MAX)) / 16) {}

void Recorder::begin_segment(Destination& destination, Nanos time) {
  destination_ = &destination;
  ++segment_;
  segment_start_ = time;
  writer_.add(recording::Segment{});
}

void Recorder::flush() {
  scripts_.write_counts();
  writer_.flush();
}

void Recorder::end_segment(Nanos time) {
  flush();
  scripts_.end_segment(held_);
  destination_->end_segment(time, std::exchange(held_, {}));
  modules_.clear();
  frames_.clear();
  nodes_.clear();
  jit_.begin_segment();
}

bool Recorder::wants_segment_ended(Nanos time) const {
  return nodes_.size() >= kMostNodesInSegment || held_.size() >= most_held_ || time - segment_start_ >= kLongestSegment;
}

bool Recorder::lacks_container_name(const process::Process& process) {
  return process.cgroup && !host_.cgroups.describe(*process.cgroup).container.empty() &&
         !processes_[process.id].has_container_name;
}

void Recorder::write(const process::Process& process) {
  Cgroup cgroup = process.cgroup ? host_.cgroups.describe(*process.cgroup) : Cgroup{};
  if (const auto notes = processes_.find(process.id); notes != processes_.end())
    notes->second.has_container_name = !cgroup.container.empty();
  writer_.add(recording::Process{process.id, process.pid, process.parent, process.name, process.start, process.end,
                                 process.command, process.exit_status, std::move(cgroup), process.age});
}

void Recorder::write(const process::Thread& thread) {
  writer_.add(recording::Thread{thread.id, thread.process->id, thread.tid, thread.name, thread.start, thread.end,
                                thread.creator});
}

Recorder::ProcessNotes& Recorder::define(const process::Process& process) {
  ProcessNotes& notes = processes_[process.id];
  if (std::exchange(notes.segment, segment_) == segment_) return notes;
  notes.resident_bytes = 0;
  write(process);
  // The Firefox Profiler hangs a process's tracks on its first thread, sampled or not.
  writer_.add(recording::Thread{process.first_thread_id, process.id, process.pid, process.name, process.start,
                                process.end, process.creator});
  return notes;
}

Recorder::ThreadNotes& Recorder::define(const process::Thread& thread) {
  ThreadNotes& notes = threads_[thread.id];
  if (std::exchange(notes.segment, segment_) == segment_) return notes;
  notes.last_stack.clear();
  define(*thread.process);
  write(thread);
  return notes;
}

recording::ProcessId Recorder::refer_to(const process::Process& process) {
  define(process);
  return process.id;
}

recording::ThreadId Recorder::refer_to(const process::Thread& thread) {
  define(thread);
  return thread.id;
}

void Recorder::changed(const process::Thread& thread) {
  const bool first = thread.id == thread.process->first_thread_id;
  if (!threads_.contains(thread.id) && !(first && processes_.contains(thread.process->id))) return;
  define(*thread.process);
  if (first) write(*thread.process);
  write(thread);
}

void Recorder::changed(const process::Process& process) {
  const bool defined = processes_[process.id].segment == segment_;
  defined ? write(process) : void(define(process));
}

void Recorder::ended(const process::Process& process) {
  const auto notes = processes_.find(process.id);
  if (notes == processes_.end()) return;
  write(process);
  end_jit_code(notes->second.jit_module, process);
}

void Recorder::forget(const process::Process& process) {
  const auto notes = processes_.extract(process.id);
  if (notes && notes.mapped().jit_module != 0) jit_.forget(notes.mapped().jit_module);
}

void Recorder::forget_all() {
  threads_.clear();
  std::erase_if(processes_, [](const auto& notes) { return notes.second.jit_module == 0; });
}

recording::ModuleId Recorder::file_module(const std::shared_ptr<process::MappedFile>& file) {
  if (!modules_.insert(file->id).second) return file->id;
  held_.emplace(file->id, file);
  const User user = file->origin.user.value_or(User{});
  writer_.add(recording::Module{file->id, file->is_vdso ? recording::ModuleKind::vdso : recording::ModuleKind::file,
                                file->path, file->build_id, file->size, file->modified_unix, file->vdso_image, 0,
                                user.uid, user.gid, user.groups});
  return file->id;
}

recording::ModuleId Recorder::fixed_module(recording::ModuleId id, recording::ModuleKind kind, const char* name) {
  if (modules_.insert(id).second) writer_.add(recording::Module{id, kind, name});
  return id;
}

void Recorder::jitdump_mapped(const process::Process& process, Fd file) {
  ProcessNotes& notes = processes_[process.id];
  if (notes.jit_module == 0) notes.jit_module = host_.files.new_id();
  jit_.jitdump_mapped(notes.jit_module, std::move(file));
}

recording::ModuleId Recorder::jit_module(const process::Process& process) {
  ProcessNotes& notes = processes_[process.id];
  if (notes.jit_module == 0) notes.jit_module = host_.files.new_id();
  const recording::ModuleId id = notes.jit_module;
  if (modules_.insert(id).second)
    writer_.add(
        recording::Module{.id = id, .kind = recording::ModuleKind::jit, .path = "[jit]", .process = process.id});
  if (std::exchange(notes.jit_watched, true) || host_.kind() == process::Host::Kind::recorded_elsewhere) return id;
  // The times of a perf.data are on a clock of perf's own, and tell nothing of when a file was written.
  constexpr Nanos kSinceBoot = 1;
  const Nanos start = host_.kind() == process::Host::Kind::live ? process.start : kSinceBoot;
  const process::Origin& origin = process.origin;
  jit_.watch(id, {process.pid, origin.pid_in_namespace, origin.root_fd(), origin.user, start});
  if (process.end != 0) end_jit_code(id, process);
  return id;
}

void Recorder::end_jit_code(recording::ModuleId module, const process::Process& process) {
  if (module != 0 && host_.kind() == process::Host::Kind::live)
    jit_.process_ended(module, process.end, process.ended_by_exec);
}

void Recorder::add_jit_code(const recording::JitCode& code) {
  // Names can come segments after their samples: the JVM writes its map as it exits.
  fixed_module(code.module, recording::ModuleKind::jit, "[jit]");
  writer_.add(code);
}

std::pair<recording::FrameId, bool> Recorder::frame(recording::ModuleId module, std::uint64_t offset) {
  const auto [entry, added] =
      frames_.try_emplace({module, offset}, static_cast<recording::FrameId>(frames_.size() + 1));
  if (added) writer_.add(recording::Frame{module, offset});
  return {entry->second, added};
}

recording::FrameId Recorder::user_frame(const process::Process& process, const process::Mapping* mapping, Address pc) {
  if (mapping == nullptr)
    return frame(fixed_module(unmapped_module_, recording::ModuleKind::unmapped, "[unknown]"), pc).first;
  host_.open(process, *mapping);
  if (mapping->backing->file) return frame(file_module(mapping->backing->file), mapping->to_file(pc)).first;
  const recording::ModuleId module = jit_module(process);
  const auto [id, added] = frame(module, pc);
  if (added) jit_.sampled(module, pc);
  return id;
}

recording::FrameId Recorder::kernel_frame(Address pc) {
  const auto [id, added] = frame(fixed_module(kernel_module_, recording::ModuleKind::kernel, "[kernel]"), pc);
  if (!added) return id;
  const std::string name = name_kernel_address(pc);
  if (!name.empty())
    writer_.add(
        recording::Name{kernel_module_, pc, recording::SymbolStatus::named, {{name.substr(0, name.find(" ["))}}});
  return id;
}

recording::StackId Recorder::push(recording::StackId caller, recording::FrameId frame) {
  const auto [node, is_new] = nodes_.child(caller, frame);
  if (is_new) writer_.add(recording::StackNode{caller, frame});
  return node;
}

recording::StackId Recorder::stack(const process::Thread& thread, StackView view, Nanos time) {
  return stack_in(thread.process->memory, thread, view, time);
}

recording::StackId Recorder::old_stack(const process::Thread& thread, StackView view, Nanos time,
                                       const process::AddressSpace& code) {
  // The same addresses may mean other code by now.
  define(thread).last_stack.clear();
  const recording::StackId id = stack_in(code, thread, view, time);
  define(thread).last_stack.clear();
  if (thread.end != 0) forget(thread);
  return id;
}

recording::StackId Recorder::stack_in(const process::AddressSpace& code, const process::Thread& thread, StackView view,
                                      Nanos time) {
  const process::Process& process = *thread.process;
  ThreadNotes& notes = define(thread);
  auto& known = notes.last_stack;
  if (code.last_replacement() > std::min(time, std::exchange(notes.last_time, time))) known.clear();

  if (view.script != nullptr) view.user = scripts_.merge(process, view, time);
  std::size_t same = 0;
  const std::size_t depth = view.user.size();
  while (same < std::min(depth, known.size()) && known[same].first == view.user[depth - 1 - same]) ++same;
  known.resize(same);
  // All the frames first: their searches miss the cache, and unlike those for the nodes do not wait for one another.
  const process::Mapping* mapping = nullptr;
  for (std::size_t i = depth - same; i-- > 0;) {
    const Address pc = view.user[i];
    if (view.script != nullptr && ScriptRecorder::is_script_word(pc)) {
      const recording::Frame in_script = scripts_.frame_of(pc);
      known.emplace_back(pc, frame(in_script.module, in_script.offset).first);
      continue;
    }
    if (mapping == nullptr || !mapping->contains(pc)) mapping = code.find(pc, time);
    known.emplace_back(pc, user_frame(process, mapping, pc));
  }
  recording::StackId top = same == 0 ? 0 : known[same - 1].second;
  for (auto& [pc, id] : std::span(known).subspan(same)) id = top = push(top, id);
  for (std::size_t i = view.kernel.size(); i-- > 0;) top = push(top, kernel_frame(view.kernel[i] - (i == 0 ? 0 : 1)));
  return top;
}

void Recorder::add_sample(recording::Sample sample, const process::Thread& thread, StackView view, Nanos mapped_at) {
  sample.thread = thread.id;
  sample.stack = stack(thread, view, mapped_at);
  // A sample that was under way as the segment began must not fall between two files. Times are stored rounded down.
  sample.time = std::max(sample.time, segment_start_ + kMicrosecond);
  writer_.add(sample);
  if (sample.state != recording::ThreadState::running) return;
  if (view.script != nullptr) scripts_.count(view, sample.time);
  ++totals_.recorded;
  totals_.complete += sample.end == SKL_END_COMPLETE ? 1 : 0;
}

void Recorder::add_loss(const recording::Loss& loss) {
  using enum recording::LossKind;
  if (loss.count != 0) writer_.add(loss);
  if (loss.kind == ring_full || loss.kind == no_walk_state) totals_.lost += loss.count;
}

void Recorder::add_throttles(std::span<const Nanos> times) {
  if (times.empty()) return;
  const auto [first, last] = std::ranges::minmax(times);
  add_loss({recording::LossKind::throttled, first, last, times.size()});
}

void Recorder::add_marker(recording::Marker marker, const process::Thread& thread, StackView view) {
  marker.thread = refer_to(thread);
  if (!view.user.empty()) marker.stack = stack(thread, view, marker.time);
  writer_.add(std::move(marker));
}

void Recorder::add_resident_memory(const process::Process& process, Nanos time, std::uint64_t bytes) {
  if (std::exchange(define(process).resident_bytes, bytes) != bytes)
    writer_.add(recording::ResidentMemory{process.id, time, bytes});
}

}  // namespace skewless::pipeline
