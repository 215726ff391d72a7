#include "capture/sources/engine.h"

#include <fmt/ranges.h>
#include <poll.h>
#include <sys/epoll.h>

#include <fstream>

#include "abi/registers.h"
#include "core/base/high_priority.h"
#include "core/base/system.h"
#include "core/process/procfs.h"

namespace skewless::capture {
namespace {

// With more runnable threads for each CPU, even the highest ordinary priority waits for tens of milliseconds.
constexpr double kCrowd = 50;

std::string cpu_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();)
    if (line.starts_with("model name") || line.starts_with("CPU part")) return line.substr(line.find(": ") + 2);
  return {};
}

recording::Capture describe(const Settings& settings, const Target& target) {
  const utsname system = this_machine();
  return {.version = SKEWLESS_VERSION,
          .architecture = SKL_ARM64 ? recording::Architecture::arm64 : recording::Architecture::x86_64,
          .host = system.nodename,
          .kernel = system.release,
          .cpu_model = cpu_model(),
          .cpu_count = static_cast<std::uint32_t>(settings.sampled_cpus().size()),
          .target = target.description(),
          .frequency = settings.frequency,
          .unwind = settings.unwind,
          .off_cpu = settings.off_cpu,
          .per_task = settings.has_task_clocks(),
          .clock = settings.clock};
}

}  // namespace

Engine::Engine(Settings settings, Target& target, bool of_threads)
    : settings_(std::move(settings)),
      target_(target),
      tasks_(of_threads),
      watched_(check(epoll_create1(EPOLL_CLOEXEC), "create an epoll")) {}

void Engine::join_pipeline() {
  pipeline().add(*this);
  pipeline().description = describe(settings_, target_);
  pipeline().processes.set_reads_commands(settings_.command_lines);
  watch(pipeline().tables.ready_fd());
  for (const auto& [cpu, fd] : tasks_.fds()) watch(fd);
}

void Engine::watch(int fd) const {
  epoll_event event{.events = EPOLLIN | EPOLLET};
  check(epoll_ctl(watched_.get(), EPOLL_CTL_ADD, fd, &event), "watch the kernel's buffers");
}

void Engine::sleep(int fd, Nanos deadline) {
  std::array<pollfd, 2> fds{{{watched_.get(), POLLIN}, {fd, POLLIN}}};
  const Nanos left = std::max<Nanos>(0, deadline - now());
  const timespec timeout{left / kSecond, left % kSecond};
  ppoll(fds.data(), fds.size(), &timeout, nullptr);
  std::array<epoll_event, 64> ready;
  if (fds[0].revents != 0) epoll_wait(watched_.get(), ready.data(), ready.size(), 0);
  runnable_per_cpu_ = process::runnable_per_cpu();
  const bool is_crowded = runnable_per_cpu_ > kCrowd;
  if (std::exchange(is_crowded_, is_crowded) != is_crowded) HighPriority::set_real_time(is_crowded);
}

// In a crowd, the buffers would fill with copies of stacks before a builder had its turn.
void Engine::drained(Nanos, Nanos until) {
  while (is_crowded_ && pipeline().tables.build_small_table()) pipeline().advance(until);
}

void Engine::start(Nanos time) {
  tasks_.set_enabled(true);
  pipeline().read_targets(target_.members(), time);
}

kernel::TaskEvents::Batch Engine::read_task_events(Nanos since, Nanos until) {
  kernel::TaskEvents::Batch batch = tasks_.take_until(until);
  for (const process::TaskEvent& event : batch.events) pipeline().processes.apply(event);
  if (batch.overflowed) pipeline().read_targets(target_.members(), since);
  pipeline().recorder.add_loss({recording::LossKind::mapping_records, since, until, batch.lost});
  pipeline().recorder.add_throttles(batch.throttles);
  return batch;
}

void Engine::adjust(Nanos time) {
  const std::vector<kernel::TaskEvents::ReturnedCpu> returned = tasks_.follow_returning_cpus();
  if (returned.empty()) return;
  Nanos since = time;
  for (const auto& cpu : returned) since = std::min(since, cpu.missed_since);
  pipeline().read_targets(target_.members(), since);
  std::vector<int> cpus;
  for (const auto& cpu : returned) {
    watch(cpu.fd);
    cpus.push_back(cpu.cpu);
    for (Hooks* hooks : pipeline().hooks()) hooks->start_cpu(cpu.cpu, cpu.fd);
  }
  pipeline().tell(fmt::format(
      "CPU {} came online, as after a suspend, and is sampled again. Up to {:.1f} s of its work are missing.",
      fmt::join(cpus, ","), to_seconds(time - since)));
}

}  // namespace skewless::capture
