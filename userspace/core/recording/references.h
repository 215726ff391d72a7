// Keeps the reader's promise that every id has been defined.
#pragma once

#include <tsl/robin_set.h>

#include <algorithm>

#include "core/base/id_map.h"
#include "core/recording/encoding.h"
#include "core/recording/reader.h"

namespace skewless::recording {

// admit() throws Malformed for a record that uses an id which no earlier one has defined.
class References {
 public:
  explicit References(Parts parts) : parts_(parts) {}
  bool has_capture() const { return has_capture_; }
  StackId stack_count() const { return stacks_; }
  FrameId next_frame() const { return highest_frame_ + 1; }

  template <typename Kind>
  void admit(const Kind& record) {
    require(has_capture_ != std::is_same_v<Kind, Capture>, "the description of the capture is out of place");
    if constexpr (requires { record.thread; }) refer(threads_, record.thread);
    if constexpr (requires { record.module; }) refer(modules_, record.module);
    // Only a module may have no process.
    if constexpr (requires { record.process; } && !std::is_same_v<Kind, Module>) refer(processes_, record.process);
    check(record);
  }

 private:
  static constexpr std::uint32_t kHighestFrequency = kSecond / kMicrosecond;

  using Ids = tsl::robin_set<std::uint64_t, IdHash>;
  static void define(Ids& ids, std::uint32_t id) {
    require(id != 0, "an id is 0");
    ids.insert(id);
  }
  static void refer(const Ids& ids, std::uint32_t id) { require(ids.contains(id), "an id is used but not defined"); }
  // Stacks are not read without the samples, so any id passes then.
  bool has_stack(StackId id) const { return parts_ != Parts::all || id <= stacks_; }

  void check(const Capture& capture) {
    require(capture.frequency > 0 && capture.frequency <= kHighestFrequency, "the frequency is out of range");
    has_capture_ = true;
    events_ = capture.events.size();
  }
  void check(const Segment&) { frames_ = highest_frame_ = stacks_ = 0; }
  void check(const Process& process) { define(processes_, process.id); }
  void check(const Thread& thread) { define(threads_, thread.id); }
  void check(const Module& module) {
    if (module.process != 0) refer(processes_, module.process);
    define(modules_, module.id);
  }
  void check(const Frame&) { ++frames_; }
  void check(const StackNode& node) {
    require(node.frame != 0 && node.frame <= frames_, "a stack has an unknown frame");
    highest_frame_ = std::max(highest_frame_, node.frame);
    ++stacks_;
  }
  void check(const Sample& sample) {
    require(sample.stack <= stacks_ && sample.periods > 0, "a sample has an unknown stack or no length");
    require(sample.event <= events_, "a sample has an unknown event");
  }
  void check(const Name& name) { require(!name.functions.empty(), "a name has no function"); }
  void check(const Marker& marker) {
    if (marker.first_thread != 0) refer(threads_, marker.first_thread);
    require(has_stack(marker.stack), "a marker has an unknown stack");
  }
  void check(const TaskWait& wait) { require(has_stack(wait.stack), "a task's wait has an unknown stack"); }
  void check(const Wait& wait) {
    if (wait.waker != 0) refer(threads_, wait.waker);
    require(has_stack(std::max(wait.stack, wait.waker_stack)), "a wait has an unknown stack");
  }
  void check(const Loss& loss) const { require(loss.event <= events_, "a loss has an unknown event"); }
  void check(const EventCount& count) const {
    require(count.event != 0 && count.event <= events_, "a count has an unknown event");
  }
  void check(const HeapBlock& block) { require(has_stack(block.stack), "a block has an unknown stack"); }
  template <typename Other>
  void check(const Other&) {}

  Parts parts_;
  bool has_capture_ = false;
  std::size_t events_ = 0;
  Ids processes_, threads_, modules_;
  FrameId frames_ = 0;
  FrameId highest_frame_ = 0;
  StackId stacks_ = 0;
};

}  // namespace skewless::recording
