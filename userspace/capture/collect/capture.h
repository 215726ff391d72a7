// A capture: an engine, and the work of turning what it gives into segments.
#pragma once

#include <memory>

#include "capture/collect/destination.h"
#include "capture/collect/settings.h"
#include "capture/collect/target.h"

namespace skewless::markers {
class Collector;
}
namespace skewless::runtimes {
class JitSetup;
}

namespace skewless::collect {

// Throws if the machine cannot sample this way.
void check_requirements(const Settings& settings);
// Whether a capture will use BPF, unless the kernel then rejects the programs.
bool expects_bpf(const Settings& settings);

struct Progress {
  std::uint64_t recorded = 0;
  std::uint64_t complete = 0;
  std::uint64_t lost = 0;
  std::size_t processes = 0;  // that run now
  Nanos last_sample = 0;
};

// One thread calls all of it. The target, `markers` and `jit` (which may be null) must outlive it.
class Capture {
 public:
  // Loads everything and arms nothing.
  Capture(const Settings& settings, Target& target, markers::Collector& markers, runtimes::JitSetup* jit);
  ~Capture();

  const Settings& settings() const;
  // For a recording that begins at `start`.
  recording::Capture describe(Nanos start) const;
  // Where it does less than was asked.
  const std::vector<std::string>& notices() const;
  // Notices that came up since the last call. They are in the recording already.
  std::vector<std::string> take_news();

  // For targets that run already. It may take up to two seconds, and makes their first samples as good as the others.
  void prepare_to_attach();
  void start(Destination& destination);
  // Sleeps until there is work, `fd` is readable or `deadline` comes, and does the work.
  void run_once(int fd, Nanos deadline);
  // Ends the segment without missing a sample, and gives the time at which it ends. Follow it with continue_into().
  Nanos cut();
  void continue_into(Destination& destination);
  // Stops the clocks and records every sample. Until finish(), processes that exit may still leave names for JIT code.
  recording::End stop();
  void finish();

  Progress progress() const;  // since start()

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace skewless::collect
