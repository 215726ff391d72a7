#include "capture/kernel/target_set.h"

#include <bpf/bpf.h>

#include "capture/kernel/shared_memory.h"

namespace skewless::kernel {

int TargetSet::share() {
  if (map_) return map_.get();
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_MMAPABLE};
  map_ = Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "targets", sizeof(__u32), SKL_TARGETS_PER_PAGE,
                           SKL_PID_LIMIT / SKL_TARGETS_PER_PAGE, &options));
  if (!map_) return -1;
  bytes_ = map_shared(map_.get(), SKL_PID_LIMIT);
  for (const auto& [pid, how] : std::exchange(unshared_, {})) add(pid, how);
  return map_.get();
}

void TargetSet::add(Pid pid, skl_target how) {
  if (map_)
    store_release(bytes_.data<__u8>()[pid], static_cast<__u8>(how));
  else if (how == SKL_NOT_TARGET)
    unshared_.erase(pid);
  else
    unshared_[pid] = how;
}

bool TargetSet::contains(Pid pid) const {
  return map_ ? load_acquire(bytes_.data<__u8>()[pid]) != SKL_NOT_TARGET : unshared_.contains(pid);
}

}  // namespace skewless::kernel
