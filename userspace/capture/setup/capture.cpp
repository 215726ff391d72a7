#include "capture/setup/capture.h"

#include <algorithm>

#include "capture/features/events/feature.h"
#include "capture/features/heap/feature.h"
#include "capture/features/markers/feature.h"
#include "capture/features/requests/feature.h"
#include "capture/features/tasks/feature.h"
#include "capture/features/waits/feature.h"
#include "capture/kernel/perf_rights.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/scheduler_tick.h"
#include "capture/sources/perf/perf_engine.h"

namespace skewless::capture {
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

std::unique_ptr<Engine> fall_back(const Settings& settings, Target& target, const BpfUnavailable& obstacle) {
  check_fallback(settings, obstacle);
  std::unique_ptr<Engine> engine = make_perf_engine(settings, target);
  std::vector<std::string>& notices = engine->pipeline().notices;
  notices.insert(
      notices.begin(),
      fmt::format("Sampling without BPF ({}): no script frames{}, and stacks over 64 KiB may be truncated. {}",
                  obstacle.cause, engine->pipeline().description.user_only ? ", no time in the kernel" : "",
                  obstacle.remedy));
  return engine;
}

std::vector<BpfFeature> features_for(const Settings& settings) {
  std::vector<BpfFeature> features;
  if (settings.off_cpu) features.push_back(wait_feature());
  if (settings.off_cpu) features.push_back(task_feature());
  if (settings.requests) features.push_back(request_feature());
  std::vector<EventSpec> events = find_events(settings);
  if (settings.heap_interval != 0) {
    events.push_back(heap_event(settings.heap_library));
    features.push_back(heap_feature(events.size()));
  }
  if (!events.empty()) features.push_back(event_feature(settings, std::move(events)));
  return features;
}

std::unique_ptr<Engine> load_bpf(const Settings& settings, Target& target) {
  const std::vector<BpfFeature> features = features_for(settings);
  try {
    return make_bpf_engine(settings, target, features, BpfPrograms::all);
  } catch (const BpfUnavailable& rejection) {
    std::unique_ptr<Engine> engine = make_bpf_engine(settings, target, features, BpfPrograms::essential);
    engine->pipeline().notices.push_back(
        fmt::format("Sampling without the optional BPF programs ({}): no script frames, and no command lines or exit "
                    "statuses of new processes. {}",
                    rejection.cause, rejection.remedy));
    return engine;
  }
}

std::unique_ptr<Engine> make_engine(const Settings& settings, Target& target) {
  if (settings.engine == recording::Engine::perf) return make_perf_engine(settings, target);
  if (const auto obstacle = obstacle_to_bpf(settings)) return fall_back(settings, target, *obstacle);
  try {
    return load_bpf(settings, target);
  } catch (const BpfUnavailable& rejection) {
    return fall_back(settings, target, rejection);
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

std::unique_ptr<pipeline::Collector> load(const Settings& settings, Target& target, markers::Collector& markers,
                                          runtimes::JitSetup* jit) {
  std::unique_ptr<Engine> engine = make_engine(settings, target);
  markers::add_markers(engine->pipeline(), markers, settings.is_windowed);
  if (jit != nullptr) engine->pipeline().add(*jit);
  return std::make_unique<pipeline::Collector>(std::move(engine));
}

}  // namespace skewless::capture
