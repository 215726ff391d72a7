/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Choosing the allocations to sample at probes on an allocator's functions, and matching them with their frees.
 *
 * A call is chosen by its size as it begins. Only then is its return awaited, which gives the address. */
#pragma once

#include "abi/heap_probes.h"
#include "sources/events.h"

struct skl_heap_watch heap_watch;

struct followed_block {
  __u64 block;
  __u64 bytes;
  __u64 time;
};

struct heap_thread {
  struct {
    __u64 called_pc; /* from which it may have jumped to `pc` */
    __u64 pc;
    __u64 function_end;
    __u64 sp;
    __u64 return_address;
  } last_call;
  struct {
    __u64 sp; /* 0 if there is none */
    __u64 time;
    __u64 bytes;
    __u64 result_at; /* for posix_memalign */
    __u16 role;
    __u16 has_return_probe;
    __u32 periods;
  } awaited;
  /* The sample that is to be taken. */
  struct skl_allocation allocation;
  __u64 periods;
};

/* A block must never leave this table before its free, so it cannot be one that evicts. */
FLAGGED_MAP(followed_blocks, BPF_MAP_TYPE_HASH, 0, sizeof(struct skl_followed_key), sizeof(struct followed_block),
            SKL_MOST_FOLLOWED);
/* The collector removes the threads that end. */
MAP(heap_threads, BPF_MAP_TYPE_HASH, sizeof(struct heap_thread), 16384);
SHARED_ARRAY(probe_costs, sizeof(struct skl_probe_costs), 1);

enum call_outcome { PASS, AWAIT_RETURN, TAKE_SAMPLE };

/* A call that has not returned by then has thrown, or its probes were removed meanwhile. */
#define LONGEST_CALL_NS 50000000

static __always_inline bool is_managed(union skl_probe probe) { return probe.role >= SKL_PROBE_JAVA_BUFFER; }

static __always_inline void charge_probes(union skl_probe probe, __u64 cost_ns) {
  struct skl_probe_costs* costs = element(&probe_costs, bpf_get_smp_processor_id());
  if (costs) __sync_fetch_and_add(is_managed(probe) ? &costs->managed_ns : &costs->native_ns, cost_ns);
}

static __always_inline struct heap_thread* current_heap_thread(void) {
  static const struct heap_thread fresh;
  const __u32 tid = tid_of(bpf_get_current_task_btf());
  struct heap_thread* thread = element(&heap_threads, tid);
  if (thread) return thread;
  if (bpf_map_update_elem(&heap_threads, &tid, &fresh, BPF_NOEXIST)) __sync_fetch_and_add(&heap_watch.unfollowed, 1);
  return element(&heap_threads, tid);
}

/* It is sent from any CPU, and never thinned. */
__noinline int send_heap_change(__u64 change, __u64 block, __u64 bytes, __u64 address) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct skl_heap_release release = {.record = {.time = bpf_ktime_get_ns(), .kind = SKL_RECORD_HEAP_RELEASE},
                                     .pid = pid_of(task),
                                     .tid = tid_of(task),
                                     .block = block,
                                     .bytes = bytes,
                                     .address = address,
                                     .change = change};
  if (!bpf_ringbuf_output(&ring, &release, sizeof release, wake_flag(false))) return 0;
  if (block & SKL_HEAP_PROBED || change == SKL_HEAP_UNMAPPED) {
    __sync_fetch_and_add(&heap_watch.frees_lost, 1);
    return 0;
  }
  struct skl_cpu_events* events = element(&cpu_events, bpf_get_smp_processor_id());
  if (events) __sync_fetch_and_add(&events->releases_lost, 1);
  return 0;
}

static __always_inline struct skl_followed_key key_of(__u64 address) {
  struct task_struct* task = bpf_get_current_task_btf();
  return (struct skl_followed_key){pid_of(task), (__u32)(task->group_leader->start_time + task->self_exec_id), address};
}

/* Gives the time at which the block at this address was sampled, or 0. The collector releases mappings itself. */
static __always_inline __u64 stop_following(__u64 address) {
  const struct skl_followed_key key = key_of(address);
  const struct followed_block* found = bpf_map_lookup_elem(&followed_blocks, &key);
  if (!found) return 0;
  const struct followed_block followed = *found;
  bpf_map_delete_elem(&followed_blocks, &key);
  if (!(address & 1)) send_heap_change(SKL_HEAP_RELEASED, followed.block, followed.bytes, 0);
  return followed.time;
}

