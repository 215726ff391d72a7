// The second pass over a perf.data: its records, in the order of their times, become those of a recording.
#pragma once

#include <set>
#include <unordered_set>

#include "core/base/path_tree.h"
#include "read/import/sample_stack.h"
#include "read/import/survey.h"
#include "read/import/tasks.h"

namespace skewless::importing {

class Conversion {
 public:
  Conversion(const Survey& survey, const Options& options, const symbols::SymbolizeOptions& symbolize,
             const recording::Writer::Sink& sink);

  void add(const PerfRecord& record);
  FilesFoundElsewhere finish();

 private:
  struct JitFrames {
    Pid pid = 0;
    std::string jitdump;
    std::set<Address> addresses;
  };

  void add_sample(const PerfRecord& record, const PerfSample& sample);
  void add_mapping(const PerfRecord& record, const PerfMapping& mapping);
  void add_loss(const PerfLoss& loss);
  void write_loss(recording::LossKind kind, Nanos start, std::uint64_t count);

  void begin_segment();
  void write(Task& task);
  void define(const recording::Module& module);
  std::pair<recording::FrameId, bool> frame(recording::ModuleId module, std::uint64_t offset);
  recording::FrameId user_frame(Image& image, const process::Mapping* mapping, Address pc);
  recording::FrameId kernel_frame(Address pc);
  recording::StackId push(recording::StackId caller, recording::FrameId frame);

  void name_jit_frames();
  void warn(const std::string& text);

  const Survey& survey_;
  const symbols::SymbolizeOptions& symbolize_;
  recording::Writer writer_;
  KernelSymbols kernel_;
  MappedFiles files_;
  Tasks tasks_;
  SampleStack stack_;
  const recording::ModuleId kernel_module_;
  const recording::ModuleId unmapped_module_;
  std::map<recording::ModuleId, JitFrames> jit_frames_;
  bool has_kernel_frames_ = false;

  Nanos time_;  // of the latest sample
  std::uint64_t samples_ = 0;
  std::uint64_t cut_stacks_ = 0;
  std::uint64_t lost_records_ = 0;
  std::uint64_t lost_samples_ = 0;
  std::uint64_t throttlings_ = 0;

  // Of the present segment.
  std::uint32_t segment_ = 0;
  std::unordered_set<recording::ModuleId> modules_;
  IdMap<std::pair<std::uint32_t, std::uint64_t>, recording::FrameId> frames_;
  PathTree nodes_;
};

}  // namespace skewless::importing
