#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>

#include "capture/kernel/interrupt_cost.h"
#include "capture/kernel/requirements.h"
#include "core/base/text.h"
#include "core/process/address_space.h"
#include "core/tables/range_allocator.h"

namespace skewless::test::collector_parts_test {
namespace {

TEST_CASE("an interrupt's cost is found among many short gaps and a few long ones") {
  constexpr Nanos kPeriod = 229 * kMicrosecond;
  std::mt19937 random(1);
  std::vector<kernel::ClockGap> gaps{{300 * kMicrosecond, 90 * kMicrosecond}, {1300 * kMicrosecond, 90 * kMicrosecond}};
  CHECK(kernel::typical_periodic_gap(gaps, kPeriod) == 0);
  for (Nanos step = 0; step < 9; ++step) gaps.push_back({step * kPeriod + step % 3 * kMicrosecond, 20 * kMicrosecond});
  for (int noise = 0; noise < 200; ++noise) gaps.push_back({static_cast<Nanos>(random() % (9 * kPeriod)), 400});
  CHECK(kernel::typical_periodic_gap(gaps, kPeriod) == 20 * kMicrosecond);
}

TEST_CASE("mappings over time match a model that keeps every address at every time") {
  constexpr Address kAddresses = 40;
  using Owner = std::pair<std::uint64_t, FileOffset>;  // inode, 0 if unmapped
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937_64 random(seed);
    process::AddressSpace space, child;
    std::vector<std::array<Owner, kAddresses>> history(1);
    constexpr Nanos kForkTime = 10, kForgotten = 5, kEnd = 25;
    for (Nanos time = 1; time <= kEnd; ++time) {
      const Address start = random() % kAddresses;
      const process::Mapping mapping{
          start, std::min(kAddresses, start + 1 + random() % 15), random() % 1000, time,
          std::make_shared<process::Backing>(process::Backing{"file", 1, static_cast<std::uint64_t>(time)})};
      space.map(mapping);
      history.push_back(history.back());
      for (Address pc = mapping.start; pc < mapping.end; ++pc) history.back()[pc] = {time, mapping.offset + pc - start};
      if (time == kForkTime) child = space.forked();
    }
    space.forget_before(kForgotten);
    const auto owner = [](const process::AddressSpace& of, Address pc, Nanos time) {
      const process::Mapping* found = of.find(pc, time);
      return found != nullptr ? Owner{found->backing->inode, found->to_file(pc)} : Owner{};
    };
    for (Address pc = 0; pc < kAddresses; ++pc) {
      REQUIRE(owner(child, pc, kEnd) == history[kForkTime][pc]);
      REQUIRE(owner(space, pc, kEnd) == history[kEnd][pc]);
      // Nothing runs at an address before it is mapped, so the answer for such a time is free.
      for (Nanos time = kForgotten; time < kEnd; ++time)
        if (const Owner expected = history[static_cast<std::size_t>(time)][pc]; expected.first != 0)
          REQUIRE(owner(space, pc, time) == expected);
    }
  }
}

TEST_CASE("a range that a BPF program may still read is not handed out, and freed ones join up") {
  tables::RangeAllocator allocator(30);
  for (const std::size_t first : {0U, 10U, 20U}) CHECK(allocator.take(10, 0) == first);
  for (const std::size_t first : {0U, 20U, 10U}) allocator.give_back(first, 10, 0);
  CHECK(!allocator.take(1, kMillisecond));
  CHECK(!allocator.take(31, kSecond));
  CHECK(allocator.take(30, kSecond) == 0U);
}

TEST_CASE("kernels that can hang reading user memory are known, also behind Debian's release names") {
  using kernel::may_hang_reading_user_memory;
  for (const char* release : {"5.19.17", "6.0.0", "6.1.35", "6.2.0-39-generic", "6.3.9"})
    CHECK(may_hang_reading_user_memory(release, "#1"));
  for (const char* release : {"5.15.0-91-generic", "5.18.19", "6.1.36", "6.3.10", "6.12.1", "7.0.0"})
    CHECK(!may_hang_reading_user_memory(release, "#1"));
  CHECK(may_hang_reading_user_memory("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
  CHECK(!may_hang_reading_user_memory("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)"));
}

TEST_CASE("CPU lists are read as the kernel writes them and as people type them") {
  CHECK(kernel::parse_cpu_list("0-2,8\n") == std::vector{0, 1, 2, 8});
  CHECK(kernel::parse_cpu_list("3, 1,3") == std::vector{1, 3});
  for (const char* bad : {"", "1,", "-1", "2-1", "0-99999999", "one", "1 2"}) CHECK_THROWS(kernel::parse_cpu_list(bad));
}

TEST_CASE("control characters and broken UTF-8 are made printable, and the rest is left alone") {
  CHECK(printable("na\xc3\xafve \xe2\x82\xac") == "na\xc3\xafve \xe2\x82\xac");
  CHECK(printable("\033[0m\xc2\x9b\xe2\x82") == R"(\x1b[0m\xc2\x9b\xe2\x82)");
}

}  // namespace
}  // namespace skewless::test::collector_parts_test
