#include "support/stolen_time.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/base/clock.h"

namespace skewless::test {
namespace {

// For each CPU, since boot: the eighth figure of its line.
std::vector<double> stolen_seconds() {
  std::vector<double> seconds;
  std::ifstream lines("/proc/stat");
  for (std::string line; std::getline(lines, line) && line.starts_with("cpu");) {
    std::istringstream fields(line);
    std::string name;
    double ticks = 0;
    fields >> name;
    for (int field = 0; field < 8; ++field) fields >> ticks;
    if (name != "cpu") seconds.push_back(ticks / static_cast<double>(sysconf(_SC_CLK_TCK)));
  }
  return seconds;
}

}  // namespace

StolenTime::StolenTime() : start_(now()), seconds_at_start_(stolen_seconds()) {
  const std::string_view suite = doctest::getContextOptions()->currentTest->m_test_suite;
  REQUIRE_MESSAGE((suite == "alone" || suite == "full"),
                  "Other tests disturb this one too: put it in the suite 'alone'.");
}

bool StolenTime::spoiled(double tolerable_share) const {
  const std::vector<double> seconds = stolen_seconds();
  double most = 0;
  for (std::size_t cpu = 0; cpu < seconds.size(); ++cpu)
    most = std::max(most, seconds[cpu] - seconds_at_start_.at(cpu));
  const double share = most / to_seconds(now() - start_);
  if (share <= tolerable_share) return false;
  MESSAGE("the hypervisor stole " << 100 * share << "% of a CPU, so the capture is taken again");
  sleep(3);
  return true;
}

}  // namespace skewless::test
