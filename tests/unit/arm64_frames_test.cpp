// What arm64 kernels do to stacks, checked on any machine.
#include <doctest/doctest.h>

#include <numeric>

#include "capture/sources/bpf/kernel_frames.h"
#include "core/unwind/walk.h"

namespace skewless::test::arm64_frames_test {
namespace {

TEST_CASE("a return address loses its signature in an address space of any size") {
  for (const int bits : {36, 39, 42, 47, 48, 52}) {
    const Address code = (Address{1} << bits) - 0x12340;
    const unwind::FindRule find_rule = [&](Address pc) {
      return pc == code - 1 ? std::optional(skl_rule{}) : std::nullopt;
    };
    for (const Address signature : {0UL, 0x5555555555UL, 0xaaaaaaaaaaUL, ~0UL}) {
      skl_frame frame{.pc = code | (signature << bits & ~0UL >> 9)};
      CHECK(unwind::find_rule_of_signed(frame, find_rule).has_value());
      CHECK(frame.pc == code);
      frame.pc += 4;
      CHECK(!unwind::find_rule_of_signed(frame, find_rule).has_value());
    }
  }
}

TEST_CASE("the frames of the tick are cut off however many there are") {
  capture::TracepointTrimmer trimmer([](Address address) { return address == 100 ? "el1h_64_irq" : "other"; },
                                     [](std::string_view name) { return name == "el1h_64_irq"; });
  for (const Address own_frames : {5UL, 15UL, 18UL, 60UL}) {
    std::vector<Address> frames(own_frames + 3);
    std::iota(frames.begin(), frames.end(), 100 - own_frames);
    const std::span<const Address> interrupted = trimmer.above(frames);
    CHECK(std::vector(interrupted.begin(), interrupted.end()) == std::vector<Address>{101, 102});
  }
}

}  // namespace
}  // namespace skewless::test::arm64_frames_test
