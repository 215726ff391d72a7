// Reaches `leaf` again and again with the same stack pointer and the same nearest callers, but by other ways.
//
//   changing_callers WAY [SECONDS]
//
// With SECONDS, it goes on for that long, and works in `leaf` below `first` three times as much as below `second`.
#include <alloca.h>
#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "spin.h"

namespace {

enum class Exit { by_return, by_longjmp, by_exception };
Exit way_out = Exit::by_return;
unsigned work = 0;
int between = 3;
std::jmp_buf back;
ucontext_t scheduler, fiber;

}  // namespace

extern "C" {

FRAME void leaf(unsigned steps) {
  for (unsigned i = 0; i < steps; ++i) __asm__ volatile("");
  if (way_out == Exit::by_longjmp) std::longjmp(back, 1);
  if (way_out == Exit::by_exception) throw 1;
}

FRAME void middle(int depth, unsigned steps) {
  if (depth == 0)
    leaf(steps);
  else
    middle(depth - 1, steps);
  __asm__ volatile("");
}

FRAME void first() { middle(between, 3 * work); }
FRAME void second() { middle(between, work); }

// The two paddings add up to the same, and what `wide` left in the inner one stays there. So under `narrow` every
// return address of that stack is still in its place, and only a frame pointer tells that it is dead.
FRAME void inner_pad(unsigned bytes) {
  __asm__ volatile("" : : "r"(alloca(bytes)));
  first();
  __asm__ volatile("");
}

FRAME void wide(unsigned bytes) {
  __asm__ volatile("" : : "r"(alloca(bytes * 3)));
  inner_pad(bytes);
  __asm__ volatile("");
}

FRAME void narrow(unsigned bytes) {
  __asm__ volatile("" : : "r"(alloca(bytes)));
  inner_pad(bytes * 3);
  __asm__ volatile("");
}

FRAME void handler(int signal) {
  (signal == SIGUSR1 ? first : second)();
  __asm__ volatile("");
}

FRAME void take_turn(std::string_view way, int turn) {
  void (*volatile const function)() = turn % 2 == 0 ? first : second;
  if (way == "alloca") {
    void (*volatile const padded)(unsigned) = turn % 2 == 0 ? wide : narrow;
    padded(256);
  } else if (way == "signals") {
    std::raise(turn % 2 == 0 ? SIGUSR1 : SIGUSR2);
  } else if (way == "fibers") {
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, function, 0);
    swapcontext(&scheduler, &fiber);
  } else if (setjmp(back) == 0) {
    try {
      function();
    } catch (int) {
    }
  }
}

FRAME void bury(int depth, std::string_view way, int turn) {
  if (depth == 0)
    take_turn(way, turn);
  else
    bury(depth - 1, way, turn);
  __asm__ volatile("");
}
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  std::string_view way = argv[1];
  // The frames that change then lie amid many that do not.
  const bool is_buried = way.starts_with("buried_");
  if (is_buried) way.remove_prefix(way.find('_') + 1), between = 13;
  const double seconds = argc > 2 ? std::atof(argv[2]) : 0;
  if (way == "longjmp") way_out = Exit::by_longjmp;
  if (way == "exceptions") way_out = Exit::by_exception, between = 0;
  if (way == "deep") between = 300;
  std::signal(SIGUSR1, handler);
  std::signal(SIGUSR2, handler);
  for (int turn = 0; turn < 7 || (seconds > 0 && thread_cpu_seconds() < seconds); ++turn) {
    // Turns of one length could keep step with the clock.
    if (seconds > 0 && turn % 2 == 0) work = 30'000 + static_cast<unsigned>(std::rand()) % 100'000;
    is_buried ? bury(12, way, turn) : take_turn(way, turn);
  }
}
