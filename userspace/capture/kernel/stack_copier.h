// CPU clocks at whose ticks the kernel copies the registers and the top of the user stack into a buffer. No BPF.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "capture/kernel/perf_buffer.h"
#include "capture/kernel/scope.h"
#include "core/process/perf_records.h"

namespace skewless::kernel {

// A record's length is 16 bits, and the kernel takes what else it holds off this.
inline constexpr std::size_t kLargestStackCopy = 64 * kKiB - 8;

struct CopierSettings {
  enum class UserStack : std::uint8_t { copy, frame_pointers, none };
  UserStack user_stack{};
  bool in_kernel = false;  // whether ticks in the kernel count
  Nanos period = 0;
  std::vector<int> cpus;
  std::size_t buffer_bytes = 0;  // for each CPU, a power of two; halved until the user may lock it
};

class StackCopier {
 public:
  // Has the buffers, and no clock yet.
  explicit StackCopier(const CopierSettings& settings);

  std::vector<int> fds() const;
  std::size_t buffer_bytes() const { return buffers_.front().ring.size(); }
  std::size_t memory_bytes() const { return buffer_bytes() * buffers_.size(); }
  const perf_event_attr& event() const { return clock_; }
  std::size_t copy_bytes() const { return clock_.sample_stack_user; }

  // Opens the scope's clocks, stopped, in place of any that it has. Those that threads inherit keep their period.
  void attach(Scope scope, Nanos period);
  void set_enabled(bool enabled);
  // If the clocks are not the threads' own.
  void set_period(int cpu, Nanos period) const { clocks_.set_period(cpu, period); }
  // For a CPU that has come online, if the clocks are not the threads' own.
  void restart_cpu(int cpu);

  struct Losses {
    std::uint64_t samples = 0;
    Nanos since = INT64_MAX;  // the first of them came after this
    std::vector<Nanos> throttles;
  };
  // Passes on the samples up to `time` in order. What they view lasts only for the call.
  Losses read_until(Nanos time, const std::function<void(const process::PerfRecord&, int cpu)>& take);
  // Once the clocks have stopped. A buffer tells of its losses only with its next record, which then never comes.
  Losses read_last_losses();
  // For how long the clocks have run, with those that threads have inherited.
  Nanos clocked_time() const;

  // How long a tick that copies this much keeps a thread from its work. 0 if that cannot be measured.
  Nanos measure_tick_cost(std::size_t stack_bytes, std::uint32_t frequency) const;

 private:
  struct Buffer {
    PerfBuffer ring;
    Nanos last_sample = 0;
    std::uint64_t lost_by_records = 0;
    std::uint64_t lost_passed_on = 0;
  };
  std::optional<Nanos> next_sample(Buffer& buffer, Nanos time, Losses& losses);

  perf_event_attr clock_;
  Scope scope_;
  std::vector<Buffer> buffers_;
  ScopeEvents clocks_;
};

}  // namespace skewless::kernel
