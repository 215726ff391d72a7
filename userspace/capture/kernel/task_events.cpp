#include "capture/kernel/task_events.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <climits>

#include "capture/kernel/perf_event.h"
#include "capture/kernel/requirements.h"
#include "core/base/clock.h"

namespace skewless::kernel {
namespace {

// Some 4,000 records, and the most that a user without CAP_IPC_LOCK may lock for each CPU.
constexpr std::size_t kEventBufferBytes = 512 * kKiB;
// They share that with the samples, and hear of the targets alone.
constexpr std::size_t kThreadEventBufferBytes = 128 * kKiB;

// The layouts in perf_event_open(2). Text, where there is any, follows them.
struct TaskRecord {
  perf_event_header header;
  Pid pid, parent_pid, tid, parent_tid;
};
struct CommRecord {
  perf_event_header header;
  Pid pid, tid;
};
struct MmapRecord {
  perf_event_header header;
  Pid pid, tid;
  std::uint64_t start, length, offset;
  std::uint32_t major, minor;
  std::uint64_t inode, generation;
  std::uint32_t protection, flags;
};

template <typename Layout>
std::string text_after(std::string_view record) {
  const std::string_view rest = record.substr(sizeof(Layout));
  return std::string(rest.substr(0, rest.find('\0')));
}

void decode(std::string_view record, Nanos time, TaskEvents::Batch& batch) {
  const auto header = layout_of<perf_event_header>(record);
  if (header.type == PERF_RECORD_FORK) {
    const auto task = layout_of<TaskRecord>(record);
    batch.events.push_back({time, task.pid, task.tid, process::Forked{task.parent_pid, task.parent_tid}});
  } else if (header.type == PERF_RECORD_EXIT) {
    const auto task = layout_of<TaskRecord>(record);
    batch.events.push_back({time, task.pid, task.tid, process::Exited{}});
  } else if (header.type == PERF_RECORD_COMM) {
    const auto comm = layout_of<CommRecord>(record);
    const bool by_exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
    batch.events.push_back({time, comm.pid, comm.tid, process::Renamed{text_after<CommRecord>(record), by_exec}});
  } else if (header.type == PERF_RECORD_MMAP2) {
    const auto map = layout_of<MmapRecord>(record);
    auto backing = std::make_shared<process::Backing>(process::Backing{
        text_after<MmapRecord>(record), makedev(map.major, map.minor), map.inode, map.generation, map.tid});
    if (backing->path == "//anon") backing->path.clear();  // as /proc/PID/maps has it
    batch.events.push_back({time, map.pid, map.tid,
                            process::Mapping{map.start, map.start + map.length, map.offset, time, std::move(backing)}});
  } else if (header.type == PERF_RECORD_LOST) {
    batch.lost += layout_of<LostRecord>(record).count;
  } else if (header.type == PERF_RECORD_THROTTLE) {
    batch.throttles.push_back(time);
  }
}

perf_event_attr task_event(bool reports) {
  perf_event_attr dummy = software_event(PERF_COUNT_SW_DUMMY);
  dummy.exclude_kernel = 1;
  dummy.mmap = dummy.mmap2 = dummy.comm = dummy.comm_exec = dummy.task = reports ? 1 : 0;
  dummy.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  return dummy;
}

Nanos time_enabled(int event) {
  std::array<Nanos, 2> count_and_time{};
  return read(event, count_and_time.data(), sizeof count_and_time) > 0 ? count_and_time[1] : 0;
}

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
  batch.overflowed |= ring.refresh() > ring.size() - sizeof(MmapRecord) - PATH_MAX;
  for (std::string_view record; !(record = ring.front()).empty() && closing_time(record) <= time; ring.pop(record))
    decode(record, closing_time(record), batch);
}

TaskEvents::Batch TaskEvents::take_until(Nanos time) {
  Batch batch;
  for (Buffer& buffer : buffers_) read(buffer.ring, time, batch);
  std::ranges::stable_sort(batch.events, {}, &process::TaskEvent::time);
  return batch;
}

}  // namespace skewless::kernel
