#include <doctest/doctest.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <random>

#include "core/base/files.h"
#include "core/recording/reader.h"
#include "core/recording/writer.h"
#include "support/shell.h"

namespace skewless::test::recording_test {
namespace {

using recording::Record;

// A record as text, by its fields and not by its encoding.
template <typename T>
std::string text_of(T value) {
  if constexpr (std::is_same_v<T, Record>) {
    return std::visit([](auto& each) { return fmt::format("{}:{}", each.kKind, text_of(each)); }, value);
  } else if constexpr (std::is_same_v<T, recording::Sample>) {
    return text_of(std::tuple(value.time, value.thread, value.stack, value.end, value.unwound_in_kernel,
                              value.follows_previous, value.state, value.cpu, value.periods, value.walk_cost,
                              value.ring_cost, value.event, value.block, value.bytes));
  } else if constexpr (std::is_same_v<T, recording::StackNode>) {
    return text_of(std::tuple(value.caller, value.frame));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_scalar_v<T>) {
    return std::to_string(static_cast<std::int64_t>(value));
  } else if constexpr (requires { value.fields(); }) {
    return text_of(value.fields());
  } else if constexpr (requires { value.begin(); }) {
    std::string text;
    for (auto& element : value) text += "[" + text_of(element) + "]";
    return text;
  } else {
    return std::apply([](auto&... field) { return (std::string() + ... + (text_of(field) + ",")); }, value);
  }
}

// Chunks group records by kind, so only the order within a kind is kept.
using ByKind = std::map<std::size_t, std::vector<std::string>>;

struct Made {
  std::string bytes = recording::file_header();
  ByKind records;
};

Made make_recording(unsigned seed, int steps) {
  namespace r = recording;
  std::mt19937_64 random(seed);
  const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
  const auto time = [&] { return static_cast<Nanos>(random() >> (14 + below(50))) * kMicrosecond; };
  const auto bytes = [&] {
    std::string text(below(12), '\0');
    for (char& c : text) c = static_cast<char>(random());
    return text;
  };
  Made made;
  r::Writer writer([&](std::string_view chunk) { made.bytes += chunk; });
  const auto add = [&](const Record& record) {
    made.records[record.index()].push_back(text_of(record));
    writer.add(record);
  };
  add(r::Capture{.host = bytes(),
                 .frequency = 1 + below(100000),
                 .start = time(),
                 .labels = {{bytes(), bytes()}},
                 .events = {"heap"},
                 .event_periods = {random()},
                 .cpu_clock_place = -1});
  add(r::Process{1, -1, 0, bytes(), time(), time()});
  add(r::Thread{UINT32_MAX, 1, INT32_MAX, bytes(), time(), time()});
  add(r::Module{.id = 7, .kind = r::ModuleKind::vdso, .image = bytes()});
  std::uint32_t frames = 0, stacks = 0;
  for (int step = 0; step < steps; ++step) {
    const std::uint32_t choice = below(40);
    if (choice == 0) {
      add(r::Segment{});
      frames = stacks = 0;
    } else if (choice == 1) {
      writer.flush();
    } else if (choice < 8 || frames == 0) {
      add(r::Frame{7, random()});
      ++frames;
    } else if (choice < 18) {
      add(r::StackNode{below(++stacks), 1 + below(frames)});
    } else if (choice < 20) {
      add(r::Sample{.thread = UINT32_MAX, .event = 1, .block = random(), .bytes = random()});
      add(r::HeapRelease{1, time(), random(), random()});
      add(r::EventCount{1, time(), random(), random()});
    } else if (choice < 34) {
      add(r::Sample{time(), UINT32_MAX, below(stacks + 1), static_cast<r::StackEnd>(below(SKL_END_COUNT)),
                    below(2) == 0, below(2) == 0, static_cast<r::ThreadState>(below(3)), below(300), 1 + below(1000),
                    16 * Nanos{below(9999)}, 16 * Nanos{below(99)}});
    } else if (choice < 37) {
      add(r::Marker{UINT32_MAX, r::MarkerPhase::end, time(), time(), bytes(), bytes(), bytes(), below(stacks + 1)});
    } else {
      add(r::Name{7, random(), r::SymbolStatus::no_symbol, {{bytes(), bytes(), below(99)}, {bytes()}}});
    }
  }
  add(r::End{time(), -1});
  writer.flush();
  return made;
}

struct Read {
  ByKind records;
  recording::ReadResult result;
};

Read read_bytes(const std::string& bytes) {
  const Fd file(memfd_create("recording", 0));
  REQUIRE(write_all(file.get(), bytes));
  Read read;
  read.result = recording::read(file.get(), "test.skl",
                                [&](const Record& record) { read.records[record.index()].push_back(text_of(record)); });
  return read;
}

bool is_prefix(const ByKind& part, const ByKind& whole) {
  return std::ranges::all_of(part, [&](const auto& kind) {
    return std::ranges::mismatch(kind.second, whole.at(kind.first)).in1 == kind.second.end();
  });
}

std::size_t end_of_first_chunk(const std::string& bytes) {
  std::uint32_t size = 0;
  bytes.copy(reinterpret_cast<char*>(&size), sizeof size, 16);
  return 20 + size;
}

TEST_CASE("any recording reads back as it was written") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Made made = make_recording(seed, 300);
    const Read read = read_bytes(made.bytes);
    CHECK_MESSAGE((read.records == made.records && read.result.warning.empty()), "seed " << seed);
  }
}

