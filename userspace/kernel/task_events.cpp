#include "kernel/task_events.h"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "kernel/perf_event.h"
#include "kernel/requirements.h"
#include "kernel/shared_memory.h"

namespace skewless::kernel {
namespace {

// Some 4,000 records, and the most that a user without CAP_IPC_LOCK may lock for each CPU.
constexpr std::size_t kEventBufferBytes = 512 * kKiB;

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
struct LostRecord {
  perf_event_header header;
  std::uint64_t id, count;
};

template <typename Layout>
Layout layout_of(std::string_view record) {
  Layout layout{};
  std::memcpy(&layout, record.data(), std::min(sizeof layout, record.size()));
  return layout;
}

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

}  // namespace

TaskEvents::TaskEvents() {
  perf_event_attr dummy = software_event(PERF_COUNT_SW_DUMMY);
  dummy.mmap = dummy.mmap2 = dummy.comm = dummy.comm_exec = dummy.task = 1;
  dummy.watermark = 1;
  dummy.wakeup_watermark = kEventBufferBytes / 4;
  for (const int cpu : online_cpus()) {
    Fd event = open_event(dummy, -1, cpu);
    if (!event && errno == ENODEV) continue;  // it has just gone offline
    if (!event) fail_to_open("a perf event");
    MappedMemory memory = map_shared(event.get(), static_cast<std::size_t>(getpagesize()) + kEventBufferBytes);
    buffers_.push_back({cpu, std::move(event), std::move(memory)});
  }
}

void TaskEvents::set_enabled(bool enabled) {
  for (const Buffer& buffer : buffers_)
    check(ioctl(buffer.event.get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0),
          "switch a perf event");
}

std::map<int, int> TaskEvents::fds() const {
  std::map<int, int> fds;
  for (const Buffer& buffer : buffers_) fds[buffer.cpu] = buffer.event.get();
  return fds;
}

void TaskEvents::read(Buffer& buffer, Nanos time, Batch& batch) {
  auto& control = *buffer.memory.data<perf_event_mmap_page>();
  const std::string_view data(buffer.memory.data() + control.data_offset, kEventBufferBytes);
  const __u64 head = load_acquire(control.data_head);
  __u64 tail = control.data_tail;
  batch.overflowed |= head - tail > kEventBufferBytes - sizeof(MmapRecord) - PATH_MAX;
  for (std::string wrapped; tail < head;) {
    std::string_view record = data.substr(tail % data.size());
    const std::size_t size = layout_of<perf_event_header>(record).size;
    if (size > record.size()) record = wrapped.assign(record).append(data.substr(0, size - record.size()));
    const auto stamp = layout_of<Nanos>(record.substr(size - sizeof(Nanos)));
    if (stamp > time) break;
    decode(record.substr(0, size), stamp, batch);
    tail += size;
  }
  store_release(control.data_tail, tail);
}

TaskEvents::Batch TaskEvents::take_until(Nanos time) {
  Batch batch;
  for (Buffer& buffer : buffers_) read(buffer, time, batch);
  std::ranges::stable_sort(batch.events, {}, &process::Event::time);
  return batch;
}

}  // namespace skewless::kernel
