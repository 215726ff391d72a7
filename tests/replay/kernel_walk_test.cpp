// The kernel's fast path against the plain walk, which step_test.cpp checks against libdw.
#include <fcntl.h>

#include <climits>
#include <random>

#include "capture/sources/bpf/known_stacks.h"
#include "core/process/procfs.h"
#include "core/unwind/luajit.h"
#include "replay/host_kernel/host_kernel.h"
#include "replay/stepped_process.h"
#include "support/library_workloads.h"

namespace skewless::test::kernel_walk_test {
namespace {

// The tables and mappings of a stopped process, as the collector would publish them.
class PublishedProcess {
 public:
  explicit PublishedProcess(Pid pid) : memory_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)) {
    for (const process::Mapping& mapping : process::read_executable_mappings(pid, 0)) {
      const std::string& path = mapping.backing->path;
      if (unwind::holds_luajit_traces(process::read_memory(pid, mapping.start, unwind::kLuajitHeaderBytes),
                                      mapping.end - mapping.start))
        mappings_.push_back({mapping.start, mapping.end, 0, rule_set_.number_of(unwind::luajit_trace_rule())});
      else if (path.empty())
        mappings_.push_back({mapping.start, mapping.end, 0, unwind::RuleSet::kNoInfo});
      if (path.empty()) continue;
      const auto file = elf::ElfFile::from_memory(
          path == "[vdso]" ? process::read_memory(pid, mapping.start, mapping.end - mapping.start) : slurp(path));
      if (!file) continue;
      const unwind::Table table = unwind::compile(*file, rule_set_);
      mappings_.push_back({mapping.start, mapping.end, mapping.start - mapping.offset + table.first,
                           static_cast<__u32>(words_.size()), table.blocks});
      words_.insert(words_.end(), table.words.begin(), table.words.end());
    }
    published_ = {memory_.get(), mappings_.data(), static_cast<__u32>(mappings_.size()), words_.data(), rules_.data()};
    host_kernel_start(&published_);
  }

 private:
  Fd memory_;
  std::vector<skl_rule> rules_ = std::vector<skl_rule>(SKL_MAX_RULES);
  unwind::RuleSet rule_set_{rules_};
  std::vector<skl_mapping> mappings_;
  std::vector<__u32> words_;
  host_process published_{};
};

struct Counts {
  std::size_t samples = 0;
  std::size_t frames = 0;
  std::size_t shared_frames = 0;
};

// Samples the program wherever `run_on` stops it, until that gives false, and loses one sample in eight.
Counts compare_walks(const std::vector<std::string>& command, const std::function<bool(SteppedProcess&)>& run_on,
                     const std::string& first_function = "") {
  SteppedProcess process(command);
  process.run_to_main();
  if (!first_function.empty()) REQUIRE(process.run_to(process.address_of(first_function)));
  const PublishedProcess published(process.pid());
  capture::KnownStacks collector;
  std::mt19937 random(7);
  Counts counts;
  while (run_on(process)) {
    const bool is_lost = random() % 8 == 0;
    const skl_sample& sample = *host_kernel_sample(&process.registers(), is_lost);
    if (is_lost) continue;
    const auto frames = collector.complete(sample, {reinterpret_cast<const Address*>(&sample + 1), sample.user_frames});
    const Walked plain = process.walk();
    // Where the kernel finds no code, it leaves the verdict to the collector.
    const bool ends_alike =
        sample.end == plain.end || (sample.end == SKL_WALK_NEEDS_TABLE && plain.end == SKL_END_BAD_RETURN_ADDRESS);
    if (!ends_alike || !std::ranges::equal(frames, plain.frames))
      FAIL("end ", int{sample.end}, ", ", sample.shared_frames, " shared",
           process.describe({frames.begin(), frames.end()}), "\nnot ", plain.end, process.describe(plain.frames));
    ++counts.samples;
    counts.frames += frames.size();
    counts.shared_frames += sample.shared_frames;
  }
  return counts;
}

auto at_random_within(unsigned longest_gap, unsigned most_samples = UINT_MAX) {
  return [=, random = std::mt19937(longest_gap)](SteppedProcess& process) mutable {
    for (auto steps = random() % longest_gap + 1; steps > 0; --steps)
      if (!process.step()) return false;
    return most_samples-- > 0;
  };
}

TEST_CASE("the kernel's walk gives the plain walk's frames, through odd frames and signal handlers") {
  const Counts counts = compare_walks({workload("hard_stacks"), "0", "prologues", "stubs", "vdso", "odd_frames",
                                       "handler", "nested_handlers", "library", "last_call"},
                                      at_random_within(4));
  CHECK(counts.samples > 2000);
  CHECK(counts.shared_frames > counts.frames / 4);
}

#ifdef __x86_64__
TEST_CASE("the kernel's walk gives the plain walk's frames, through OpenSSL's assembly and LuaJIT's traces") {
  for (const std::vector<std::string>& command : {std::vector<std::string>{assembly_workload(), "0", "aes-128-xts"},
                                                  {assembly_workload(), "0", "sha512"},
                                                  {lua_workload(), lua_script(), "0", "callback"}})
    CHECK(compare_walks(command, at_random_within(4, 600), "work_begins").samples > 500);
}

TEST_CASE("the kernel's walk gives the plain walk's frames, in generated code that has a frame only at times") {
  CHECK(compare_walks({workload("generated_frames")}, at_random_within(1, 100), "work_begins").samples > 50);
}
#endif

TEST_CASE("callers that change under an unchanged stack pointer are never reused") {
  for (const char* program : {"changing_callers", "changing_callers_fp"}) {
    for (const char* way :
         {"twins", "alloca", "longjmp", "exceptions", "fibers", "signals", "deep", "buried_twins", "buried_alloca"}) {
      INFO(std::string(program), " ", std::string(way));
      // Sampled only in the leaf, one visit finds the same frames at the same places as the visit before, but for one.
      const Counts in_leaf = compare_walks(
          {workload(program), way}, [](SteppedProcess& process) { return process.run_to(process.address_of("leaf")); });
      CHECK(in_leaf.samples >= 5);
      CHECK(in_leaf.shared_frames > 0);
      CHECK(compare_walks({workload(program), way}, at_random_within(30, 500)).samples >= 5);
    }
  }
}

}  // namespace
}  // namespace skewless::test::kernel_walk_test
