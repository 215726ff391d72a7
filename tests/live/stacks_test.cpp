// Places where a stack is hard to walk, sampled for real. The expected chains are read off the workloads' source.
#include <doctest/doctest.h>

#include <algorithm>

#include "support/builds.h"
#include "support/recorded.h"

namespace skewless::test::stacks_test {
namespace {

using Chain = std::vector<std::string>;

bool is_in_kernel(const FoldedStack& stack) { return stack.frames.back().ends_with("_[k]"); }

// A cut stack has lost the frames that would select it, so the check is of all samples.
Stacks all_complete(const Recorded& profile, double least = 0.99) {
  INFO(profile.stacks.where([](const FoldedStack& stack) { return !stack.is_complete(); }).text());
  CHECK(profile.stacks.share_complete() >= least);
  return profile.stacks;
}

void check_chain(const Stacks& all, const Chain& chain) {
  const Stacks stacks = all.through(chain.back());
  INFO(chain.back(), "\n", all.text());
  CHECK(stacks.share_with(chain) == 1);
}

void check_order(const Stacks& stacks, const Chain& chain) {
  INFO(stacks.text());
  CHECK(stacks.share([&](const FoldedStack& stack) { return stack.is_complete() && stack.has_in_order(chain); }) == 1);
}

// The perf engine has a copy of the top of one stack, and no more.
bool has_only_a_copy() { return tested_engine() != Engine::bpf; }

// The callers in `outer` lie on another stack, or far down this one. Without them the stack is labelled.
void check_beyond_copy(const Stacks& all, Chain outer, const Chain& inner) {
  const Stacks stacks = all.through(inner.back());
  INFO(all.text());
  if (has_only_a_copy()) {
    CHECK(stacks.share([&](const FoldedStack& stack) {
      return !stack.is_complete() && stack.has_in_order(inner) && !stack.has(outer.front());
    }) == 1);
    return;
  }
  outer.insert(outer.end(), inner.begin(), inner.end());
  check_order(stacks, outer);
}

Stacks complete_unless_copied(const Recorded& profile) {
  return has_only_a_copy() ? profile.stacks : all_complete(profile);
}

TEST_CASE("prologues, epilogues, PLT stubs and the vDSO skip no caller") {
  const Stacks stacks = all_complete(record("-- hard_stacks 0.3 prologues stubs vdso"));
  check_chain(stacks, {"main", "prologues", "save_registers"});
  check_chain(stacks, {"main", "stubs", "rand_r"});
  check_chain(stacks, {"main", "vdso"});
  CHECK(stacks.through("vdso").count() * 4 > stacks.count());
}

TEST_CASE("a stack passes through the lazy-binding resolver") {
  const Stacks stacks = all_complete(record("-- env LD_BIND_NOT=1 hard_stacks 0.3 resolver"));
  check_chain(stacks, {"main", "resolver"});
  // Enough samples are in what the resolver calls, so that its frame is stepped over and not only out of.
  CHECK(stacks.share([](const FoldedStack& stack) {
    return stack.frames.end() - std::ranges::find(stack.frames, "resolver") > 2 && !is_in_kernel(stack);
  }) > 0.1);
}

TEST_CASE("a stack continues from a signal handler into the interrupted code") {
  check_order(all_complete(record("-- hard_stacks 0.2 handler")).through("spin"),
              {"_start", "main", "handler", "inner_handler", "spin"});
}

TEST_CASE("a stack continues from nested handlers on an alternate stack") {
  check_beyond_copy(complete_unless_copied(record("-- hard_stacks 0.2 nested_handlers")),
                    {"_start", "main", "nested_handlers"}, {"outer_handler", "inner_handler", "spin"});
}

TEST_CASE("a call that is a function's last instruction is named for that function") {
  check_chain(all_complete(record("-- hard_stacks 0.2 last_call")), {"main", "last_call", "never_returns", "spin"});
}

// Until the tables are in, each sample copies the frame of 100 KB. On a loaded machine that takes a while.
const std::string kLargeRing = "--buffer-size 64M ";

void check_odd_frames(const Stacks& stacks) {
  if (has_only_a_copy()) return check_beyond_copy(stacks, {"main"}, {"huge_frame", "spin"});
  check_chain(stacks, {"main", "odd_frames", "realigned", "realigned_with_alloca", "huge_frame", "spin"});
}

TEST_CASE("alloca, realigned stacks and a frame of 100 KB are complete") {
  check_odd_frames(complete_unless_copied(record(kLargeRing + "-- hard_stacks 0.2 odd_frames")));
}

#ifdef __x86_64__
TEST_CASE("a 32-bit process has frame-pointer stacks, and their label") {
  const Stacks stacks = record(std::string(has_only_a_copy() ? "--unwind fp " : "") + "-d 0.3 -- compat32").stacks;
  INFO(stacks.text());
  CHECK(stacks.through("inner").share([](const FoldedStack& stack) {
    return stack.has_exactly({"[incomplete: frame_pointers]", "_start", "outer", "middle", "inner"});
  }) == 1);
}
#else
TEST_CASE("return addresses that are signed give complete stacks") {
  check_odd_frames(complete_unless_copied(record(kLargeRing + "-- signed_stacks 0.2 odd_frames")));
}
#endif

TEST_CASE("recursion 1,000 deep is complete, and 2,000 deep is cut and labelled") {
  Chain chain{"main", "deep"};
  chain.insert(chain.end(), 1000, "recurse");
  chain.emplace_back("spin");
  check_chain(all_complete(record("-- hard_stacks 0.2 deep")), chain);

  const Stacks cut = record("-- hard_stacks 0.2 too_deep").stacks.through("spin");
  CHECK(cut.share([](const FoldedStack& stack) {
    return stack.frames.front() == "[incomplete: depth_limit]" && std::ranges::count(stack.frames, "recurse") > 1000;
  }) == 1);
}

TEST_CASE("a fiber's stack ends cleanly at its base") {
  const Stacks stacks = all_complete(record("-- hard_stacks 0.2 fiber")).through("spin");
  INFO(stacks.text());
  CHECK(stacks.share(
            [](const FoldedStack& stack) { return stack.is_complete() && stack.frames.at(1) == "on_fiber"; }) == 1);
}

#ifdef __x86_64__
TEST_CASE("from the first sample, a stack continues from an alternate stack into the fiber that was interrupted") {
  // The rate is high so that some samples come before the tables.
  check_beyond_copy(complete_unless_copied(record(kLargeRing + "-F 10000 -- hard_stacks 0.1 fiber_handlers")),
                    {"signalled_fiber", "nested_handlers"}, {"outer_handler", "inner_handler", "spin"});
}
#endif

// An ordinary user gets no sample of time in the kernel.
const bool kSeesKernel = tested_engine() != Engine::perf_as_user;

TEST_CASE("in a system call or a page fault, kernel frames stand above the complete user stack" *
          doctest::skip(!kSeesKernel)) {
  const Stacks stacks = all_complete(record("-- hard_stacks 0.3 system_calls page_faults")).where(is_in_kernel);
  check_chain(stacks, {"main", "system_calls", "syscall"});
  check_chain(stacks, {"main", "page_faults", "touch"});
  CHECK(stacks.through("touch").share([](const FoldedStack& stack) { return stack.has("handle_mm_fault_[k]"); }) > 0.1);
}

TEST_CASE("stacks are complete on both sides of clone and vfork") {
  const Stacks stacks = all_complete(record("-- hard_stacks 0.3 thread many_threads vforks"));
  check_chain(stacks, {"on_thread", "spin"});
  if (!kSeesKernel) return;
  check_chain(stacks, {"main", "many_threads"});
  check_chain(stacks, {"main", "vforks", "vfork_once"});
}

void check_build(const TempDir& directory, const std::string& program) {
  INFO(program);
  const Stacks stacks = complete_unless_copied(
      record(directory, kLargeRing + "-- " + program + " 0.06 odd_frames nested_handlers thread library"));
  check_odd_frames(stacks.through("huge_frame"));
  check_beyond_copy(stacks, {"_start", "main", "nested_handlers"}, {"outer_handler", "inner_handler"});
  check_chain(stacks.through("on_thread"), {"on_thread", "spin"});
  check_chain(stacks, {"main", "library"});
}

TEST_CASE("built by any linker, static, with musl or with only .debug_frame, a program has the same stacks") {
  const TempDir directory;
  for (const Build& build : build_every_way(directory, "hard_stacks.c")) check_build(directory, build.path);
}

TEST_CASE("built without section headers, a program has the same stacks") {
  need("lld");
  const TempDir directory;
  must(fmt::format("gcc -O2 -fno-optimize-sibling-calls -D_GNU_SOURCE -rdynamic -fuse-ld=lld '{}' -o bare",
                   source_path("tests/workloads/hard_stacks.c")),
       directory.path());
  // Clears e_shoff, then e_shnum and e_shstrndx.
  spit(directory / "bare", slurp(directory / "bare").replace(40, 8, 8, '\0').replace(60, 4, 4, '\0'));
  check_build(directory, "./bare");
}

TEST_CASE("built by Go, a program has complete stacks through stack switches and cgo, stripped or not") {
  need("golang-go");
  const TempDir directory;
  must(
      fmt::format("cp '{}'/* . && export GOCACHE=$PWD/cache && go mod init stacks && go build -buildvcs=false -o whole "
                  "&& strip -o stripped whole",
                  source_path("tests/workloads/go_stacks")),
      directory.path());
  for (const std::string program : {"./stripped", "./whole"}) {
    INFO(program);
    const Stacks stacks = complete_unless_copied(record(directory, "-- " + program));
    check_chain(has_only_a_copy() ? stacks.through("main.main") : stacks, {"main.callsLeaf", "main.framelessLeaf"});
    check_order(stacks.through("main.callsLeaf").where([](const FoldedStack& stack) { return stack.has("main.main"); }),
                {"runtime.main", "main.main", "main.callsLeaf"});
    if (has_only_a_copy()) {
      check_beyond_copy(stacks, {"main.callsC"}, {"runtime.cgocallback", "main.backInGo"});
      continue;
    }
    // The clock is read in the vDSO, on the system's stack.
    const Stacks clock = stacks.through("time.now");
    INFO(clock.text());
    CHECK(clock.share([](const FoldedStack& stack) { return stack.has("main.main"); }) > 0.95);
    // Before the vDSO's table is in, only the system's stack is copied. The goroutine's is not unreadable.
    CHECK(clock.through("[incomplete: unreadable_stack]").count() == 0);
    // The few that were copied while a table was being built end at the switch, and say so.
    const Stacks uncut =
        stacks.where([](const FoldedStack& stack) { return !stack.has("[incomplete: snapshot_limit]"); });
    // These are the callers that Go's own profiler gives, with C's frames between.
    check_order(uncut.through("main.backInGo"),
                {"runtime.goexit", "main.callsC", "runtime.asmcgocall", "runtime.cgocallback", "main.backInGo"});
    check_order(uncut.through("runtime.copystack").through("runtime.morestack"),
                {"runtime.goexit", "runtime.morestack"});
    CHECK(uncut.through("main.growsStack").share_with({"main.descends", "runtime.morestack", "runtime.newstack"}) >
          0.2);
    // The runtime also allocates while it is on the system's stack already, as when it starts, and then switches
    // nowhere.
    const Stacks allocating = uncut.through("runtime.(*mheap).alloc.func1");
    check_order(allocating, {"runtime.mallocgc", "runtime.(*mheap).alloc.func1"});
    check_order(allocating.through("main.allocates"), {"runtime.mallocgc", "runtime.systemstack"});
    if (program == "./whole") check_chain(uncut, {"runtime.cgocall", "runtime.asmcgocall", "in_c", "spin_in_c"});
  }
}

}  // namespace
}  // namespace skewless::test::stacks_test