/* True with a chance of 1 - e^(-bytes / interval), as if one byte were picked at random intervals. */
__noinline int is_picked(__u64 bytes, __u64 interval) {
  if (bytes >= 32 * interval) return true;
  /* These two have 28 bits after the point. The chance is below the ratio, and as good as equal to a small one. */
  const __u64 ratio = (bytes << 28) / interval, draw = bpf_get_prandom_u32() >> 4;
  if (draw >= ratio) return false;
  if (ratio < 1 << 18) return true;
  /* (1 - ratio / 4096) ^ 4096, with 32 bits after the point. */
  __u64 missed = (1ULL << 32) - (ratio >> 8);
  for (int squaring = 0; squaring < 12; ++squaring) missed = missed * missed >> 32;
  return draw << 4 < (1ULL << 32) - missed;
}

/* What a picked allocation stands for once the budget has thinned them; 0 if it is left out. */
__noinline int periods_of_picked(__u64 event, __u64 bytes) {
  struct occurrence occurrence;
  if (!begin_occurrence(&occurrence, event)) return 0;
  __sync_fetch_and_add(&occurrence.events->tallies[occurrence.index].occurred, 1);
  const __u64 backlog = backlog_doublings(occurrence.events);
  return (int)allocation_periods(
      divisor_at(&occurrence.events->counters[occurrence.index], bpf_ktime_get_ns(), backlog), bytes);
}

/* Whether one of the allocator's functions has called or jumped to another, as realloc does to malloc. */
static __always_inline bool is_inner_call(struct heap_thread* thread, const struct saved_registers* saved,
                                          union skl_probe probe) {
  const __u64 sp = STACK_POINTER(saved), pc = saved->pc;
#if SKL_ARM64
  const __u64 return_address = saved->regs[SKL_REGISTER_LINK];
#else
  __u64 return_address = 0;
  bpf_probe_read_user(&return_address, sizeof return_address, (const void*)sp);
#endif
  const bool has_jumped = return_address == thread->last_call.return_address && sp == thread->last_call.sp &&
                          pc != thread->last_call.called_pc;
  if (sp < thread->awaited.sp && bpf_ktime_get_ns() - thread->awaited.time < LONGEST_CALL_NS) return true;
  const bool is_called = return_address > thread->last_call.pc && return_address < thread->last_call.function_end;
  if (!has_jumped) thread->last_call.called_pc = pc;
  thread->last_call.pc = pc;
  thread->last_call.function_end = pc + probe.bytes_after;
  thread->last_call.sp = sp;
  thread->last_call.return_address = return_address;
  return has_jumped || is_called;
}

/* The bytes that a call asks for. It also tells of what the call gives back. */
static __always_inline __u64 take_request(union skl_probe probe, const struct saved_registers* saved) {
  enum { FIXED = 0x10, ANONYMOUS = 0x20 };
  const __u64 first = FIRST_ARGUMENT(saved), second = SECOND_ARGUMENT(saved), third = THIRD_ARGUMENT(saved),
              fourth = FOURTH_ARGUMENT(saved);
  if (probe.role == SKL_PROBE_MALLOC) return first;
  if (probe.role == SKL_PROBE_CALLOC) return first * second;
  if (probe.role == SKL_PROBE_MEMALIGN) return second;
  if (probe.role == SKL_PROBE_POSIX_MEMALIGN) return third;
  /* Once the call has returned, another thread may have been given the address. */
  if (probe.role == SKL_PROBE_FREE || probe.role == SKL_PROBE_REALLOC || probe.role == SKL_PROBE_REALLOCARRAY) {
    stop_following(first & ~1ULL);
    return probe.role == SKL_PROBE_FREE ? 0 : probe.role == SKL_PROBE_REALLOC ? second : second * third;
  }
  bool was_followed = false;
  if (probe.role != SKL_PROBE_MMAP || fourth & FIXED) {
    was_followed = stop_following(first | 1);
    send_heap_change(SKL_HEAP_UNMAPPED, 0, second, first);
  }
  /* Without access, a mapping only reserves addresses. */
  const bool is_memory = probe.role == SKL_PROBE_MMAP && fourth & ANONYMOUS && (__u32)third;
  const __u64 bytes = is_memory ? second : probe.role == SKL_PROBE_MREMAP && was_followed ? third : 0;
  return (bytes + event_settings.page_bytes - 1) & -(__u64)event_settings.page_bytes;
}

__noinline int begin_allocator_call(__u64 cookie) {
  const union skl_probe probe = {cookie};
  const struct saved_registers* saved = user_registers(bpf_get_current_task_btf());
  const __u64 bytes = take_request(probe, saved);
  struct heap_thread* thread = bytes && heap_watch.samples_native ? current_heap_thread() : 0;
  if (!thread || is_inner_call(thread, saved, probe)) return PASS;
  thread->awaited.sp = 0;
  if (!is_picked(bytes, event_settings.heap_interval)) return PASS;
  thread->awaited.periods = (__u32)periods_of_picked(probe.event, bytes);
  if (!thread->awaited.periods) return PASS;
  thread->awaited.sp = STACK_POINTER(saved);
  thread->awaited.time = bpf_ktime_get_ns();
  thread->awaited.bytes = bytes;
  thread->awaited.result_at = FIRST_ARGUMENT(saved);
  thread->awaited.role = probe.role;
  thread->awaited.has_return_probe = probe.asks_for_return;
  return probe.asks_for_return ? AWAIT_RETURN : PASS;
}

