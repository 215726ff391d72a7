// The second pass over a perf.data: its records, in the order of their times, are a source for the pipeline.
#include "core/base/files.h"
#include "core/base/system.h"
#include "core/jit/formats.h"
#include "core/pipeline/perf_samples.h"
#include "core/recording/encoding.h"
#include "read/import/mapped_files.h"
#include "read/import/survey.h"
#include "read/import/weights.h"

namespace skewless::importing {
namespace {

constexpr std::size_t kMostTasks = 1 << 19;
constexpr std::size_t kMostMappings = 1 << 21;
// A task is still sampled on its way out, after the record of its exit.
constexpr Nanos kLongestExit = 2 * kSecond;
// The last moments of a thread have this tid.
constexpr Pid kExitedTid = -1;

[[noreturn]] void fail_too_many(const char* things) {
  fail("cannot convert the perf.data: it has too many {} at once. Record fewer processes.", things);
}

process::Host::Kind host_of(const PerfHeader& header) {
  using enum process::Host::Kind;
  return header.host.empty() || header.host == this_machine().nodename ? recorded_here : recorded_elsewhere;
}

// It is the pipeline's host too, since in /proc these ids are other tasks' by now.
class Conversion final : process::Host, process::Observer, pipeline::Destination {
 public:
  Conversion(const Survey& survey, const Options& options, const symbols::SymbolizeOptions& symbolize,
             recording::Writer::Sink sink)
      : survey_(survey),
        symbolize_(symbolize),
        sink_(std::move(sink)),
        kind_(host_of(survey.header)),
        kernel_(survey.header, options.kallsyms ? options.kallsyms->get() : -1),
        mapped_files_(survey.header, kernel_, symbolize, files),
        pipeline_(*this, process::OtherProcesses::are_targets),
        samples_(pipeline_, [] { return true; }),
        last_sample_(survey.capture.start) {
    pipeline_.processes.add_observer(*this);
    pipeline_.recorder.name_kernel_address = [this](Address address) {
      has_kernel_frames_ = true;
      return kernel_.name(address);
    };
    recording::Writer header(sink_);
    header.add(survey.capture);
    header.flush();
    pipeline_.recorder.begin_segment(*this, last_sample_ - kMicrosecond);
  }

  void add(const EventRecord& record) {
    now_ = std::max(now_, record.time);
    if (const auto* sample = std::get_if<process::PerfSample>(&record.what)) {
      weights_.add(survey_.header, record, *sample, [&](std::size_t event, std::uint64_t weight) {
        if (survey_.chosen[event]) add_sample(record, *sample, weight);
      });
    } else if (const auto* map = std::get_if<process::PerfMapping>(&record.what)) {
      if (map->in_kernel) return kernel_.add(*map);
      const process::Mapping mapping{map->start, map->end, map->offset, now_, mapped_files_.backing_of(*map)};
      mapping.backing->mapper = record.tid;
      add_task_event({now_, record.pid, record.tid, mapping});
    } else if (const auto* symbol = std::get_if<process::PerfKernelSymbol>(&record.what)) {
      kernel_.add(*symbol);
    } else if (const auto* loss = std::get_if<process::PerfLoss>(&record.what)) {
      add_loss(*loss);
    } else if (auto event = record.task_event()) {
      add_task_event(std::move(*event));
    }
    forget_the_past();
  }

  FilesFoundElsewhere finish() {
    pipeline::Recorder& recorder = pipeline_.recorder;
    recorder.finish_jit_files();
    // perf ends a file with each event's count of lost samples, which the counts of lost records have mostly told
    // already.
    const std::uint64_t lost = std::max(lost_records_, lost_samples_);
    recorder.add_loss(
        {recording::LossKind::ring_full, survey_.capture.start, last_sample_, lost - lost_records_, event_});
    count_event(lost - lost_records_);
    recorder.add_loss({recording::LossKind::throttled, survey_.capture.start, last_sample_, throttlings_});

    for (const std::string& warning : survey_.warnings) warn(warning);
    warn(mapped_files_.missing_files());
    warn(mapped_files_.unchecked_files());
    if (has_kernel_frames_) warn(kernel_.why_unnamed());
    for (const std::string& notice : survey_.notices) recorder.add(recording::Notice{notice});
    if (samples_.deeper_than_copy() > samples_.recorded() / 100)
      recorder.add(recording::Notice{fmt::format(
          "{} stacks are deeper than perf's copy of them. Record with --call-graph dwarf,65528, or with skewless.",
          samples_.deeper_than_copy())});
    recorder.add(recording::End{last_sample_, event_ == 0 ? static_cast<std::int64_t>(samples_.recorded() + lost) : 0});
    recorder.flush();
    return mapped_files_.take_files_found_elsewhere();
  }

