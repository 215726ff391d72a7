// The samples of events other than the CPU clock, and each event's account.
#pragma once

#include <map>
#include <vector>

#include "capture/collect/engine.h"
#include "capture/collect/kernel_frames.h"
#include "capture/kernel/sampler.h"

namespace skewless::collect {

// Throws if the machine lacks one of the events.
kernel::EventSettings event_settings(const Settings& settings);

// The name of a kernel frame, or of the system call that stands in the place of one.
std::string name_kernel_frame(kernel::Sampler& sampler, Address address);

class Events {
 public:
  Events(kernel::Sampler& sampler, Collection& parts);

  void start(const kernel::TaskEvents& tasks);
  void start_cpu(int cpu, int buffer);
  // The first is quick, and after the second no sample is under way.
  void stop() { programs_.stop(); }
  void detach();
  void adjust(Nanos time) { programs_.adjust_counter_periods(time); }

  // Each sample is first added, as it leaves the ring, and recorded once its stack is finished.
  void add(const skl_sample& sample);
  void record(const process::Thread& thread, const skl_sample& sample, recording::Sample finished, StackView stack);
  void add_release(const skl_heap_release& release);
  // After a drain. `held_bytes` wait for their tables.
  void note_losses(Nanos since, Nanos until, std::size_t held_bytes);
  void end_segment(Nanos time);

  std::uint64_t lost() const;

 private:
  struct Account {
    std::vector<std::uint32_t> last_numbers;  // by state
    std::uint64_t sent = 0;                   // by the kernel's numbers
    std::uint64_t held = 0;
    kernel::EventTotals noted;
    // Until the last segment's end.
    std::uint64_t taken = 0;
    std::uint64_t occurred = 0;
  };

  void tell_of_costly_probes();
  void note_loss(recording::LossKind kind, Nanos since, Nanos until, std::uint64_t count, std::size_t event);

  kernel::EventPrograms& programs_;
  Collection& parts_;
  const std::size_t cpu_count_;
  TracepointTrimmer trimmer_;
  std::vector<Account> accounts_;
  std::map<std::uint32_t, std::uint64_t> skipped_;
  std::uint64_t releases_lost_ = 0;
  std::optional<Nanos> running_since_;
  Nanos time_run_ = 0;  // before that
};

}  // namespace skewless::collect