__noinline int end_allocator_call(__u64 is_at_exit) {
  const struct saved_registers* saved = user_registers(bpf_get_current_task_btf());
  struct heap_thread* thread = element(&heap_threads, tid_of(bpf_get_current_task_btf()));
  const __u64 popped = SKL_ARM64 || is_at_exit ? 0 : 8;
  if (!thread || STACK_POINTER(saved) - popped != thread->awaited.sp) return PASS;
  /* It shares this exit with operator new. Its return address is still replaced, and so would end the walk. */
  if (is_at_exit && thread->awaited.has_return_probe) return PASS;
  thread->awaited.sp = 0;
  const __u64 role = thread->awaited.role, bytes = thread->awaited.bytes;
  __u64 address = RESULT(saved);
  if (role == SKL_PROBE_POSIX_MEMALIGN &&
      ((__u32)address || bpf_probe_read_user(&address, sizeof address, (const void*)thread->awaited.result_at)))
    return PASS;
  if (!address || address == ~0ULL) return PASS;

  const bool is_mapping = role == SKL_PROBE_MMAP || role == SKL_PROBE_MREMAP;
  const __u64 place = is_mapping ? address | 1 : address & ~1ULL;
  const __u64 earlier = stop_following(place);
  if (!is_mapping && earlier > heap_watch.frees_since) send_heap_change(SKL_HEAP_BYPASSED, 0, 0, 0);
  /* The time and the CPU make a number without an atomic exchange. */
  const __u64 time = bpf_ktime_get_ns(), number = (time << 6 | bpf_get_smp_processor_id() % 64) % SKL_HEAP_MANAGED;
  const __u64 measured = is_mapping && bytes >= SKL_HEAP_LEAST_MEASURED ? SKL_HEAP_MEASURED : 0;
  const struct followed_block followed = {number | SKL_HEAP_PROBED | measured, bytes, time};
  const struct skl_followed_key key = key_of(place);
  if (bpf_map_update_elem(&followed_blocks, &key, &followed, BPF_ANY)) {
    __sync_fetch_and_add(&heap_watch.unfollowed, 1);
    return PASS;
  }
  thread->allocation = (struct skl_allocation){
      .block = followed.block, .bytes = bytes, .address = address, .role = (__u16)role, .is_at_exit = !!is_at_exit};
  thread->periods = thread->awaited.periods;
  return TAKE_SAMPLE;
}

/* Where all that is to be known is there at once: in our library, and in the slow path of a runtime's allocator. */
__noinline int note_allocation(__u64 cookie) {
  const union skl_probe probe = {cookie};
  const struct saved_registers* saved = user_registers(bpf_get_current_task_btf());
  struct skl_allocation allocation = {.block = SKL_HEAP_MANAGED, .role = probe.role};
  if (probe.role == SKL_PROBE_LIBRARY) {
    allocation.block = FIRST_ARGUMENT(saved);
    allocation.bytes = SECOND_ARGUMENT(saved);
  } else if (probe.role == SKL_PROBE_GO_SAMPLE) {
    allocation.bytes = allocation.object_size = THIRD_GO_ARGUMENT(saved);
  } else if (probe.role == SKL_PROBE_GO_SPAN) {
    allocation.bytes = SECOND_GO_ARGUMENT(saved);
  } else {
    const __u64 fourth = FOURTH_ARGUMENT(saved);
    allocation.address = FIRST_ARGUMENT(saved);
    allocation.bytes = THIRD_ARGUMENT(saved);
    allocation.object_size = probe.role == SKL_PROBE_JAVA_BUFFER ? fourth : allocation.bytes;
  }
  const bool was_picked = probe.role == SKL_PROBE_LIBRARY || probe.role == SKL_PROBE_GO_SAMPLE;
  if ((__s64)allocation.bytes <= 0 || (!was_picked && !is_picked(allocation.bytes, event_settings.managed_interval)))
    return PASS;
  const __u64 periods = (__u32)periods_of_picked(probe.event, allocation.bytes);
  struct heap_thread* thread = periods ? current_heap_thread() : 0;
  if (!thread) return PASS;
  thread->allocation = allocation;
  thread->periods = periods;
  return TAKE_SAMPLE;
}
