// Recording a command and asking about the result, as a user would: through folded stacks and `report --json`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/json.h"
#include "support/shell.h"

namespace skewless::test {

// "run" for "run (a.py)". Whether a frame is written with its place depends on what else happened to be sampled.
std::string without_place(const std::string& frame);

struct FoldedStack {
  std::string thread;
  std::vector<std::string> frames;  // root first
  std::uint64_t count = 0;

  bool is_complete() const { return frames.empty() || !frames.front().starts_with("[incomplete"); }
  bool has(const std::string& frame) const;
  bool has_in_order(const std::vector<std::string>& chain) const;  // others may stand between
  bool has_exactly(const std::vector<std::string>& chain) const;   // one directly after another
};

class Stacks {
 public:
  Stacks() = default;
  explicit Stacks(const std::string& folded);

  const std::vector<FoldedStack>& all() const { return stacks_; }
  std::uint64_t count() const;
  Stacks where(const std::function<bool(const FoldedStack&)>& condition) const;
  Stacks through(const std::string& frame) const;
  // Shares of the samples, from 0 to 1. Asking for one of no samples fails the test.
  double share(const std::function<bool(const FoldedStack&)>& condition) const;
  double share_complete() const;
  double share_with(const std::vector<std::string>& chain) const;  // complete, with these frames one after another
  std::string text() const;                                        // the heaviest, for INFO()

 private:
  std::vector<FoldedStack> stacks_;
};

struct Recorded {
  Outcome outcome;
  Stacks stacks;
  Json report;

  std::uint64_t samples(const char* field) const { return report["samples"][field].GetUint64(); }
};

// Opens a recording, and checks that taken = recorded + lost.
Recorded open_recording(const std::string& path);

// What TEST_ENGINE asks for: nothing, "perf" or "perf-as-user".
enum class Engine : std::uint8_t { bpf, perf, perf_as_user };
Engine tested_engine();
// "PREFIX skewless record -o profile.skl ARGUMENTS", on that engine unless the arguments name one. It is never `auto`,
// which would hide a rejected BPF program.
std::string record_line(const std::string& arguments, const std::string& prefix);

// Runs that line in `directory`, which must succeed, and opens the result.
Recorded record(const TempDir& directory, const std::string& arguments, const std::string& prefix = "");
Recorded record(const std::string& arguments);
// For a test that needs the waker of every wait. Some kernels leave out a sched_waking now and then, for perf too, so
// this records again, twice at most, while the recording counts such a wait. The last is judged whatever it counts.
Recorded record_wakers(const TempDir& directory, const std::string& arguments, const std::string& prefix = "");

}  // namespace skewless::test
