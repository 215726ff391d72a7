#include <doctest/doctest.h>

#include <random>

#include "capture/features/markers/collector.h"
#include "capture/features/markers/raw_marker.h"

namespace skewless::test::marker_parse_test {
namespace {

using namespace std::string_view_literals;

// At 258 ns, a begin with one frame, the name "ab", the category "c" and the text "de".
constexpr auto kRecord = "\2\1\0\0\0\0\0\0\1\1\0\2\1\0\2\0\x10\x20\0\0\0\0\0\0abcde\0\0\0"sv;

TEST_CASE("a marker record is read whole or not at all") {
  markers::RawMarker event;
  std::size_t offset = 0;
  for (std::size_t size = 0; size < kRecord.size(); ++size)
    CHECK(!markers::parse_record(kRecord.substr(0, size), offset, event));
  REQUIRE(markers::parse_record(kRecord, offset, event));
  CHECK(offset == kRecord.size());
  CHECK(event.marker.time == 258);
  CHECK(event.marker.phase == recording::MarkerPhase::begin);
  CHECK(event.marker.name + "|" + event.marker.category + "|" + event.marker.text == "ab|c|de");
  CHECK(event.stack == std::vector<Address>{0x2010});
}

TEST_CASE("a repeat takes the name of an earlier record, and only of an earlier one") {
  // A begin of "ab" at 258 ns, its end 5 ns later, and a repeat that points at itself.
  constexpr auto kChunk = "\2\1\0\0\0\0\0\0\1\0\0\2\0\0\0\0ab\0\0\0\0\0\0\5\0\0\0\0\0\0\x82\5\0\0\0\0\x20\0\x80"sv;
  markers::RawMarker event;
  std::size_t offset = 24;
  REQUIRE(markers::parse_record(kChunk, offset, event));
  CHECK(event.marker.name == "ab");
  CHECK(event.marker.time == 263);
  CHECK(event.marker.phase == recording::MarkerPhase::end);
  CHECK(offset == 32);
  CHECK(!markers::parse_record(kChunk, offset, event));
}

TEST_CASE("a damaged marker record never gives more than its bytes hold") {
  std::mt19937 random(7);
  std::size_t oversized = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string damaged(kRecord);
    damaged[random() % 16] = static_cast<char>(random());
    std::size_t offset = 0;
    markers::RawMarker event;
    if (markers::parse_record(damaged, offset, event))
      oversized += event.stack.size() * 8 + (event.marker.name + event.marker.category + event.marker.text).size() > 16;
  }
  CHECK(oversized == 0);
}

TEST_CASE("lines and names of marker files") {
  markers::RawMarker event;
  REQUIRE(markers::parse_line("100 250 a b\r", event));
  CHECK(event.marker.duration == 150);
  CHECK(event.marker.name == "a b");
  for (const char* line : {"", "100", "100 250", "250 100 a", "-1 5 a", "1.5 2 a", "1 99999999999999999999 a"})
    CHECK(!markers::parse_line(line, event));
  for (const char* path : {"/tmp/marker-12.txt", "/marker-12-13.txt (deleted)"})
    CHECK(markers::Collector::is_marker_mapping(path));
  for (const char* path : {"", "/marker-.txt", "/marker-12", "/marker-12.txt/lib.so"})
    CHECK(!markers::Collector::is_marker_mapping(path));
}

}  // namespace
}  // namespace skewless::test::marker_parse_test
