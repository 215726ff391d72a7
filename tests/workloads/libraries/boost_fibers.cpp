// boost_fibers SECONDS: works on a Boost.Context fiber, and then does little but switch to fibers and back.
#include <boost/context/fiber.hpp>
#include <cstdlib>

#include "spin.h"

using boost::context::fiber;

extern "C" {
FRAME void on_fiber(double seconds) { burn(seconds); }

FRAME void switch_back(fiber& caller) { caller = std::move(caller).resume(); }

FRAME void switch_often(int times) {
  fiber other([times](fiber&& caller) {
    for (int i = 0; i < times; ++i) switch_back(caller);
    return std::move(caller);
  });
  while (other) other = std::move(other).resume();
}
}

int main(int count, char** arguments) {
  const double seconds = count > 1 ? std::strtod(arguments[1], nullptr) : 0;
  if (seconds > 0) {
    fiber([seconds](fiber&& caller) {
      on_fiber(seconds);
      return std::move(caller);
    }).resume();
  }
  do {
    switch_often(seconds > 0 ? 1000 : 2);
  } while (thread_cpu_seconds() < 2 * seconds);
}
