#include "support/recorded.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <sstream>

namespace skewless::test {

bool FoldedStack::has(const std::string& frame) const { return std::ranges::count(frames, frame) != 0; }

bool FoldedStack::has_in_order(const std::vector<std::string>& chain) const {
  std::size_t found = 0;
  for (const std::string& frame : frames)
    if (found < chain.size() && frame == chain[found]) ++found;
  return found == chain.size();
}

bool FoldedStack::has_exactly(const std::vector<std::string>& chain) const {
  return std::search(frames.begin(), frames.end(), chain.begin(), chain.end()) != frames.end();
}

std::string without_place(const std::string& frame) {
  const std::size_t open = frame.rfind(" (");
  const bool has_place = open != std::string::npos && frame.ends_with(')') && frame[open + 2] != '.' &&
                         frame.find('(', open + 2) == std::string::npos;
  return has_place ? frame.substr(0, open) : frame;
}

Stacks::Stacks(const std::string& folded) {
  std::istringstream lines(folded);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t space = line.rfind(' ');
    FoldedStack& stack = stacks_.emplace_back();
    stack.count = std::stoull(line.substr(space + 1));
    std::istringstream parts(line.substr(0, space));
    std::getline(parts, stack.thread, ';');
    for (std::string frame; std::getline(parts, frame, ';');) stack.frames.push_back(without_place(frame));
  }
  std::ranges::sort(stacks_, std::greater{}, &FoldedStack::count);
}

std::uint64_t Stacks::count() const {
  std::uint64_t total = 0;
  for (const FoldedStack& stack : stacks_) total += stack.count;
  return total;
}

Stacks Stacks::where(const std::function<bool(const FoldedStack&)>& condition) const {
  Stacks some;
  std::ranges::copy_if(stacks_, std::back_inserter(some.stacks_), condition);
  return some;
}

Stacks Stacks::through(const std::string& frame) const {
  return where([&](const FoldedStack& stack) { return stack.has(frame); });
}

double Stacks::share(const std::function<bool(const FoldedStack&)>& condition) const {
  REQUIRE(count() > 0);
  return static_cast<double>(where(condition).count()) / static_cast<double>(count());
}

double Stacks::share_complete() const { return share(&FoldedStack::is_complete); }

double Stacks::share_with(const std::vector<std::string>& chain) const {
  return share([&](const FoldedStack& stack) { return stack.is_complete() && stack.has_exactly(chain); });
}

std::string Stacks::text() const {
  std::string text;
  for (std::size_t i = 0; i < std::min<std::size_t>(stacks_.size(), 12); ++i) {
    std::string line = stacks_[i].thread;
    for (const std::string& frame : stacks_[i].frames) line += ";" + frame;
    text += fmt::format("\n{} {:.600}", stacks_[i].count, line);
  }
  return text;
}

Recorded open_recording(const std::string& path) {
  const TempDir directory;
  must(fmt::format("skewless export '{}' -o '{}'", path, directory / "stacks.folded"));
  Recorded recorded{.stacks = Stacks(slurp(directory / "stacks.folded")),
                    .report = parse_json(must(fmt::format("skewless report '{}' --json", path)))};
  CHECK(recorded.samples("taken") == recorded.samples("recorded") + recorded.samples("lost"));
  return recorded;
}

Engine tested_engine() {
  const char* name = std::getenv("TEST_ENGINE");
  if (name == nullptr) return Engine::bpf;
  return std::string_view(name) == "perf" ? Engine::perf : Engine::perf_as_user;
}

std::string record_line(const std::string& arguments, const std::string& prefix) {
  const Engine engine = tested_engine();
  const char* option = engine == Engine::bpf ? "--engine bpf" : "--engine perf";
  return fmt::format("{} {} skewless record -o profile.skl {} {}", prefix,
                     engine == Engine::perf_as_user ? as_ordinary_user() : "",
                     arguments.find("--engine ") == std::string::npos ? option : "", arguments);
}

Recorded record(const TempDir& directory, const std::string& arguments, const std::string& prefix) {
  const Outcome outcome = run(record_line(arguments, prefix), directory.path());
  REQUIRE_MESSAGE(outcome.status == 0, arguments << "\n" << outcome.err);
  Recorded recorded = open_recording(directory / "profile.skl");
  recorded.outcome = outcome;
  return recorded;
}

Recorded record(const std::string& arguments) { return record(TempDir(), arguments); }

Recorded record_wakers(const TempDir& directory, const std::string& arguments, const std::string& prefix) {
  for (int retakes_left = 2;; --retakes_left) {
    Recorded recorded = record(directory, "--off-cpu " + arguments, prefix);
    if (retakes_left == 0 || recorded.report["waits"]["without_wakeup"].GetUint64() == 0) return recorded;
  }
}

}  // namespace skewless::test
