// The second pass over a perf.data: its records, in the order of their times, are a source for the pipeline.
#pragma once

#include "core/pipeline/perf_samples.h"
#include "read/import/mapped_files.h"
#include "read/import/survey.h"
#include "read/import/weights.h"

namespace skewless::importing {

// It is the pipeline's host too, since in /proc these ids are other tasks' by now.
class Conversion final : process::Host, process::Observer, pipeline::Destination {
 public:
  Conversion(const Survey& survey, const Options& options, const symbols::SymbolizeOptions& symbolize,
             recording::Writer::Sink sink);

  void add(const EventRecord& record);
  FilesFoundElsewhere finish();

 private:
  Kind kind() const override { return kind_; }
  Nanos now() const override { return now_; }
  std::optional<process::TaskStatus> task(Pid pid, Pid tid) const override;
  std::vector<Pid> threads(Pid pid) const override { return {pid}; }
  std::vector<process::Mapping> mappings(Pid, Nanos) const override { return {}; }
  std::optional<process::Origin> origin(Pid pid, const process::Origin&) const override {
    return process::Origin{.pid_in_namespace = pid};
  }
  std::vector<process::Mapping> without_copied_code(const process::Process& process,
                                                    const process::Mapping& fresh) const override;
  void open(const process::Process&, const process::Mapping& mapping) override { mapped_files_.open(mapping); }

  void write(std::string_view chunk) override { sink_(chunk); }
  bool wants_segment_ended(Nanos) const override { return false; }
  void end_segment(Nanos, pipeline::HeldFiles) override {}

  void mapped(const process::Process& process, const process::Mapping& mapping) override;
  void process_forgotten(const process::Process& process) override;

  void add_task_event(process::TaskEvent event);
  void add_sample(const EventRecord& record, const process::PerfSample& sample, std::uint64_t weight);
  void count_event(std::uint64_t lost);
  void add_loss(const process::PerfLoss& loss);
  void forget_the_past();
  void warn(const std::string& text);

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

}  // namespace skewless::importing
