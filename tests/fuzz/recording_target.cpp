// Through the reader and the profile loader into every export. The input is a recording, or else chunks before their
// compression, each after a byte for its kind and two for its size: no mutation would get past a checksum.
#include <zstd.h>

#include <cstring>

#include "core/base/files.h"
#include "core/recording/encoding.h"
#include "core/recording/writer.h"
#include "fuzz/targets.h"
#include "read/formats/writers.h"
#include "read/profile/account_text.h"
#include "read/profile/load.h"
#include "read/report/report_json.h"

namespace skewless::fuzz::recorded {
namespace {

using namespace recording;

// A few bytes may rightly describe a wait of years, which is a sample for each period.
constexpr std::size_t kEnoughOutput = 256 * kKiB;
struct EnoughOutput {};

std::string as_recording(std::string_view input) {
  if (input.starts_with(kMagic)) return std::string(input);
  std::string file = file_header();
  for (std::uint16_t size = 0; input.size() > 3; input.remove_prefix(std::min<std::size_t>(input.size(), 3U + size))) {
    std::memcpy(&size, &input[1], sizeof size);
    const std::string_view plain = input.substr(3, size);
    std::string frame(ZSTD_compressBound(plain.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), 1));
    file += packed(ChunkHeader{static_cast<ChunkKind>(input[0] & 3), static_cast<std::uint32_t>(frame.size())}) + frame;
  }
  return file;
}

void export_all(const profile::Profile& profile, bool compensate) {
  std::size_t written = 0;
  const Sink sink = [&](std::string_view bytes) {
    if ((written += bytes.size()) > kEnoughOutput) throw EnoughOutput{};
  };
  profile::describe(profile.account);
  formats::write_folded(profile, sink);
  report::write_report_json(profile, {.tree = true}, sink);
  formats::write_pprof(profile, {.compensate = compensate}, sink);
  formats::write_gecko(profile, {.compensate = compensate}, sink);
}

std::size_t parse(std::string_view input) {
  const Fd file(memfd_create("recording", MFD_CLOEXEC));
  expect(write_all(file.get(), as_recording(input)), "there is memory for the input");
  // The size picks the options, so that no byte has two meanings.
  profile::LoadOptions options;
  options.filters.merge_by_name = input.size() % 3 == 0;
  if (input.size() % 5 == 0) options.filters.from = kMillisecond;
  std::size_t samples = 0;
  try {
    const profile::Profile profile = profile::load(file.get(), "input", options);
    samples = profile.account.samples.recorded;
    export_all(profile, input.size() % 2 == 0);
  } catch (const Error&) {
    // A refusal with a message is a right answer.
  } catch (const EnoughOutput&) {
  }
  return samples;
}

// Has a record of every kind.
void write_example(Writer& writer) {
  constexpr Nanos kStart = kSecond;
  const auto at = [](int milliseconds) { return kStart + milliseconds * kMillisecond; };
  writer.add(Capture{.cpu_count = 2,
                     .frequency = 1000,
                     .off_cpu = true,
                     .start = kStart,
                     .interrupt_cost = 9000,
                     .labels = {{"a", "b"}}});
  for (const int segment : {0, 10}) {
    writer.add(Segment{});
    writer.add(Process{.id = 1, .pid = 7, .name = "p", .end = at(30)});
    writer.add(Thread{.id = 1, .process = 1, .tid = 7, .name = "t"});
    writer.add(Thread{.id = 2, .process = 1, .tid = 8, .name = "t", .start = at(1)});
    writer.add(Module{.id = 1, .kind = ModuleKind::file, .path = "/x", .build_id = "id"});
    writer.add(Module{.id = 2, .kind = ModuleKind::jit, .process = 1});
    writer.add(Module{.id = 3, .kind = ModuleKind::kernel});
    for (const std::uint32_t id : {1U, 2U, 3U}) {
      writer.add(Frame{id, 16});
      writer.add(StackNode{id - 1, id});
    }
    writer.add(Sample{.time = at(segment + 2), .thread = 1, .stack = 3, .walk_cost = 800});
    writer.add(Sample{.time = at(segment + 3), .thread = 1, .stack = 2, .follows_previous = true});
    writer.add(Sample{.time = at(segment + 4), .thread = 2, .stack = 1, .state = ThreadState::blocked, .periods = 3});
  }
  writer.add(JitCode{2, kStart, 8, 32, Language::javascript, {"f", "a.js", 1}, {{4, 2}}});
  for (const auto phase : {MarkerPhase::begin, MarkerPhase::interval, MarkerPhase::end})
    writer.add(Marker{1, phase, at(5 + static_cast<int>(phase)), 100, "m", "c", "x", 1});
  writer.add(ResidentMemory{1, at(5), 4096});
  writer.add(Loss{LossKind::ring_full, at(6), at(7), 1});
  writer.add(Pause{at(8), at(9)});
  writer.add(CollectorCost{at(20), 5000, 10, 10, 4096});
  writer.add(Notice{"n"});
  writer.add(End{at(40), 5});
  writer.add(Name{1, 16, SymbolStatus::named, {{"main", "a.c", 1}, {"inlined", "a.h", 2}}});
  writer.add(Name{3, 16, SymbolStatus::no_symbol, {{"k"}}});
  writer.flush();
}

std::vector<std::string> seeds() {
  std::string whole = file_header();
  std::string uncompressed;
  Writer writer([&](std::string_view chunk) {
    whole += chunk;
    const std::string_view frame = chunk.substr(sizeof(ChunkHeader));
    std::string plain(ZSTD_getFrameContentSize(frame.data(), frame.size()), '\0');
    ZSTD_decompress(plain.data(), plain.size(), frame.data(), frame.size());
    uncompressed += packed(chunk[0], static_cast<std::uint16_t>(plain.size())) + plain;
  });
  write_example(writer);
  return {whole, uncompressed};
}

}  // namespace
}  // namespace skewless::fuzz::recorded

const skewless::fuzz::Target skewless::fuzz::kRecording{"recording", recorded::parse, recorded::seeds};
