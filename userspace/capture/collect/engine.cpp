#include "capture/collect/engine.h"

#include <fmt/format.h>
#include <sys/epoll.h>

#include "capture/collect/description.h"

namespace skewless::collect {

Collection::Collection(const Order& order, std::span<std::uint32_t> table_words, std::span<skl_rule> rules,
                       Recorder::NameKernelAddress name_kernel_address, Tracker::Listener& listener)
    : Order(order),
      description(describe_machine(settings)),
      wakers(check(epoll_create1(EPOLL_CLOEXEC), "create an epoll")),
      tables(table_words, rules),
      recorder(files, std::move(name_kernel_address)),
      tracker({files, tables, recorder, markers, jit, listener}, target.other_processes()),
      ledger(recorder) {
  description.target = target.description();
  description.cpu_count = static_cast<std::uint32_t>(settings.sampled_cpus().size());
  tracker.processes().set_reads_commands(settings.command_lines);
  watch(tables.ready_fd());
}

void Collection::watch(int fd) const {
  epoll_event event{.events = EPOLLIN | EPOLLET};
  check(epoll_ctl(wakers.get(), EPOLL_CTL_ADD, fd, &event), "watch the kernel's buffers");
}

void Collection::read_targets(Nanos since) {
  tracker.processes().read_all_again(since);
  for (const Pid pid : target.members()) {
    if (tracker.processes().find_running(pid) == nullptr) tracker.processes().read(pid, since);
    if (const process::Process* process = tracker.processes().find_running(pid)) tracker.look_for_markers(*process);
  }
}

void Collection::apply(const kernel::TaskEvents::Batch& batch, Nanos since, Nanos until) {
  for (const process::TaskEvent& event : batch.events) tracker.processes().apply(event);
  if (batch.overflowed) read_targets(since);
  ledger.note_loss(recording::LossKind::mapping_records, since, until, batch.lost);
  ledger.note_throttles(batch.throttles);
}

std::vector<kernel::TaskEvents::ReturnedCpu> Collection::follow_returning_cpus(kernel::TaskEvents& tasks, Nanos time) {
  std::vector<kernel::TaskEvents::ReturnedCpu> returned = tasks.follow_returning_cpus();
  if (returned.empty()) return {};
  std::vector<int> cpus;
  Nanos since = time;
  for (const auto& cpu : returned) {
    watch(cpu.fd);
    cpus.push_back(cpu.cpu);
    since = std::min(since, cpu.missed_since);
  }
  read_targets(since);
  tell(fmt::format(
      "CPU {} came online, as after a suspend, and is sampled again. Up to {:.1f} s of its work are missing.",
      fmt::join(cpus, ","), to_seconds(time - since)));
  return returned;
}

void Collection::tell(std::string notice) {
  recorder.add(recording::Notice{notice});
  news.push_back(std::move(notice));
}

}  // namespace skewless::collect
