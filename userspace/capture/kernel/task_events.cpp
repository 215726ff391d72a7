#include "capture/kernel/task_events.h"

#include <algorithm>
#include <array>
#include <climits>

#include "capture/kernel/perf_event.h"
#include "capture/kernel/requirements.h"
#include "core/base/clock.h"
#include "core/process/perf_records.h"

namespace skewless::kernel {
namespace {

// Some 4,000 records, and the most that a user without CAP_IPC_LOCK may lock for each CPU.
constexpr std::size_t kEventBufferBytes = 512 * kKiB;
// They share that with the samples, and hear of the targets alone.
constexpr std::size_t kThreadEventBufferBytes = 128 * kKiB;

perf_event_attr task_event(bool reports) {
  perf_event_attr dummy = software_event(PERF_COUNT_SW_DUMMY);
  dummy.exclude_kernel = 1;
  dummy.mmap = dummy.mmap2 = dummy.comm = dummy.comm_exec = dummy.task = reports ? 1 : 0;
  dummy.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  return dummy;
}

void decode(std::string_view bytes, TaskEvents::Batch& batch) {
  const process::PerfRecord record = process::decode(task_event(true), bytes);
  if (std::optional<process::TaskEvent> event = record.task_event()) {
    batch.events.push_back(std::move(*event));
  } else if (const auto* map = std::get_if<process::PerfMapping>(&record.what)) {
    const std::string_view path = map->path == "//anon" ? "" : map->path;  // as /proc/PID/maps has it
    auto backing = std::make_shared<process::Backing>(
        process::Backing{std::string(path), map->device, map->inode, map->generation, record.tid});
    batch.events.push_back({record.time, record.pid, record.tid,
                            process::Mapping{map->start, map->end, map->offset, record.time, std::move(backing)}});
  } else if (const auto* loss = std::get_if<process::PerfLoss>(&record.what)) {
    if (loss->kind == process::PerfLoss::records) batch.lost += loss->count;
    if (loss->kind == process::PerfLoss::throttling) batch.throttles.push_back(record.time);
  }
}

Nanos time_enabled(int event) { return read_event<std::array<Nanos, 2>>(event)[1]; }

}  // namespace

TaskEvents::TaskEvents(bool of_threads) : of_threads_(of_threads) {
  for (const int cpu : of_threads ? present_cpus() : online_cpus()) add_cpu(cpu);
}

bool TaskEvents::add_cpu(int cpu) {
  // The threads' events need a buffer whose owner outlives them.
  auto ring = of_threads_ ? PerfBuffer::open(task_event(false), 0, cpu, kThreadEventBufferBytes)
                          : PerfBuffer::open(task_event(true), -1, cpu, kEventBufferBytes);
  if (ring) buffers_.push_back({std::move(*ring)});
  return ring.has_value();
}

void TaskEvents::attach(const Scope& scope) {
  if (!of_threads_) return;
  for (const Buffer& buffer : buffers_)
    thread_events_.open(task_event(true), scope, buffer.ring.cpu(), buffer.ring.fd());
}

void TaskEvents::set_enabled(bool enabled) {
  checked_ = now();
  if (of_threads_) return thread_events_.set_enabled(enabled);
  for (Buffer& buffer : buffers_) {
    buffer.enabled_for = time_enabled(buffer.ring.fd());
    kernel::set_enabled(buffer.ring.fd(), enabled);
    buffer.last_alive = now();
  }
}

std::map<int, int> TaskEvents::fds() const {
  std::map<int, int> fds;
  for (const Buffer& buffer : buffers_) fds[buffer.ring.cpu()] = buffer.ring.fd();
  return fds;
}

// As a CPU goes offline the kernel stops its events for good, and tells nobody: a suspend sends no uevent. But their
// time stands still.
std::vector<TaskEvents::ReturnedCpu> TaskEvents::follow_returning_cpus() {
  if (of_threads_ || now() - checked_ < kSecond) return {};
  std::map<int, Nanos> stopped;
  for (Buffer& buffer : buffers_) {
    const Nanos enabled_for = time_enabled(buffer.ring.fd());
    const Nanos time = now();
    const Nanos lived = enabled_for - std::exchange(buffer.enabled_for, enabled_for);
    if (lived >= (time - buffer.last_alive) / 2 && lived > 0)
      buffer.last_alive = std::min(time, buffer.last_alive + lived + lived / 64);
    else if (buffer.ring.refresh() == 0)
      stopped[buffer.ring.cpu()] = buffer.last_alive += lived;
  }
  std::erase_if(buffers_, [&](const Buffer& buffer) { return stopped.contains(buffer.ring.cpu()); });

  std::vector<ReturnedCpu> returned;
  const Nanos checked_before = std::exchange(checked_, now());
  const std::map<int, int> followed = fds();
  for (const int cpu : online_cpus()) {
    if (followed.contains(cpu) || !add_cpu(cpu)) continue;
    kernel::set_enabled(buffers_.back().ring.fd(), true);
    buffers_.back().last_alive = now();
    returned.push_back({cpu, buffers_.back().ring.fd(), stopped.contains(cpu) ? stopped[cpu] : checked_before});
  }
  return returned;
}

void TaskEvents::read(PerfBuffer& ring, Nanos time, Batch& batch) {
  constexpr std::size_t kLongestRecord = PATH_MAX + 80;  // of a mapping
  batch.overflowed |= ring.refresh() > ring.size() - kLongestRecord;
  for (std::string_view record; !(record = ring.front()).empty() && closing_time(record) <= time; ring.pop(record))
    decode(record, batch);
}

TaskEvents::Batch TaskEvents::take_until(Nanos time) {
  Batch batch;
  for (Buffer& buffer : buffers_) read(buffer.ring, time, batch);
  std::ranges::stable_sort(batch.events, {}, &process::TaskEvent::time);
  return batch;
}

}  // namespace skewless::kernel
