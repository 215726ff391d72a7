/* What skewless's BPF program is measured against. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define STACK_BYTES (127 * sizeof(__u64))

/* Nobody drains it: it holds half a minute of stacks. */
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 32 << 20);
} stacks SEC(".maps");

SEC("perf_event")
int empty(void* context) {
  (void)context;
  return 0;
}

/* The least that a profiler can do with the kernel's own walk, which needs frame pointers. */
SEC("perf_event")
int get_stack(void* context) {
  void* stack = bpf_ringbuf_reserve(&stacks, STACK_BYTES, 0);
  if (!stack) return 0;
  bpf_get_stack(context, stack, STACK_BYTES, BPF_F_USER_STACK);
  bpf_ringbuf_submit(stack, BPF_RB_NO_WAKEUP);
  return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
