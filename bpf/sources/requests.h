/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Telling the collector when the targets read from their connections and write to them. No data is looked at.
 *
 * From Linux 6.3 sockets have tracepoints of their own. Before that, every system call of the machine comes here, and
 * nothing tells when data arrived. */
#pragma once

#include "abi/sockets.h"
#include "sources/goroutines.h"
#include "sources/reply_stacks.h"
#include "sources/sockets.h"

#define ARRIVAL_BITS 14
#define FILL_CHECK_ONE_IN 16
#define MSG_ERRQUEUE 0x2000

/* When data came to a socket, of any process: a new connection has no owner yet. Nothing tells when a socket is closed,
 * so a slot is simply taken by the next that falls into it. */
struct arrival {
  __u64 key;
  __u64 oldest; /* of the data that has not been read */
  __u64 latest;
  __u64 last_call; /* of a server, to read or to write */
};

MAP(arrivals, BPF_MAP_TYPE_ARRAY, sizeof(struct arrival), 1 << ARRIVAL_BITS);

__u32 socket_calls_lost;

/* Either end can make the key of the other. */
static __always_inline __u64 key_of_end(struct sock* socket, const struct socket_head* head, bool other) {
  if (head->family == AF_UNIX) return (__u64)(other ? BPF_CORE_READ((struct unix_sock*)socket, peer) : socket);
  const __u64 own = head->own_port, remote = __builtin_bswap16(head->remote_port);
  if (other) return (__u64)head->own_address << 32 | remote << 16 | own;
  return (__u64)head->remote_address << 32 | own << 16 | remote;
}

static __always_inline struct arrival* arrival_at(__u64 key) {
  return element(&arrivals, (__u32)(key * 0x9e3779b97f4a7c15ULL >> (64 - ARRIVAL_BITS)));
}

/* sk_data_ready(socket), as data is queued. */
SEC("raw_tp/sk_data_ready")
int on_data_ready(__u64* context) {
  struct sock* socket = (struct sock*)context[0];
  struct socket_head head;
  if (kind_of_connection(socket, &head) == NO_CONNECTION) return 0;
  const __u64 key = key_of_end(socket, &head, false);
  struct arrival* arrival = arrival_at(key);
  if (!arrival) return 0;
  arrival->latest = bpf_ktime_get_ns();
  if (BPF_CORE_READ(socket, sk_receive_queue.qlen) <= 1 || arrival->key != key) arrival->oldest = arrival->latest;
  arrival->key = key;
  return 0;
}

/* A client on this machine may have its reply, and have sent the next request, before the write returns. */
static __always_inline __u64 take_data_time(__u64 key, bool wrote) {
  struct arrival* arrival = arrival_at(key);
  if (!arrival || arrival->key != key) return 0;
  __u64* slot = wrote ? &arrival->latest : &arrival->oldest;
  const __u64 time = *slot;
  *slot = 0;
  return time;
}

/* For a call on an accepted socket: the time since the one before, or 0. */
static __always_inline __u64 end_silence(__u64 key, __u64 time) {
  struct arrival* arrival = arrival_at(key);
  if (!arrival) return 0;
  const __u64 last = arrival->last_call;
  arrival->last_call = time;
  return last ? time - last : 0;
}

/* False for one of a pair of sockets, which nobody listened for. */
static __always_inline bool name_unix_listener(struct skl_socket_call* call, struct sock* socket, bool accepted) {
  struct unix_sock* server = (struct unix_sock*)(accepted ? socket : BPF_CORE_READ((struct unix_sock*)socket, peer));
  struct unix_address* address = BPF_CORE_READ(server, addr);
  if (!address) return false;
  call->path_bytes = (__u8)(BPF_CORE_READ(address, len) - 2) % sizeof call->path;
  bpf_probe_read_kernel(call->path, call->path_bytes % sizeof call->path,
                        (char*)address + bpf_core_field_offset(address->name) + 2);
  return true;
}

/* `address` is the socket's, or 0 to find it from the system call. */
__noinline int send_socket_call(__u64 address, __u32 bytes, int wrote) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = pid_of(task);
  if (!is_target(task, pid)) return 0;
  struct sock* socket = address ? (struct sock*)address : socket_of((__u32)CALL_ARGUMENT(user_registers(task)));
  struct socket_head head;
  const enum connection_kind kind = socket ? kind_of_connection(socket, &head) : NO_CONNECTION;
  if (kind == NO_CONNECTION) return 0;
  const bool accepted = was_accepted(socket, kind);
  struct skl_socket_call call = {.socket = (__u64)socket,
                                 .data_time = take_data_time(key_of_end(socket, &head, wrote), wrote),
                                 .goroutine = !wrote != accepted ? current_goroutine(pid) : 0,
                                 .pid = pid,
                                 .tid = tid_of(task),
                                 .bytes = bytes,
                                 .lost = socket_calls_lost,
                                 .flags = (wrote ? SKL_SOCKET_WROTE : 0) | (accepted ? SKL_SOCKET_ACCEPTED : 0)};
  if (kind == INTERNET_CONNECTION) {
    call.port = accepted ? head.own_port : __builtin_bswap16(head.remote_port);
    call.identity = head.remote_address ^ ((__u32)head.own_port << 16 | head.remote_port);
  } else {
    if (!name_unix_listener(&call, socket, accepted)) return 0;
    call.identity = (__u32)BPF_CORE_READ(socket, sk_socket, file, f_inode, i_ino);
  }
  call.record = (struct skl_record){.time = bpf_ktime_get_ns(), .kind = SKL_RECORD_SOCKET_CALL};
  const __u64 silence = accepted ? end_silence(key_of_end(socket, &head, false), call.record.time) : 0;
  /* A goroutine's waits are read with their stacks. */
  if (wrote && !call.goroutine && order_reply_stack(call.record.time, silence)) call.flags |= SKL_SOCKET_HAS_STACK;
  __u64 path_bytes = call.path_bytes;
  SKL_OPAQUE(path_bytes);
  /* Most calls do not look at how full the ring is. */
  const __u64 wake = (call.record.time >> 6) % FILL_CHECK_ONE_IN ? BPF_RB_NO_WAKEUP : wake_flag(false);
  if (bpf_ringbuf_output(&ring, &call, __builtin_offsetof(struct skl_socket_call, path) + path_bytes % sizeof call.path,
                         wake))
    __sync_fetch_and_add(&socket_calls_lost, 1);
  return 0;
}

/* sock_recv_length(socket, result, flags) */
SEC("raw_tp/sock_recv_length")
int on_socket_read(__u64* context) {
  if ((int)context[1] > 0 && !(context[2] & MSG_ERRQUEUE)) send_socket_call(context[0], (__u32)context[1], false);
  return 0;
}

/* sock_send_length(socket, result, flags) */
SEC("raw_tp/sock_send_length")
int on_socket_write(__u64* context) {
  if ((int)context[1] > 0) send_socket_call(context[0], (__u32)context[1], true);
  return 0;
}

/* sys_exit(registers, result) */
SEC("raw_tp/sys_exit")
int on_call_return(__u64* context) {
  if ((__s64)context[1] <= 0) return 0;
  const enum call_kind call = kind_of_call(user_registers(bpf_get_current_task_btf()));
  if (call == READING_CALL || call == WRITING_CALL) send_socket_call(0, (__u32)context[1], call == WRITING_CALL);
  return 0;
}
