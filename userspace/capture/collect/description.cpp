#include "capture/collect/description.h"

#include <sys/utsname.h>

#include <fstream>

#include "abi/registers.h"

namespace skewless::collect {
namespace {

std::string cpu_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();)
    if (line.starts_with("model name") || line.starts_with("CPU part")) return line.substr(line.find(": ") + 2);
  return {};
}

}  // namespace

recording::Capture describe_machine(const Settings& settings) {
  utsname system{};
  uname(&system);
  return {.version = SKEWLESS_VERSION,
          .architecture = SKL_ARM64 ? recording::Architecture::arm64 : recording::Architecture::x86_64,
          .host = system.nodename,
          .kernel = system.release,
          .cpu_model = cpu_model(),
          .frequency = settings.frequency,
          .unwind = settings.unwind,
          .off_cpu = settings.off_cpu,
          .per_task = settings.has_task_clocks(),
          .clock = settings.clock};
}

}  // namespace skewless::collect
