// perf.data files that perf cannot be made to write on every machine.
#include <doctest/doctest.h>

#include <map>

#include "core/base/files.h"
#include "read/import/kernel_symbols.h"
#include "support/perf_data.h"

namespace skewless::test::perf_data_test {
namespace {

using Builder = PerfDataBuilder;

TEST_CASE("perf.data: cycles on two kinds of core are one event, with its losses, in perf's newer compression") {
  Builder perf;
  for (const Builder::Word cores : {4UL, 8UL}) perf.event(Builder::attributes(PERF_TYPE_HARDWARE, cores << 32));
  perf.exec(7, 1000, "program");
  for (Builder::Word i = 0; i < 3000; ++i) perf.sample(1 + i % 2, 7, (i + 1) * kMillisecond, 0x1000, 1000 + i);
  perf.add_timed(PERF_RECORD_LOST, 0, fuzz::packed(1UL, 5UL), 7, 2 * kSecond);
  perf.add_timed(PERF_RECORD_LOST_SAMPLES, 0, fuzz::packed(6UL), 0, 0);
  perf.compress();
  const Outcome outcome = report_of(perf.file());
  const Json report = parse_json(outcome.out);
  CHECK(outcome.err == "");
  CHECK(report["samples"]["recorded"].GetInt() == 3000);
  CHECK(report["samples"]["lost"].GetInt() == 6);
  CHECK(report["samples"]["periods"].GetInt() == 3000 * (1000 + 3999) / 2);
  const std::string text = report_of(perf.file(), "").out;
  CHECK(holds(text, "3000 samples that weigh 7498500 in all"));
  CHECK((!holds(text, "--max-overhead") && !holds(text, "BPF")));
}

TEST_CASE("perf.data: a sample has the mappings of its time, wherever in the file they lie") {
  Builder perf;
  perf.event(Builder::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK));
  for (Builder::Word i = 0; i < 2000; ++i) perf.sample(1, 7, (i + 1) * kMillisecond, 0x1010);
  perf.map(7, 500 * kMillisecond + 1, 0x1000, "/nowhere/second");
  perf.map(7, 1, 0x1000, "/nowhere/first");
  const TempDir folder;
  spit(folder / "perf.data", perf.file());
  const Stacks stacks = open_recording(folder / "perf.data").stacks;
  CHECK(self_count(stacks, "first+0x10") == 500);
  CHECK(self_count(stacks, "second+0x10") == 1500);
}

TEST_CASE("perf.data: a kernel that has moved since keeps its names, and a module only if it has not moved") {
  constexpr Address kRecorded = 0xffffffff81000000, kModules = 0xffffffffc0000000;
  const TempDir folder;
  spit(folder / "kallsyms",
       "ffffffff9a000000 T _text\nffffffff9a000100 t own\nffffffff9a001000 T _etext\n"
       "ffffffffc0000000 t stayed\t[a_b]\nffffffffc0000f00 t moved\t[c]\n");
  const Fd kallsyms = open_regular(folder / "kallsyms");
  const importing::PerfHeader header;
  const auto recorded = [&](Address length) {
    importing::KernelSymbols kernel(header, kallsyms.get());
    kernel.add(process::PerfMapping{true, kRecorded, kRecorded + length, kRecorded, "[kernel.kallsyms]_text"});
    kernel.add(process::PerfMapping{true, kModules, kModules + 0x1000, 0, "/lib/modules/a-b.ko.xz"});
    kernel.add(process::PerfMapping{true, kModules + 0x1000, kModules + 0x2000, 0, "[c]"});
    return fmt::format("{},{},{}", kernel.name(kRecorded + 0x110), kernel.name(kModules + 8),
                       kernel.name(kModules + 0x1008));
  };
  CHECK(recorded(0x1000) == "own,stayed,");
  CHECK(recorded(0x2000) == ",,");
}

TEST_CASE("perf.data: what cannot be read is refused by name") {
  Builder perf;
  perf.event(Builder::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK));
  const std::string empty = perf.piped();
  perf.sample(1, 7, 1000, 0x1000);
  Builder threads = perf, deferred = perf, foreign = perf;
  threads.feature(24, fuzz::packed(1UL));
  deferred.add_timed(22, 0, fuzz::packed(1UL, 0UL), 7, 2000);
  foreign.feature(6, Builder::text("riscv64"));
  for (const auto& [bytes, cause] :
       std::map<std::string, std::string>{{empty, "no samples"},
                                          {threads.file(), "--threads"},
                                          {deferred.file(), "deferred"},
                                          {foreign.file(), "riscv64"},
                                          {perf.file().replace(0, 8, "2ELIFREP"), "big-endian"}}) {
    const Outcome outcome = report_of(bytes);
    CHECK(outcome.status == 125);
    CHECK_MESSAGE(holds(outcome.err, cause), outcome.err);
  }
}

}  // namespace
}  // namespace skewless::test::perf_data_test
