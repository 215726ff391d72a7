#include "abi/budget.h"

#include <doctest/doctest.h>

#include <cstdint>

namespace {

constexpr std::uint64_t kBudgetBurst = 1'000'000, kBudgetStep = 50'000, kBudgetPrice = 10'000;

// Offers work at every `interval` for `duration`, and keeps one piece in 2^level.
std::uint64_t kept_by_bucket(std::uint64_t interval, std::uint64_t duration) {
  std::uint64_t paid_until = 0, kept = 0, skipped = 0;
  for (std::uint64_t time = 0; time < duration; time += interval) {
    if (++skipped < std::uint64_t{1} << skl_debt_level(paid_until, time, kBudgetBurst, kBudgetStep)) continue;
    skipped = 0;
    ++kept;
    paid_until = skl_pay(paid_until, time, kBudgetPrice);
  }
  return kept;
}

}  // namespace

TEST_CASE("a budget keeps all work that it can pay for, and a burst of more") {
  CHECK(kept_by_bucket(kBudgetPrice, 1000 * kBudgetPrice) == 1000);
  CHECK(kept_by_bucket(1, kBudgetBurst / kBudgetPrice) == kBudgetBurst / kBudgetPrice);
}

TEST_CASE("under a storm a budget keeps what it pays for, whatever the storm's rate") {
  constexpr std::uint64_t kDuration = 100'000'000;
  for (const std::uint64_t interval : {3000U, 700U, 100U}) {
    const std::uint64_t spent = kept_by_bucket(interval, kDuration) * kBudgetPrice;
    CHECK(spent >= kDuration);
    CHECK(spent <= kDuration + 2 * kBudgetBurst);
  }
}

TEST_CASE("a budget saves nothing up while it is idle") { CHECK(skl_pay(5, 1'000'000, 10) == 1'000'010); }

TEST_CASE("the brake holds from its limit until the end of its window") {
  constexpr std::uint64_t kStart = 1'000'000'000;
  skl_brake brake{};
  CHECK_FALSE(skl_is_braking(&brake, kStart, 5000, 100));
  CHECK_FALSE(skl_is_braking(&brake, kStart + 1, 5100, 100));
  CHECK(skl_is_braking(&brake, kStart + SKL_BRAKE_WINDOW_NS, 5101, 100));
  CHECK_FALSE(skl_is_braking(&brake, kStart + SKL_BRAKE_WINDOW_NS + 1, 5101, 100));
}

TEST_CASE("a divisor is the least that makes a cost affordable, and its weight fits a sample") {
  CHECK(skl_divisor(0, 10) == 1);
  CHECK(skl_divisor(30, 10) == 3);
  CHECK(skl_divisor(31, 10) == 4);
  CHECK(skl_periods(std::uint64_t{7} * skl_divisor(1e30, 1), 7) == skl_divisor(1e30, 1));
  CHECK(skl_periods(UINT64_MAX, 7) == UINT16_MAX);
}
