// A scripted recording made with --off-cpu. Times are in milliseconds.
#pragma once

#include "support/reading.h"

namespace skewless::test {

struct ScriptedWaits : Reading {
  using Names = std::vector<std::string>;
  // Outermost first. The user's frames are in "app".
  struct Frames {
    Names user;
    Names kernel;
    Names runtime;  // between the two, in a JVM
  };
  struct Waker {
    recording::WakerKind kind;  // unknown: the capture ends first
    recording::ThreadId thread;
    Frames frames;
  };
  static inline const Waker kTimer{recording::WakerKind::timer};
  static inline const Waker kNetwork{recording::WakerKind::network};
  static inline const Waker kNobody{};
  static Waker by(recording::ThreadId thread, Frames frames) {
    return {recording::WakerKind::thread, thread, std::move(frames)};
  }

  static recording::Capture capture() {
    recording::Capture capture = ScriptedRecording::usual_capture();
    capture.off_cpu = true;
    return capture;
  }

  ScriptedWaits() : Reading(capture()) {
    script.add(recording::Module{.id = 2, .kind = recording::ModuleKind::kernel, .path = "[kernel]"});
    script.add(recording::Module{.id = 3, .path = "/nowhere/libjvm.so"});
  }

  // A process that exits by itself, with a main thread of the same id. Its pid is 99 more.
  void process(std::uint32_t id, const std::string& name, int start, int end, Pid parent = 0) {
    const auto pid = static_cast<Pid>(99 + id);
    script.add(recording::Process{id, pid, parent, name, at(start), at(end), {name}, 0});
    script.add(recording::Thread{id, id, pid, name, at(start), at(end), parent});
  }

  // Without an end, it outlives the capture.
  void thread(recording::ThreadId id, const std::string& name, int end = 0, recording::ProcessId process = 1) {
    script.add(recording::Thread{id, process, static_cast<Pid>(99 + id), name, 0, end == 0 ? 0 : at(end)});
  }

  void runs(recording::ThreadId thread, int start, int end, const Frames& frames) {
    script.samples(end - start, {.time = at(start), .thread = thread, .stack = stack(frames)});
  }

  void waits(recording::ThreadId thread, int start, int end, const Frames& frames, const Waker& waker,
             int for_a_cpu = 0) {
    const Nanos blocked = (end - start - for_a_cpu) * kMillisecond;
    const recording::StackId waiting = stack(frames);
    script.add(recording::Wait{.thread = thread,
                               .start = at(start),
                               .blocked = blocked,
                               .runnable = for_a_cpu * kMillisecond,
                               .blocked_weight = blocked,
                               .runnable_weight = for_a_cpu * kMillisecond,
                               .unfinished = waker.kind == recording::WakerKind::unknown,
                               .stack = waiting,
                               .waker_kind = waker.kind,
                               .waker = waker.thread,
                               .waker_stack = stack(waker.frames)});
    script.samples(1, {.time = at(start),
                       .thread = thread,
                       .stack = waiting,
                       .state = recording::ThreadState::blocked,
                       .periods = static_cast<std::uint32_t>(end - start)});
  }

 private:
  static Nanos at(int milliseconds) { return ScriptedRecording::at(milliseconds); }
  recording::StackId stack(const Frames& frames) {
    return script.stack(frames.kernel, script.stack(frames.runtime, script.stack(frames.user), 3), 2);
  }
};

}  // namespace skewless::test