 private:
  Kind kind() const override { return kind_; }
  Nanos now() const override { return now_; }
  // Whatever a record mentions must have been running.
  std::optional<process::TaskStatus> task(Pid pid, Pid tid) const override {
    const process::Process* known = pipeline_.processes.find_running(pid);
    return process::TaskStatus{.name = known != nullptr ? known->name : (pid == 0 ? "swapper" : ""),
                               .parent = next_parent_,
                               .exited = tid == kExitedTid && tid != pid};
  }

  std::vector<Pid> threads(Pid pid) const override { return {pid}; }
  std::vector<process::Mapping> mappings(Pid, Nanos) const override { return {}; }
  std::optional<process::Origin> origin(Pid pid, const process::Origin&) const override {
    return process::Origin{.pid_in_namespace = pid};
  }
  // A program cannot be unloaded, so memory that takes the place of its code is a copy, as for huge pages.
  std::vector<process::Mapping> without_copied_code(const process::Process& process,
                                                    const process::Mapping& fresh) const override {
    return process.memory.pieces_that_replace(
        fresh, [&](const process::Mapping& old) { return old.backing->is_program && !fresh.backing->file; });
  }

  void open(const process::Process&, const process::Mapping& mapping) override { mapped_files_.open(mapping); }

  void write(std::string_view chunk) override { sink_(chunk); }
  bool wants_segment_ended(Nanos) const override { return false; }
  void end_segment(Nanos, pipeline::HeldFiles) override {}

  void mapped(const process::Process& process, const process::Mapping& mapping) override {
    const std::size_t count = process.memory.current().size();
    all_mappings_ += count - std::exchange(mappings_[process.id], count);
    if (all_mappings_ > kMostMappings) fail_too_many("mappings");
    if (kind_ != Kind::recorded_here || !jit::is_jitdump(mapping.backing->path)) return;
    if (Fd file = open_regular(mapping.backing->path)) pipeline_.recorder.jitdump_mapped(process, std::move(file));
  }

  void process_forgotten(const process::Process& process) override {
    if (const auto entry = mappings_.extract(process.id)) all_mappings_ -= entry.mapped();
  }

  void add_task_event(process::TaskEvent event) {
    process::ProcessTable& processes = pipeline_.processes;
    event.time = now_;
    const auto* fork = std::get_if<process::Forked>(&event.what);
    if (fork != nullptr && fork->was_running) {
      next_parent_ = fork->parent_pid;
      processes.thread_at(event.pid, event.tid, now_);
      next_parent_ = 0;
      return;
    }
    if (fork != nullptr)
      processes.thread_at(fork->parent_pid, fork->parent_tid, now_);
    else if (!std::holds_alternative<process::Exited>(event.what))
      processes.thread_at(event.pid, event.tid, now_);
    processes.apply(event);
  }

  void add_sample(const EventRecord& record, const process::PerfSample& sample, std::uint64_t weight) {
    pipeline::Recorder& recorder = pipeline_.recorder;
    if (recorder.wants_segment_ended(last_sample_)) {
      count_event(0);
      recorder.end_segment(last_sample_);
      recorder.begin_segment(*this, last_sample_ - kMicrosecond);
    }
    const PerfEvent& event = survey_.header.events[record.event];
    last_sample_ = std::max(last_sample_, now_);
    if (!event.has(PERF_SAMPLE_TIME))
      last_sample_ = std::min(last_sample_ + survey_.capture.period(), Nanos{recording::kLargestSigned});
    // A clock's own samples are all alike. Its count in a group is not.
    const std::uint64_t unit =
        event_ != 0 ? survey_.capture.period_of(event_) : static_cast<std::uint64_t>(survey_.capture.period());
    unweighed_ += event_ == 0 && sample.counters.empty() ? unit : weight;
    const auto periods = static_cast<std::uint32_t>(std::min<std::uint64_t>(unweighed_ / unit, UINT32_MAX));
    unweighed_ %= unit;
    ++in_segment_.taken;
    in_segment_.occurred += weight;
    const bool has_ended = record.tid == kExitedTid && pipeline_.processes.find_running(record.pid) == nullptr;
    samples_.add(pipeline_.processes.thread_at(record.pid, has_ended ? record.pid : record.tid, now_), event.attributes,
                 sample,
                 {.time = last_sample_,
                  .cpu = sample.cpu < recording::kMostCpus ? sample.cpu : 0,
                  .periods = periods,
                  .event = event_});
    // Nothing is lost by waiting here, so no sample waits behind another.
    while (pipeline_.waiting.oldest()) {
      pipeline_.tables.wait_for_builders(kSecond);
      pipeline_.advance(last_sample_);
    }
  }

