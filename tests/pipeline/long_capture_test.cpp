// What a capture must let go of, if it is to run for ever.
#include <doctest/doctest.h>
#include <malloc.h>

#include <filesystem>

#include "pipeline/replay.h"
#include "support/shell.h"

namespace skewless::test::long_capture_test {
namespace {

constexpr Pid kHost = kFirstPid;
constexpr Nanos kMinute = 60 * kSecond;
constexpr int kPluginBuilds = 12;

// Each has 32 functions, with frames of sizes that no other has.
void build_plugins(const TempDir& directory) {
  for (int build = 0; build < kPluginBuilds; ++build) {
    std::string source;
    for (int function = 0; function < 32; ++function)
      source += fmt::format("void work_{}(void (*use)(char*)) {{ char locals[{}]; use(locals); }}\n", function,
                            16 * (1 + 32 * build + function));
    spit(directory / fmt::format("{}.c", build), source);
  }
  must(
      "for c in *.c; do gcc -O1 -fomit-frame-pointer -fno-stack-protector -fPIC -shared -nostdlib -o ${c%c}so $c; done",
      directory.path());
}

std::size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_CASE("a table that found no room in the kernel gets it once another is freed") {
  const TempDir directory;
  build_plugins(directory);
  const Image first(directory / "0.so", kGiB), second(directory / "1.so", 2 * kGiB);
  // The program is never sampled, and each of these tables has a row or more for every function.
  Replay replay({.table_words = 128});
  ScriptedKernel& kernel = replay.kernel;
  for (const auto& [pid, plugin] : {std::pair{kHost, first}, {kHost + 1, second}}) {
    kernel.exec(pid, plugin);
    kernel.snapshot(pid, pid, plugin.address_of("work_0"), 0);
    replay.run(kSecond);
  }
  REQUIRE(kernel.has_table(kHost, first.base));
  REQUIRE(!kernel.has_table(kHost + 1, second.base));
  CHECK(replay.cut()->lost(recording::LossKind::tables_full) == 1);

  kernel.exit(kHost);
  replay.run(5 * kSecond);
  kernel.snapshot(kHost + 1, kHost + 1, second.address_of("work_0"), 0);
  replay.run(kSecond);
  CHECK(kernel.has_table(kHost + 1, second.base));
}

// A server loads a new build of a plugin at a new address every minute, and deletes the last. It compiles code that
// nothing names, and starts a process every ten seconds.
class Server : public Replay {
 public:
  Server() : Replay({.table_words = 2048, .rules = 256}) {
    build_plugins(directory_);
    kernel.exec(kHost, first_program);
  }

  // Gives the number of samples that it took.
  std::size_t run_minute(int minute) {
    const auto slot = static_cast<Address>(minute) * 16 * kMiB;
    const Image plugin(directory_ / fmt::format("live-{}.so", minute), plugin_a.base + slot);
    const Address generated = plugin.base + 2 * kMiB;
    std::filesystem::copy(directory_ / fmt::format("{}.so", minute % kPluginBuilds), plugin.path);
    const Address work = plugin.address_of("work_0");
    kernel.map(kHost, plugin);
    kernel.map_generated_code(kHost, generated, generated + kMiB);
    const Nanos end = kernel.now() + kMinute;
    std::size_t samples = 0;
    for (Address part = 0; part < 6; ++part) {
      const Pid child = kHost + 1 + (minute * 6 + static_cast<Pid>(part)) % 1000;
      kernel.exec(child, second_program);
      kernel.snapshot(child, child, second_start, 0);
      kernel.snapshot(kHost, kHost, work, first_start);
      for (Address code = 0; code < 16; ++code)
        kernel.sample(kHost, kHost, {generated + (part * 16 + code) * 64, first_start});
      samples += 18;
      run(5 * kSecond, 5 * kSecond);
      kernel.exit(child);
      run(4 * kSecond, 2 * kSecond);
    }
    run(end - kernel.now(), kMinute);
    had_table = kernel.has_table(kHost, work) && kernel.has_every_rule(kHost, work);
    kernel.unmap(kHost, plugin.base);
    kernel.unmap(kHost, generated);
    std::filesystem::remove(plugin.path);
    return samples;
  }

  bool had_table = false;

 private:
  TempDir directory_;
};

TEST_CASE_FIXTURE(Server, "a day of --every 1m keeps its memory, its descriptors and its room for tables") {
  constexpr int kMinutes = 24 * 60;
  std::size_t bytes_at_first = 0, descriptors_at_first = 0;
  int minutes_with_a_flaw = 0;
  for (int minute = 0; minute < kMinutes; ++minute) {
    const std::size_t taken = run_minute(minute);
    const std::unique_ptr<Interval> interval = cut();
    const std::vector<SeenSample> seen = interval->samples();
    const bool are_complete = std::ranges::all_of(seen, [](const auto& each) { return each.end == SKL_END_COMPLETE; });
    if (!had_table || !are_complete || seen.size() != taken || interval->taken() != taken ||
        interval->lost(recording::LossKind::tables_full) != 0)
      ++minutes_with_a_flaw;
    if (minute == 119) {
      bytes_at_first = heap_bytes();
      descriptors_at_first = open_descriptors();
    } else if (minute == kMinutes - 1) {
      // A day has 1,440 plugins, 8,640 processes and 138,240 addresses of generated code.
      CHECK(heap_bytes() < bytes_at_first + 256 * kKiB);
      CHECK(open_descriptors() <= descriptors_at_first + 1);
    }
  }
  CHECK(minutes_with_a_flaw == 0);
}

}  // namespace
}  // namespace skewless::test::long_capture_test
