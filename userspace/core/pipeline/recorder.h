// Turning addresses, threads and files into the records of a segment, each defined once.
#pragma once

#include <tsl/robin_set.h>

#include <functional>
#include <span>

#include "core/base/path_tree.h"
#include "core/jit/watcher.h"
#include "core/pipeline/destination.h"
#include "core/pipeline/script_recorder.h"
#include "core/pipeline/stack.h"
#include "core/process/host.h"
#include "core/recording/writer.h"

namespace skewless::pipeline {

class Recorder {
 public:
  explicit Recorder(process::Host& host);

  // The source sets it. It gives "name", "name [module]", or nothing.
  std::function<std::string(Address)> name_kernel_address = [](Address) { return std::string(); };

  // Begins a segment there. The one before must have been ended.
  void begin_segment(Destination& destination, Nanos time);
  void end_segment(Nanos time);
  // Whether its dictionaries are large or old enough to start afresh.
  bool wants_segment_ended(Nanos time) const;
  Nanos segment_start() const { return segment_start_; }
  void flush();

  // Fills in the thread and the stack, with the mappings of `mapped_at`.
  void add_sample(recording::Sample sample, const process::Thread& thread, StackView stack, Nanos mapped_at);
  void add_marker(recording::Marker marker, const process::Thread& thread, StackView stack);
  void add_resident_memory(const process::Process& process, Nanos time, std::uint64_t bytes);
  // Does nothing for a count of 0.
  void add_loss(const recording::Loss& loss);
  void add_throttles(std::span<const Nanos> times);
  // These define the process, thread or stack in the present segment, and give the id by which a record refers to it.
  recording::ProcessId refer_to(const process::Process& process);
  recording::ThreadId refer_to(const process::Thread& thread);
  recording::StackId stack(const process::Thread& thread, StackView view, Nanos mapped_at);
  // One from long ago, whose thread may be forgotten. `code` has the mappings that its frames lay in.
  recording::StackId old_stack(const process::Thread& thread, StackView view, Nanos time,
                               const process::AddressSpace& code);
  // A record that refers to no other, or only to those.
  void add(recording::Record record) { writer_.add(std::move(record)); }

  void changed(const process::Process& process);
  // Whether the name has turned up since the process was written.
  bool lacks_container_name(const process::Process& process);
  // These write only if the recording has the thread or process already.
  void changed(const process::Thread& thread);
  void ended(const process::Process& process);
  void forget(const process::Thread& thread) { threads_.erase(thread.id); }
  void forget(const process::Process& process);
  // What follows goes into another recording.
  void forget_all();

  void jitdump_mapped(const process::Process& process, Fd file);
  void poll_jit_files(Nanos now) { jit_.poll(now); }
  void finish_jit_files() { jit_.finish(); }

  // The samples of running threads, of every event and every segment.
  struct Totals {
    std::uint64_t recorded = 0;
    std::uint64_t complete = 0;
    std::uint64_t lost = 0;
  };
  const Totals& totals() const { return totals_; }

 private:
  struct ThreadNotes {
    std::uint32_t segment = 0;  // the last that defined it
    Nanos last_time = 0;
    // Its last user stack, root first. Most of the next one is usually the same.
    std::vector<std::pair<Address, recording::StackId>> last_stack;
  };
  struct ProcessNotes {
    std::uint32_t segment = 0;
    recording::ModuleId jit_module = 0;
    bool jit_watched = false;
    bool has_container_name = false;
    std::uint64_t resident_bytes = 0;  // as last written in this segment
  };

  ThreadNotes& define(const process::Thread& thread);
  ProcessNotes& define(const process::Process& process);
  void write(const process::Thread& thread);
  void write(const process::Process& process);
  recording::ModuleId file_module(const std::shared_ptr<process::MappedFile>& file);
  recording::ModuleId jit_module(const process::Process& process);
  recording::ModuleId fixed_module(recording::ModuleId id, recording::ModuleKind kind, const char* name);
  void end_jit_code(recording::ModuleId module, const process::Process& process);
  void add_jit_code(const recording::JitCode& code);
  // The flag tells whether it is new in this segment.
  std::pair<recording::FrameId, bool> frame(recording::ModuleId module, std::uint64_t offset);
  recording::FrameId user_frame(const process::Process& process, const process::Mapping* mapping, Address pc);
  recording::FrameId kernel_frame(Address pc);
  recording::StackId stack_in(const process::AddressSpace& code, const process::Thread& thread, StackView view,
                              Nanos time);
  recording::StackId push(recording::StackId caller, recording::FrameId frame);

  process::Host& host_;
  Totals totals_;
  Destination* destination_ = nullptr;
  recording::Writer writer_;
  jit::JitWatcher jit_;
  ScriptRecorder scripts_{host_.files, writer_};
  const recording::ModuleId kernel_module_;
  const recording::ModuleId unmapped_module_;
  IdMap<std::uint32_t, ThreadNotes> threads_;
  std::unordered_map<std::uint32_t, ProcessNotes> processes_;

  // Of the present segment.
  std::uint32_t segment_ = 0;
  Nanos segment_start_ = 0;
  HeldFiles held_;
  std::size_t most_held_;
  tsl::robin_set<recording::ModuleId> modules_;
  IdMap<std::pair<std::uint32_t, std::uint64_t>, recording::FrameId> frames_;
  PathTree nodes_;
};

}  // namespace skewless::pipeline
