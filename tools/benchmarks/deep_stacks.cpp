// deep_stacks SECONDS: works at the end of a chain of 60 calls whose last 35 are chosen at random, so that nearly every
// sample has a stack of its own.
#include <err.h>

#include <array>
#include <cstdint>
#include <ctime>
#include <random>
#include <string>

namespace {

constexpr int kDepth = 60;
constexpr int kRandomDepth = 35;

using Step = void (*)(int depth, std::uint64_t choices);
extern const std::array<Step, 2> kSteps;

template <int kNumber>
[[gnu::noinline]] void step(int depth, std::uint64_t choices) {
  if (depth > 0) kSteps[depth > kRandomDepth ? 0 : (choices >> depth) & 1](depth - 1, choices);
  for (int done = 0; done < (depth == 0 ? 10'000 + kNumber : 0); ++done) {
    choices *= choices;
    asm volatile("" : "+r"(choices));
  }
}
const std::array<Step, 2> kSteps{step<0>, step<1>};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: deep_stacks SECONDS");
  std::mt19937_64 random(std::random_device{}());
  for (const double end = std::stod(argv[1]) * CLOCKS_PER_SEC; static_cast<double>(std::clock()) < end;)
    for (int round = 0; round < 100; ++round) step<0>(kDepth, random());
}
