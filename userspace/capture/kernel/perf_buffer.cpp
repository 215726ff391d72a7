#include "capture/kernel/perf_buffer.h"

#include "capture/kernel/perf_event.h"
#include "capture/kernel/perf_rights.h"
#include "capture/kernel/shared_memory.h"

namespace skewless::kernel {

std::optional<PerfBuffer> PerfBuffer::open(perf_event_attr owner, Pid tid, int cpu, std::size_t bytes) {
  owner.watermark = 1;
  owner.wakeup_watermark = static_cast<__u32>(bytes / 4);
  Fd event = open_event(owner, tid, cpu);
  if (!event && errno == ENODEV) return std::nullopt;
  if (!event) fail_to_open("a perf event");
  try {
    MappedMemory memory = map_shared(event.get(), static_cast<std::size_t>(getpagesize()) + bytes);
    return PerfBuffer(std::move(event), cpu, std::move(memory));
  } catch (const Error&) {
    if (errno != EPERM) throw;
    throw MemoryLockLimit();
  }
}

PerfBuffer::PerfBuffer(Fd event, int cpu, MappedMemory memory)
    : event_(std::move(event)),
      cpu_(cpu),
      memory_(std::move(memory)),
      data_(memory_.data() + control().data_offset, control().data_size) {}

std::size_t PerfBuffer::refresh() {
  head_ = load_acquire(control().data_head);
  return head_ - control().data_tail;
}

std::string_view PerfBuffer::front() {
  const __u64 tail = control().data_tail;
  if (tail == head_) return {};
  const std::string_view rest = data_.substr(tail % data_.size());
  const std::size_t size = layout_of<perf_event_header>(rest).size;
  if (size <= rest.size()) return rest.substr(0, size);
  if (wrapped_.empty()) wrapped_.assign(rest).append(data_.substr(0, size - rest.size()));
  return wrapped_;
}

void PerfBuffer::pop(std::string_view record) {
  store_release(control().data_tail, control().data_tail + record.size());
  wrapped_.clear();
}

}  // namespace skewless::kernel
