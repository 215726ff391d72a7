/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finding the connection that a system call uses, and which of its ends this is. */
#pragma once

#include "walk/user_registers.h"

enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, S_IFMT = 0170000, S_IFSOCK = 0140000, POLLIN = 1 };

/* The start of every socket. The kernel compares these fields in pairs, and has not moved them since Linux 3.13. */
struct socket_head {
  __u32 remote_address, own_address;
  __u32 hash;
  __u16 remote_port; /* in network order */
  __u16 own_port;
  __u16 family;
};

struct sk_buff_head {
  __u32 qlen;
} RELOCATED;

struct sock {
  struct sk_buff_head sk_receive_queue;
  __u16 sk_type;
  __u32 sk_max_ack_backlog;
  struct socket* sk_socket;
} RELOCATED;

struct unix_address {
  struct {
    struct {
      int counter;
    } RELOCATED refs;
  } RELOCATED refcnt;
  int len;
  struct sockaddr_un {
    unsigned short sun_family;
    char sun_path[108];
  } RELOCATED name[];
} RELOCATED;

struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
} RELOCATED;

struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
} RELOCATED;

struct file {
  struct inode* f_inode;
  void* private_data;
} RELOCATED;

struct socket {
  struct file* file;
  struct sock* sk;
} RELOCATED;

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
} RELOCATED;

struct files_struct {
  struct fdtable* fdt;
} RELOCATED;

enum connection_kind { NO_CONNECTION, INTERNET_CONNECTION, UNIX_CONNECTION };

static __always_inline enum connection_kind kind_of_connection(struct sock* socket, struct socket_head* head) {
  if (BPF_CORE_READ(socket, sk_type) != SOCK_STREAM) return NO_CONNECTION;
  bpf_probe_read_kernel(head, sizeof *head, socket);
  if (head->family == AF_INET || head->family == AF_INET6) return INTERNET_CONNECTION;
  return head->family == AF_UNIX && bpf_core_type_exists(struct unix_sock) ? UNIX_CONNECTION : NO_CONNECTION;
}

/* An accepted socket is a copy of the one that listened, so this holds for a connection of any age: it has that one's
 * backlog, or shares its address. */
static __always_inline bool was_accepted(struct sock* socket, enum connection_kind kind) {
  if (kind == UNIX_CONNECTION) return BPF_CORE_READ((struct unix_sock*)socket, addr, refcnt.refs.counter) > 1;
  return kind == INTERNET_CONNECTION && BPF_CORE_READ(socket, sk_max_ack_backlog);
}

/* Of the task that runs now; null if it is no socket. */
static __always_inline struct sock* socket_of(__u32 descriptor) {
  struct fdtable* table = BPF_CORE_READ((struct task_struct*)bpf_get_current_task(), files, fdt);
  if (descriptor >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file* file;
  bpf_probe_read_kernel(&file, sizeof(void*), BPF_CORE_READ(table, fd) + descriptor);
  if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK) return 0;
  struct socket* socket = BPF_CORE_READ(file, private_data);
  return BPF_CORE_READ(socket, sk);
}

enum call_kind { OTHER_CALL, READING_CALL, WRITING_CALL, POLLING_CALL };

/* Of the system call that the task is in. The first argument of one that reads or writes is its descriptor. */
static __always_inline enum call_kind kind_of_call(const struct saved_registers* saved) {
#if SKL_ARM64
  enum { READ = 63, READV = 65, RECVFROM = 207, RECVMSG = 212, POLL = 73, PPOLL = 73 };
  enum { WRITE = 64, WRITEV = 66, SENDTO = 206, SENDMSG = 211, SENDFILE = 71 };
#else
  enum { READ = 0, READV = 19, RECVFROM = 45, RECVMSG = 47, POLL = 7, PPOLL = 271 };
  enum { WRITE = 1, WRITEV = 20, SENDTO = 44, SENDMSG = 46, SENDFILE = 40 };
#endif
  const __s32 call = (__s32)CALL_NUMBER(saved);
  if (IS_32_BIT(saved)) return OTHER_CALL;
  if (call == READ || call == READV || call == RECVFROM || call == RECVMSG) return READING_CALL;
  if (call == WRITE || call == WRITEV || call == SENDTO || call == SENDMSG || call == SENDFILE) return WRITING_CALL;
  return call == POLL || call == PPOLL ? POLLING_CALL : OTHER_CALL;
}

/* Whether the task that runs now waits for data from a client. With a timeout, it polls that one socket instead. */
__noinline int waits_for_client(void) {
  const struct saved_registers* saved = user_registers(bpf_get_current_task_btf());
  const enum call_kind call = kind_of_call(saved);
  struct {
    __u32 descriptor;
    __u16 events;
  } polled = {(__u32)CALL_ARGUMENT(saved), call == READING_CALL ? POLLIN : 0};
  if (call == POLLING_CALL && SECOND_ARGUMENT(saved) == 1 && settings.unwind != SKL_UNWIND_BY_KERNEL)
    bpf_probe_read_user(&polled, sizeof polled, (void*)CALL_ARGUMENT(saved));
  struct sock* socket = polled.events & POLLIN ? socket_of(polled.descriptor) : 0;
  struct socket_head head;
  return socket && was_accepted(socket, kind_of_connection(socket, &head));
}
