// The input is a perf.data. It is refused, or gives a sound recording whose samples add up.
#include <sys/mman.h>

#include "core/base/files.h"
#include "core/recording/reader.h"
#include "fuzz/targets.h"
#include "read/import/perf_data.h"
#include "support/perf_data.h"

namespace skewless::fuzz::perf_data {
namespace {

using Builder = test::PerfDataBuilder;
using Word = Builder::Word;

Fd file_holding(std::string_view bytes) {
  Fd file(check(memfd_create("input", MFD_CLOEXEC), "create a file in memory"));
  expect(write_all(file.get(), bytes), "the input fits in memory");
  return file;
}

std::size_t parse(std::string_view input) {
  std::string converted;
  try {
    importing::write_recording(file_holding(input).get(), "input", {}, {},
                               [&](std::string_view chunk) { converted += chunk; });
  } catch (const Error&) {
    return 0;
  }
  std::size_t samples = 0;
  std::int64_t unexplained = 0;
  Nanos latest = 0;
  const recording::Overloaded visitor{
      [&](const recording::Sample& sample) {
        expect(std::exchange(latest, sample.time) <= sample.time, "samples are in order");
        ++samples;
        --unexplained;
      },
      [&](const recording::Loss& loss) {
        if (loss.kind == recording::LossKind::ring_full) unexplained -= static_cast<std::int64_t>(loss.count);
      },
      [&](const recording::EventCount& count) { unexplained += static_cast<std::int64_t>(count.taken); },
      [&](const recording::End& end) { unexplained += end.taken; }, [](const auto&) {}};
  const auto visit = [&](const recording::Record& record) { std::visit(visitor, record); };
  expect(recording::read(file_holding(converted).get(), "output", visit).warning.empty(), "the recording is sound");
  expect(unexplained == 0, "every sample is recorded or lost");
  return samples;
}

std::vector<std::string> seeds() {
  constexpr Word kKernel = 0xffffffff81000000;
  Builder perf;
  perf_event_attr copying = Builder::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  copying.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  copying.sample_regs_user = 0x1c0;  // on x86-64: the frame pointer, the stack pointer and the pc
  perf.event(copying);
  perf.event(Builder::attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES));
  perf.feature(2,
               Builder::record(0, PERF_RECORD_MISC_USER, std::string(28, '\1') + std::string("/nothing\0\0\0\0", 12)));
  perf.feature(4, Builder::text("6.1.0"));
  perf.feature(11, packed(2) + Builder::text("perf") + Builder::text("record"));
  perf.feature(12, packed(1, 0, 0) + Builder::text("cpu-clock"));
  perf.map(-1, 0, kKernel, "[kernel.kallsyms]_text", PERF_RECORD_MISC_KERNEL);
  perf.map(-1, 0, kKernel + 0x1000, "/lib/modules/a-b.ko", PERF_RECORD_MISC_KERNEL);
  perf.exec(7, 1000, "program");
  perf.map(7, 1001, 0x1000, "/nothing");
  perf.map(7, 1002, 0x2000, "//anon");
  perf.map(7, 1003, 0x7f0000003000, "[vdso]");
  perf.add_timed(PERF_RECORD_FORK, 0, packed(8, 7, 8, 7, Word{2000}), 7, 2000);
  const std::string copy =
      packed(Word{2}, Word{0x9000}, Word{0x9000}, Word{0x2010}, Word{16}, Word{0x9010}, Word{0x1020}, Word{16});
  perf.sample(1, 8, 5000, 0x2010, 1, copy);
  perf.sample(1, 7, 4000, kKernel + 8, 1, copy);
  perf.sample(2, 7, 4500, 0x1010, 100);
  perf.add_timed(PERF_RECORD_LOST, 0, packed(Word{1}, Word{3}), 7, 6000);
  perf.add_timed(PERF_RECORD_EXIT, 0, packed(8, 7, 8, 7, Word{7000}), 8, 7000);
  std::vector<std::string> files{perf.file(), perf.piped()};
  perf.compress();
  files.push_back(perf.file());
  return files;
}

}  // namespace
}  // namespace skewless::fuzz::perf_data

const skewless::fuzz::Target skewless::fuzz::kPerfData{"perf_data", perf_data::parse, perf_data::seeds};
