#include "kernel/target_set.h"

#include <bpf/bpf.h>

#include "kernel/shared_memory.h"

namespace skewless::kernel {

TargetSet::TargetSet(bool follows_children) : follows_children_(follows_children) {
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_MMAPABLE};
  map_ = Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "targets", sizeof(__u32), SKL_TARGETS_PER_PAGE,
                           SKL_PID_LIMIT / SKL_TARGETS_PER_PAGE, &options));
  if (!map_) fail_to("create a BPF map", errno, "Run 'skewless doctor' for the cause.");
  bytes_ = map_shared(map_.get(), SKL_PID_LIMIT);
}

void TargetSet::add(Pid pid, skl_target how) { store_release(bytes_.data<__u8>()[pid], static_cast<__u8>(how)); }

bool TargetSet::contains(Pid pid) const { return load_acquire(bytes_.data<__u8>()[pid]) != SKL_NOT_TARGET; }

}  // namespace skewless::kernel
