#include <doctest/doctest.h>

#include "read/page/flame_style.h"
#include "read/page/time_slices.h"

namespace skewless::test::flame_parts_test {
namespace {

std::string shorter(const std::string& name, profile::CodeKind kind = profile::CodeKind::native) {
  std::string all;
  for (const std::string& each : page::shorter_names({.name = name, .library = "app", .kind = kind}))
    all += (all.empty() ? "" : " | ") + each;
  return all;
}

TEST_CASE("a narrow frame's name loses parameters, then namespaces") {
  CHECK(shorter("main") == "");
  CHECK(shorter("a::B<c::D<int> >::f(e::F, void (*)(int)) const") == "a::B::f | B::f | f");
  CHECK(shorter("a::(anonymous namespace)::f()") == "a::f | f");
  CHECK(shorter("A::operator<<(int)") == "A::operator<< | operator<<");
  CHECK(shorter("A::operator()(int)") == "A::operator() | operator()");
  CHECK(shorter("A::operator bool()") == "A::operator bool | operator bool");
  CHECK(shorter("<a::T as b::Trait>::run") == "run");
  CHECK(shorter("net/http.(*conn).serve") == "http.(*conn).serve");
  CHECK(shorter("java.util.HashMap.get", profile::CodeKind::script) == "HashMap.get | get");
  CHECK(shorter("app+0x12f0") == "+0x12f0");
  CHECK(shorter("cut<short") == "cut");
  CHECK(shorter("operator") == "");
}

TEST_CASE("slices of time get wider to stay within their budget, and lose no sample") {
  constexpr std::uint32_t kThreads = 50;
  profile::Profile profile;
  profile.account.capture.frequency = 1000;
  profile.end = 100 * kSecond;
  profile.threads.resize(kThreads);
  std::vector<std::uint32_t> rows;
  for (profile::ThreadId thread = 0; thread < kThreads; ++thread) {
    profile.tallies.push_back({.thread = thread, .stack = 1, .waiting = true});
    profile.timeline.add(thread, profile::TimedSample{.time = 0, .stack = 1, .periods = 100'000, .waiting = true});
    rows.push_back(thread);
  }
  CHECK(page::slice_time(profile, rows, 100'000).width == 100 * kMillisecond);

  const page::TimeSlices slices = page::slice_time(profile, rows, 14'000);
  CHECK(slices.width == 400 * kMillisecond);
  CHECK(slices.count == 250);
  REQUIRE(slices.cells.size() == kThreads * 250);
  for (const page::SliceCell& cell : slices.cells) REQUIRE(cell.periods == 400);

  // Fewer slices would be no timeline, so neighbouring cells of a row are joined instead.
  const page::TimeSlices coarse = page::slice_time(profile, rows, 7000);
  CHECK(coarse.count == 250);
  CHECK(coarse.cells.size() <= 7000);
  std::vector<std::uint64_t> sums(kThreads);
  for (const page::SliceCell& cell : coarse.cells) sums.at(cell.row) += cell.periods;
  CHECK(sums == std::vector<std::uint64_t>(kThreads, 100'000));
}

}  // namespace
}  // namespace skewless::test::flame_parts_test
