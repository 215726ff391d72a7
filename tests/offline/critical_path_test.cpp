#include <doctest/doctest.h>

#include "support/critical_path.h"
#include "support/scripted.h"

namespace skewless::test::critical_path_test {
namespace {

// A parent forks a slow job at 10 ms and a quick one at 20, and waits. The quick one's exit wakes it at 500; the slow
// one exits at 505, while it runs. It forks the last job at 510, whose exit wakes it at 900.
TEST_CASE("a child that exits while its parent is busy stays on the critical path") {
  using Scripted = ScriptedRecording;
  recording::Capture capture = Scripted::usual_capture();
  capture.off_cpu = true;
  Scripted scripted(capture);
  scripted.add(recording::Module{.id = 2, .kind = recording::ModuleKind::kernel, .path = "[kernel]"});
  const auto add_process = [&](std::uint32_t id, const std::string& name, int start, int end) {
    const auto pid = static_cast<Pid>(99 + id);
    const Pid parent = id == 1 ? 0 : 100;
    scripted.add(recording::Process{id, pid, parent, name, Scripted::at(start), Scripted::at(end), {name}, 0});
    scripted.add(recording::Thread{id, id, pid, name, Scripted::at(start), Scripted::at(end), parent});
  };
  add_process(1, "parent", 0, 910);
  add_process(2, "slow", 10, 505);
  add_process(3, "quick", 20, 500);
  add_process(4, "last", 510, 900);
  const auto add_wait = [&](int start, int end, recording::ThreadId waker) {
    const Nanos length = (end - start) * kMillisecond;
    scripted.add(recording::Wait{.thread = 1,
                                 .start = Scripted::at(start),
                                 .blocked = length,
                                 .blocked_weight = length,
                                 .stack = scripted.stack({"do_wait"}, scripted.stack({"main"}), 2),
                                 .waker_kind = recording::WakerKind::thread,
                                 .waker = waker,
                                 .waker_stack = scripted.stack({"do_exit"}, 0, 2)});
  };
  add_wait(30, 500, 3);
  add_wait(520, 900, 4);
  scripted.samples(1, {.time = Scripted::at(909), .thread = 1, .stack = scripted.stack({"main"})});
  const TempDir directory;
  scripted.save(directory / "profile.skl");

  Path path = read_path(directory / "profile.skl");
  CHECK(path.seconds["slow"] == doctest::Approx(0.495));
  CHECK(path.seconds["last"] == doctest::Approx(0.390));
  CHECK(path.seconds["parent"] == doctest::Approx(0.025));
  CHECK(path.seconds["quick"] == 0);
}

}  // namespace
}  // namespace skewless::test::critical_path_test
