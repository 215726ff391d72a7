#include "capture/collect/engine_choice.h"

#include <algorithm>

#include "capture/kernel/perf_rights.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/scheduler_tick.h"

namespace skewless::collect {
namespace {

using kernel::BpfUnavailable;

// What can be told without loading a program.
std::optional<BpfUnavailable> obstacle_to_bpf(const Settings& settings) {
  try {
    kernel::require_bpf();
  } catch (const BpfUnavailable& obstacle) {
    return obstacle;
  }
  // The BPF engine runs there with frame pointers alone, for those who insist or need it.
  if (kernel::may_hang_reading_user_memory() && !settings.engine && settings.option_that_needs_bpf() == nullptr &&
      settings.unwind == recording::UnwindMode::automatic)
    return BpfUnavailable("this kernel can deadlock when BPF reads a stack", "Upgrade to 6.1.36, 6.3.10 or later.");
  return std::nullopt;
}

void check_fallback(const Settings& settings, const BpfUnavailable& obstacle) {
  if (settings.engine) throw Error(obstacle.what());
  if (const char* option = settings.option_that_needs_bpf())
    fail("{} needs BPF, which cannot be used: {}. {}", option, obstacle.cause, obstacle.remedy);
  kernel::require_perf_events();
}

std::unique_ptr<Engine> fall_back(const Order& order, const BpfUnavailable& obstacle) {
  check_fallback(order.settings, obstacle);
  std::unique_ptr<Engine> engine = make_perf_engine(order);
  Collection& parts = engine->collection();
  parts.notices.insert(
      parts.notices.begin(),
      fmt::format("Sampling without BPF ({}): no script frames{}, and stacks over 64 KiB may be truncated. {}",
                  obstacle.cause, parts.description.user_only ? ", no time in the kernel" : "", obstacle.remedy));
  return engine;
}

std::unique_ptr<Engine> load_bpf(const Order& order) {
  try {
    return make_bpf_engine(order, BpfParts::all);
  } catch (const BpfUnavailable& rejection) {
    std::unique_ptr<Engine> engine = make_bpf_engine(order, BpfParts::essential);
    engine->collection().notices.push_back(
        fmt::format("Sampling without the optional BPF programs ({}): no script frames, and no command lines or exit "
                    "statuses of new processes. {}",
                    rejection.cause, rejection.remedy));
    return engine;
  }
}

}  // namespace

bool expects_bpf(const Settings& settings) {
  return settings.engine != recording::Engine::perf && !obstacle_to_bpf(settings);
}

void check_requirements(const Settings& settings) {
  kernel::require_descriptors();
  kernel::require_own_proc();
  kernel::require_frequency(settings.frequency);
  if (settings.engine == recording::Engine::perf) {
    if (const char* option = settings.option_that_needs_bpf())
      fail_usage("{} needs BPF. Leave it out, or leave out --engine perf.", option);
    kernel::require_perf_events();
  } else if (const auto obstacle = obstacle_to_bpf(settings)) {
    check_fallback(settings, *obstacle);
  }
  if (settings.clock == recording::Clock::tick) kernel::require_tick(settings.frequency);
  const std::vector<int> online = kernel::online_cpus();
  for (const int cpu : settings.cpus)
    if (std::ranges::count(online, cpu) == 0)
      fail("cannot sample CPU {}: it is offline or does not exist. Choose from those that lscpu lists.", cpu);
}

std::unique_ptr<Engine> make_engine(const Order& order) {
  if (order.settings.engine == recording::Engine::perf) return make_perf_engine(order);
  if (const auto obstacle = obstacle_to_bpf(order.settings)) return fall_back(order, *obstacle);
  try {
    return load_bpf(order);
  } catch (const BpfUnavailable& rejection) {
    return fall_back(order, rejection);
  }
}

}  // namespace skewless::collect
