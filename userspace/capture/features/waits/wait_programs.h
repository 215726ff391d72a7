// The programs that follow waits. See bpf/sources/waits.h.
#pragma once

#include <memory>
#include <vector>

#include "abi/waits.h"
#include "capture/kernel/sampler.h"

namespace skewless::capture {

// A thread that is off the CPU. It has a frame and kernel frames if it is followed and the kernel has sent no stack.
struct Sleeper : skl_sleeper {
  std::vector<Address> kernel;

  bool is_followed() const { return wait.since != 0; }
};

class WaitPrograms {
 public:
  static kernel::FeatureParts configure(sampler_bpf& bpf, std::size_t cpu_count);
  explicit WaitPrograms(sampler_bpf& bpf) : bpf_(bpf) {}

  // Follows the waits that begin on these CPUs; on all, if there are none.
  void attach(const std::vector<int>& cpus);
  void detach() { links_.clear(); }
  bool are_attached() const { return !links_.empty(); }

  // Of every process that we can see. It stops none of them.
  std::vector<Sleeper> sleepers() const;
  // Follows a wait that began before the programs were attached, from `time` on.
  void follow(const Sleeper& sleeper, Nanos time);
  bool still_waits(const Sleeper& sleeper) const;

 private:
  using Link = std::unique_ptr<bpf_link, int (*)(bpf_link*)>;
  sampler_bpf& bpf_;
  std::vector<Link> links_;
};

}  // namespace skewless::capture