TEST_CASE("any prefix of a recording opens, from its first chunk on, with what it holds") {
  const Made made = make_recording(1, 100);
  for (std::size_t size = 0; size < made.bytes.size(); ++size) {
    if (size < end_of_first_chunk(made.bytes)) {
      CHECK_THROWS_AS(read_bytes(made.bytes.substr(0, size)), Error);
      continue;
    }
    const Read read = read_bytes(made.bytes.substr(0, size));
    REQUIRE(is_prefix(read.records, made.records));
    REQUIRE(read.result.warning.empty() == (read.result.intact_bytes == size));
  }
}

TEST_CASE("a flipped bit never gives a record that was not written") {
  const Made made = make_recording(2, 100);
  int noticed = 0, tried = 0;
  for (std::size_t at = end_of_first_chunk(made.bytes) + 8; at < made.bytes.size(); at += 3, ++tried) {
    std::string bytes = made.bytes;
    bytes[at] ^= 0x10;
    const Read read = read_bytes(bytes);
    if (read.result.warning.empty()) continue;  // it made a chunk of an unknown kind, or hit a bit without meaning
    ++noticed;
    REQUIRE(is_prefix(read.records, made.records));
  }
  CHECK(noticed > tried * 9 / 10);
}

TEST_CASE("a chunk of an unknown kind is passed over, and an oversized one ends the reading") {
  const Made made = make_recording(3, 50);
  std::string bytes = made.bytes;
  CHECK(read_bytes(bytes.insert(end_of_first_chunk(bytes), std::string("\x63\0\0\0\3\0\0\0new", 11))).records ==
        made.records);
  CHECK(read_bytes(made.bytes + std::string("\1\0\0\0\1\0\0\4", 8)).result.warning.find("64 MiB") != std::string::npos);
}

TEST_CASE("a value of an enum that a later version added costs at most its record") {
  namespace r = recording;
  std::string bytes = r::file_header();
  r::Writer writer([&](std::string_view chunk) { bytes += chunk; });
  writer.add(r::Capture{.frequency = 1, .unwind = static_cast<r::UnwindMode>(99), .events = {"page-faults"}});
  writer.add(r::Loss{.kind = static_cast<r::LossKind>(99)});
  writer.add(r::Process{.id = 1});
  writer.add(r::Thread{.id = 1, .process = 1});
  writer.add(r::Module{.id = 1, .kind = static_cast<r::ModuleKind>(99)});
  writer.add(r::Frame{.module = 1});
  writer.add(r::StackNode{.frame = 1});
  writer.add(r::Sample{.thread = 1, .stack = 1, .end = static_cast<r::StackEnd>(63)});
  writer.add(r::Sample{.thread = 1, .stack = 1, .state = static_cast<r::ThreadState>(3)});
  writer.add(r::Sample{.thread = 1, .stack = 1, .periods = 7, .event = 1});
  writer.add(r::End{});
  writer.flush();

  Read read = read_bytes(bytes);
  CHECK(read.result.intact_bytes == bytes.size());
  CHECK(read.result.warning.find("5 records with values") != std::string::npos);
  CHECK(!read.records.contains(Record(r::Loss{}).index()));
  CHECK(read.records[Record(r::Sample{}).index()] ==
        std::vector{text_of(Record(r::Sample{.thread = 1, .stack = 1, .end = SKL_END_UNKNOWN})),
                    text_of(Record(r::Sample{.thread = 1, .stack = 1, .periods = 7, .event = 1}))});
  CHECK(read.records.contains(Record(r::End{}).index()));
}

TEST_CASE("a newer format and other files are refused by name") {
  std::string bytes = make_recording(4, 0).bytes;
  bytes[8] = 2;
  CHECK_THROWS_WITH(read_bytes(bytes), doctest::Contains("test.skl has format version 2"));
  CHECK_THROWS_WITH(read_bytes("{\"meta\": {}}"), doctest::Contains("not a skewless recording"));
}

}  // namespace
}  // namespace skewless::test::recording_test