  // As a segment ends.
  void count_event(std::uint64_t lost) {
    in_segment_.time = last_sample_;
    in_segment_.taken += lost;
    if (event_ != 0) pipeline_.recorder.add(std::exchange(in_segment_, {.event = event_}));
  }

  void add_loss(const process::PerfLoss& loss) {
    using process::PerfLoss;
    (loss.kind == PerfLoss::records   ? lost_records_
     : loss.kind == PerfLoss::samples ? lost_samples_
                                      : throttlings_) += loss.count;
    if (loss.kind != PerfLoss::records) return;
    pipeline_.recorder.add_loss({recording::LossKind::ring_full, last_sample_, last_sample_, loss.count, event_});
    in_segment_.taken += loss.count;
  }

  void forget_the_past() {
    const bool is_crowded = pipeline_.processes.size() > kMostTasks;
    if (now_ - forgotten_ < kSecond && !is_crowded) return;
    forgotten_ = now_;
    pipeline_.processes.forget_before(is_crowded ? INT64_MAX : now_ - kLongestExit);
    if (is_crowded && pipeline_.processes.size() > kMostTasks / 8 * 7) fail_too_many("threads");
    pipeline_.recorder.poll_jit_files(now_);
  }

  void warn(const std::string& text) {
    if (text.empty()) return;
    if (symbolize_.warn) symbolize_.warn("warning: " + text);
    pipeline_.recorder.add(recording::Notice{text});
  }

  const Survey& survey_;
  const symbols::SymbolizeOptions& symbolize_;
  const recording::Writer::Sink sink_;
  const Kind kind_;
  KernelSymbols kernel_;
  MappedFiles mapped_files_;
  pipeline::Pipeline pipeline_;
  pipeline::PerfSamples samples_;
  Weights weights_;
  const std::uint32_t event_ = survey_.capture.first_event();
  std::uint64_t unweighed_ = 0;  // what was left over from whole periods
  recording::EventCount in_segment_{.event = event_};
  bool has_kernel_frames_ = false;

  Nanos now_ = 1;  // it never falls; 0 would mean "before the capture"
  Nanos last_sample_;
  Nanos forgotten_ = 0;
  Pid next_parent_ = 0;                                      // of a process that ran before perf did
  std::unordered_map<std::uint32_t, std::size_t> mappings_;  // by process id, unless it shares its parent's
  std::size_t all_mappings_ = 0;
  std::uint64_t lost_records_ = 0;
  std::uint64_t lost_samples_ = 0;
  std::uint64_t throttlings_ = 0;
};

}  // namespace

FilesFoundElsewhere write_recording(int fd, const std::string& name, const Options& options,
                                    const symbols::SymbolizeOptions& symbolize, const recording::Writer::Sink& sink) {
  const Survey found = survey(fd, name, options.event);
  sink(recording::file_header());
  Conversion conversion(found, options, symbolize, sink);
  TimeOrder order(found.horizons, [&](std::string_view bytes) { conversion.add(decode(found.header, bytes)); });
  // The survey has told of any damage.
  for_each_record(fd, found.header, [&](std::string_view bytes) {
    const EventRecord record = decode(found.header, bytes);
    order.add(found.wants(record) ? std::optional(record.time) : std::nullopt, bytes);
  });
  order.finish();
  return conversion.finish();
}

}  // namespace skewless::importing
