#include "read/import/conversion.h"

#include <sys/utsname.h>

#include "core/base/files.h"
#include "core/jit/watcher.h"
#include "core/recording/encoding.h"

namespace skewless::importing {
namespace {

constexpr std::size_t kMostNodesInSegment = 500'000;

}  // namespace

Conversion::Conversion(const Survey& survey, const Options& options, const symbols::SymbolizeOptions& symbolize,
                       const recording::Writer::Sink& sink)
    : survey_(survey),
      symbolize_(symbolize),
      writer_(sink),
      kernel_(survey.header, options.kallsyms ? options.kallsyms->get() : -1),
      files_(survey.header, kernel_, symbolize),
      tasks_([this](Task& task) {
        if (task.segment != 0 || (task.image->segment != 0 && task.record.id == task.image->first_thread)) write(task);
        if (task.image->segment != 0) writer_.add(task.image->record);
      }),
      kernel_module_(files_.new_id()),
      unmapped_module_(files_.new_id()),
      time_(survey.capture.start) {
  writer_.add(survey.capture);
  begin_segment();
}

void Conversion::add(const PerfRecord& record) {
  std::visit(recording::Overloaded{[&](const PerfSample& sample) { add_sample(record, sample); },
                                   [&](const PerfMapping& mapping) { add_mapping(record, mapping); },
                                   [&](const PerfFork& fork) { tasks_.fork(record, fork); },
                                   [&](const PerfRename& rename) { tasks_.rename(record, rename); },
                                   [&](const PerfExit&) { tasks_.exit(record); },
                                   [&](const PerfKernelSymbol& symbol) { kernel_.add(symbol); },
                                   [&](const PerfLoss& loss) { add_loss(loss); }, [](const auto&) {}},
             record.what);
}

void Conversion::add_mapping(const PerfRecord& record, const PerfMapping& mapping) {
  if (mapping.in_kernel) return kernel_.add(mapping);
  tasks_.map(record, {mapping.start, mapping.end, mapping.offset, record.time, files_.backing_of(mapping)});
}

void Conversion::add_sample(const PerfRecord& record, const PerfSample& sample) {
  if (nodes_.size() >= kMostNodesInSegment) begin_segment();
  Task& task = tasks_.find(record.pid, record.tid);
  if (task.segment != segment_) write(task);
  Image& image = *task.image;
  const PerfEvent& event = survey_.header.events[record.event];
  stack_.read(sample, event, image.memory, files_);

  recording::StackId top = 0;
  const process::Mapping* mapping = nullptr;
  for (std::size_t i = stack_.user.size(); i-- > 0;) {
    const Address pc = stack_.user[i];
    if (mapping == nullptr || !mapping->contains(pc)) mapping = image.memory.find(pc, INT64_MAX);
    top = push(top, user_frame(image, mapping, pc));
  }
  for (std::size_t i = stack_.kernel.size(); i-- > 0;) top = push(top, kernel_frame(stack_.kernel[i]));

  time_ = std::max(time_, record.time);
  if (!event.has(PERF_SAMPLE_TIME))
    time_ = std::min(time_ + survey_.capture.period(), Nanos{recording::kLargestSigned});
  writer_.add(recording::Sample{.time = time_,
                                .thread = task.record.id,
                                .stack = top,
                                .end = stack_.end,
                                .cpu = sample.cpu < recording::kMostCpus ? sample.cpu : 0});
  ++samples_;
  cut_stacks_ += stack_.end == SKL_END_SNAPSHOT_LIMIT ? 1 : 0;
}

void Conversion::add_loss(const PerfLoss& loss) {
  (loss.kind == PerfLoss::records   ? lost_records_
   : loss.kind == PerfLoss::samples ? lost_samples_
                                    : throttlings_) += loss.count;
  if (loss.kind == PerfLoss::records) write_loss(recording::LossKind::ring_full, time_, loss.count);
}

void Conversion::write_loss(recording::LossKind kind, Nanos start, std::uint64_t count) {
  if (count != 0) writer_.add(recording::Loss{kind, start, time_, count});
}

void Conversion::begin_segment() {
  ++segment_;
  modules_.clear();
  frames_.clear();
  nodes_.clear();
  writer_.add(recording::Segment{});
}

void Conversion::write(Task& task) {
  if (Image& image = *task.image; std::exchange(image.segment, segment_) != segment_) {
    const recording::Process& process = image.record;
    writer_.add(process);
    // The Firefox Profiler hangs a process's tracks on its first thread, sampled or not.
    writer_.add(
        recording::Thread{image.first_thread, process.id, process.pid, process.name, process.start, process.end});
  }
  task.segment = segment_;
  writer_.add(task.record);
}

void Conversion::define(const recording::Module& module) {
  if (modules_.insert(module.id).second) writer_.add(module);
}

std::pair<recording::FrameId, bool> Conversion::frame(recording::ModuleId module, std::uint64_t offset) {
  const auto [entry, is_new] =
      frames_.try_emplace({module, offset}, static_cast<recording::FrameId>(frames_.size() + 1));
  if (is_new) writer_.add(recording::Frame{module, offset});
  return {entry->second, is_new};
}

recording::FrameId Conversion::user_frame(Image& image, const process::Mapping* mapping, Address pc) {
  using recording::ModuleKind;
  if (mapping == nullptr) {
    define({unmapped_module_, ModuleKind::unmapped, "[unknown]"});
    return frame(unmapped_module_, pc).first;
  }
  if (const process::MappedFile* file = files_.file_of(*mapping)) {
    if (!modules_.contains(file->id))
      define({file->id, file->is_vdso ? ModuleKind::vdso : ModuleKind::file, file->path, file->build_id, file->size,
              file->modified_unix, file->vdso_image});
    return frame(file->id, mapping->to_file(pc)).first;
  }
  if (image.jit_module == 0) image.jit_module = files_.new_id();
  define({.id = image.jit_module, .kind = ModuleKind::jit, .path = "[jit]", .process = image.record.id});
  const auto [id, is_new] = frame(image.jit_module, pc);
  if (is_new) {
    JitFrames& jit = jit_frames_[image.jit_module];
    jit.pid = image.record.pid;
    jit.jitdump = image.jitdump;
    jit.addresses.insert(pc);
  }
  return id;
}

recording::FrameId Conversion::kernel_frame(Address pc) {
  define({kernel_module_, recording::ModuleKind::kernel, "[kernel]"});
  has_kernel_frames_ = true;
  const auto [id, is_new] = frame(kernel_module_, pc);
  if (const std::string name = is_new ? kernel_.name(pc) : ""; !name.empty())
    writer_.add(recording::Name{kernel_module_, pc, recording::SymbolStatus::named, {{name}}});
  return id;
}

recording::StackId Conversion::push(recording::StackId caller, recording::FrameId frame) {
  const auto [node, is_new] = nodes_.child(caller, frame);
  if (is_new) writer_.add(recording::StackNode{caller, frame});
  return node;
}

// A perf map is known by a pid alone, so one from another machine or an earlier boot would be another program's.
void Conversion::name_jit_frames() {
  constexpr Nanos kSinceBoot = 1;
  utsname system{};
  uname(&system);
  if (!survey_.header.host.empty() && survey_.header.host != system.nodename) return;
  for (const auto& [module, jit] : jit_frames_) {
    jit::JitWatcher watcher([this](const recording::JitCode& code) {
      define({.id = code.module, .kind = recording::ModuleKind::jit, .path = "[jit]"});
      writer_.add(code);
    });
    watcher.watch(module, {.pid = jit.pid, .pid_in_namespace = jit.pid, .start = kSinceBoot});
    if (Fd jitdump = open_regular(jit.jitdump)) watcher.jitdump_mapped(module, std::move(jitdump));
    for (const Address address : jit.addresses) watcher.sampled(module, address);
    watcher.finish();
  }
}

void Conversion::warn(const std::string& text) {
  if (text.empty()) return;
  if (symbolize_.warn) symbolize_.warn("warning: " + text);
  writer_.add(recording::Notice{text});
}

FilesFoundElsewhere Conversion::finish() {
  name_jit_frames();
  // perf ends a file with each event's count of lost samples, which the counts of lost records have mostly told
  // already.
  const std::uint64_t lost = std::max(lost_records_, lost_samples_);
  write_loss(recording::LossKind::ring_full, survey_.capture.start, lost - lost_records_);
  write_loss(recording::LossKind::throttled, survey_.capture.start, throttlings_);

  for (const std::string& warning : survey_.warnings) warn(warning);
  warn(files_.missing_files());
  if (has_kernel_frames_) warn(kernel_.why_unnamed());
  for (const std::string& notice : survey_.notices) writer_.add(recording::Notice{notice});
  if (cut_stacks_ > samples_ / 100)
    writer_.add(recording::Notice{fmt::format(
        "{} stacks are deeper than perf's copy of them. Record with --call-graph dwarf,65528, or with skewless.",
        cut_stacks_)});
  writer_.add(recording::End{time_, static_cast<std::int64_t>(samples_ + lost)});
  writer_.flush();
  return files_.take_files_found_elsewhere();
}

}  // namespace skewless::importing
