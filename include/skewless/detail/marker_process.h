/* Setting a process up for markers. Not an API: include <skewless/marker.h>.
 *
 * Each executable and shared library has memory of its own, so that any can be unloaded or be of another version. */
#ifndef SKEWLESS_DETAIL_MARKER_PROCESS_H
#define SKEWLESS_DETAIL_MARKER_PROCESS_H

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "marker_layout.h"

#ifdef __cplusplus
#define SKEWLESS_AS_(type, value) static_cast<type>(value)
#define SKEWLESS_BITS_AS_(type, value) reinterpret_cast<type>(value)
#define SKEWLESS_NULL_ nullptr
#else
#define SKEWLESS_AS_(type, value) ((type)(value))
#define SKEWLESS_BITS_AS_(type, value) ((type)(value))
#define SKEWLESS_NULL_ NULL
#endif
#define SKEWLESS_COLD_ static __attribute__((cold, noinline, unused))
#define SKEWLESS_PER_MODULE_ __attribute__((weak, visibility("hidden")))

#ifdef __cplusplus
extern "C" {
#endif

/* Strict ISO C hides these functions and constants, and a header cannot ask for them after others were included. The
 * numbers and structures are the kernel's, and the same on x86-64 and arm64. */
extern long skewless_syscall_(long number, ...) __asm__("syscall");
extern int skewless_clock_gettime_(int clock, int64_t seconds_and_nanoseconds[2]) __asm__("clock_gettime");
enum {
  SKEWLESS_CLOCK_MONOTONIC_ = 1,
  SKEWLESS_MFD_CLOEXEC_AND_SEALING_ = 3,
  SKEWLESS_MFD_NOEXEC_SEAL_ = 8,
  SKEWLESS_F_OFD_SETLK_ = 37,
  SKEWLESS_F_ADD_SEALS_ = 1033,
  SKEWLESS_SEAL_SIZE_AND_SEALS_ = 7,
  SKEWLESS_PROT_READ_WRITE_ = 3,
  SKEWLESS_PROT_READ_EXEC_ = 5,
  SKEWLESS_MAP_SHARED_ = 1,
  SKEWLESS_MAP_PRIVATE_ = 2,
  SKEWLESS_MAP_FIXED_ = 0x10,
  SKEWLESS_MAP_ANONYMOUS_NORESERVE_ = 0x4020,
  SKEWLESS_MADV_DONTDUMP_ = 16,
  SKEWLESS_AF_UNIX_ = 1,
  SKEWLESS_SOCK_SEQPACKET_NONBLOCK_CLOEXEC_ = 5 | 04000 | 02000000,
  SKEWLESS_SOL_SOCKET_ = 1,
  SKEWLESS_SO_PEERCRED_ = 17,
  SKEWLESS_SO_NETNS_COOKIE_ = 71,
  SKEWLESS_SCM_RIGHTS_ = 1,
  SKEWLESS_MSG_NOSIGNAL_ = 0x4000
};

struct skewless_thread_ {
  struct skewless_marker_chunk* chunk;
  uint32_t room; /* left in the chunk */
  uint32_t tid;
  int writing;
  uint16_t earlier[32]; /* by a hash of the name's address: 1 + where a record that may be repeated is in the chunk */
};

struct skewless_module_ {
  const uint32_t* recording; /* in the head, or `never` */
  struct skewless_marker_memory* memory;
  long beacon;
  uint32_t never;
  int started;
};

/* NOLINTBEGIN(misc-definitions-in-headers): weak, so the linker keeps one of each */
extern SKEWLESS_PER_MODULE_ __thread struct skewless_thread_ skewless_this_thread_;
extern SKEWLESS_PER_MODULE_ struct skewless_module_ skewless_this_module_;
__thread struct skewless_thread_ skewless_this_thread_;
struct skewless_module_ skewless_this_module_ = {&skewless_this_module_.never, SKEWLESS_NULL_, 0, 0, 0};
/* NOLINTEND(misc-definitions-in-headers) */

#ifdef __cplusplus
}
#endif

SKEWLESS_COLD_ long skewless_map_(const void* at, long bytes, long protection, long flags, long fd, long offset) {
  return skewless_syscall_(SYS_mmap, at, bytes, protection, flags, fd, offset);
}

SKEWLESS_COLD_ long skewless_memfd_(const char* name) {
  const long fd =
      skewless_syscall_(SYS_memfd_create, name, SKEWLESS_MFD_CLOEXEC_AND_SEALING_ | SKEWLESS_MFD_NOEXEC_SEAL_);
  return fd >= 0 ? fd : skewless_syscall_(SYS_memfd_create, name, SKEWLESS_MFD_CLOEXEC_AND_SEALING_); /* before 6.3 */
}

/* The kernel tells a profiler of executable mappings only. This one lies past the end of its file, so it has no bytes
 * that could be run. */
SKEWLESS_COLD_ long skewless_map_beacon_(long fd) {
  return skewless_map_(SKEWLESS_NULL_, 1, SKEWLESS_PROT_READ_EXEC_, SKEWLESS_MAP_PRIVATE_, fd,
                       SKEWLESS_MARKER_MEMORY_BYTES);
}

SKEWLESS_COLD_ uint64_t skewless_from_hex_(const char* digits, unsigned count) {
  uint64_t value = 0;
  for (; count > 0; --count, ++digits)
    value = value * 16 + (SKEWLESS_AS_(unsigned, *digits - (*digits > '9' ? 'a' - 10 : '0')) & 15);
  return value;
}

/* Sends the descriptor, which then waits in the socket however soon we end. Gives whether to record. */
SKEWLESS_COLD_ int skewless_hand_over_(struct skewless_marker_head* head, long fd) {
  struct {
    uint16_t family;
    char abstract;
    char name[33];
  } to = {SKEWLESS_AF_UNIX_, 0, {0}};
  struct {
    const char* data;
    size_t bytes;
  } part = {head->profiler.secret, sizeof head->profiler.secret};
  struct {
    size_t bytes;
    int level, type, fd, padding;
  } rights = {20, SKEWLESS_SOL_SOCKET_, SKEWLESS_SCM_RIGHTS_, SKEWLESS_AS_(int, fd), 0};
  struct {
    size_t name, name_bytes;
    const void* parts;
    size_t part_count;
    const void* control;
    size_t control_bytes, flags;
  } message = {0, 0, &part, 1, &rights, sizeof rights, 0};
  struct {
    uint32_t pid, uid, gid;
  } peer = {0, 0, 0};
  unsigned peer_bytes = sizeof peer;
  uint64_t network = 0;
  unsigned network_bytes = sizeof network;
  int record = 1;
  const long link = skewless_syscall_(SYS_socket, SKEWLESS_AF_UNIX_, SKEWLESS_SOCK_SEQPACKET_NONBLOCK_CLOEXEC_, 0);
  if (link < 0) return record;
  __builtin_memcpy(to.name, head->profiler.socket, sizeof head->profiler.socket);
  if (skewless_syscall_(SYS_connect, link, &to, sizeof to - 1) == 0) {
    skewless_syscall_(SYS_getsockopt, link, SKEWLESS_SOL_SOCKET_, SKEWLESS_SO_PEERCRED_, &peer, &peer_bytes);
    head->nested = peer.pid == 0;
    /* Another user may have taken the name of a profiler that died. From a user namespace we cannot tell, and wait
     * to be found by its beacon. */
    if (peer.uid == skewless_from_hex_(head->profiler.uid, 8))
      skewless_syscall_(SYS_sendmsg, link, &message, SKEWLESS_MSG_NOSIGNAL_);
  } else if (errno == ECONNREFUSED) {
    /* The profiler is paused or gone, unless its socket is in another network namespace. Then it finds our beacon. */
    skewless_syscall_(SYS_getsockopt, link, SKEWLESS_SOL_SOCKET_, SKEWLESS_SO_NETNS_COOKIE_, &network, &network_bytes);
    record = network != skewless_from_hex_(head->profiler.network, 16);
  }
  skewless_syscall_(SYS_close, link);
  return record;
}

SKEWLESS_COLD_ void skewless_make_memory_(const struct skewless_marker_address* profiler) {
  struct skewless_module_* module = &skewless_this_module_;
  struct {
    int16_t type, whence;
    int32_t padding;
    int64_t start, bytes, pid;
  } read_lock = {0, 0, 0, SKEWLESS_MARKER_PROGRAM_LOCK, 1, 0};
  const long bytes = SKEWLESS_MARKER_MEMORY_BYTES;
  long address = -1;
  const long fd = skewless_memfd_(SKEWLESS_MARKER_MEMORY_NAME);
  struct {
    uint64_t now, most;
  } file_size_limit = {0, 0};
  if (fd < 0) return;
  /* Growing a file past RLIMIT_FSIZE (1) would end the program with SIGXFSZ. */
  if (skewless_syscall_(SYS_prlimit64, 0, 1, SKEWLESS_AS_(long, 0), &file_size_limit) == 0 &&
      file_size_limit.now >= SKEWLESS_MARKER_MEMORY_BYTES && skewless_syscall_(SYS_ftruncate, fd, bytes) == 0 &&
      skewless_syscall_(SYS_fcntl, fd, SKEWLESS_F_ADD_SEALS_, SKEWLESS_AS_(long, SKEWLESS_SEAL_SIZE_AND_SEALS_)) == 0 &&
      skewless_syscall_(SYS_fcntl, fd, SKEWLESS_F_OFD_SETLK_, &read_lock) == 0)
    address = skewless_map_(SKEWLESS_NULL_, bytes, SKEWLESS_PROT_READ_WRITE_, SKEWLESS_MAP_SHARED_, fd, 0);
  if (address != -1) {
    struct skewless_marker_memory* memory = SKEWLESS_BITS_AS_(struct skewless_marker_memory*, address);
    skewless_syscall_(SYS_madvise, memory, bytes, SKEWLESS_MADV_DONTDUMP_);
    memory->head.version = SKEWLESS_MARKER_VERSION;
    memory->head.pid = SKEWLESS_AS_(uint32_t, skewless_syscall_(SYS_getpid));
    memory->head.profiler = *profiler;
    if (profiler->socket[0] != 0 && skewless_hand_over_(&memory->head, fd)) memory->head.recording = 1;
    module->beacon = skewless_map_beacon_(fd);
    module->memory = memory;
    module->recording = &memory->head.recording;
  }
  skewless_syscall_(SYS_close, fd);
}

SKEWLESS_COLD_ void skewless_after_fork_(void) {
  struct skewless_module_* module = &skewless_this_module_;
  struct skewless_marker_memory* parents = module->memory;
  struct skewless_marker_address profiler;
  const int saved_errno = errno;
  if (!parents) return;
  profiler = parents->head.profiler;
  if (!parents->head.recording) profiler.socket[0] = 0;
  module->recording = &module->never;
  module->memory = SKEWLESS_NULL_;
  __builtin_memset(&skewless_this_thread_, 0, sizeof skewless_this_thread_);
  skewless_syscall_(SYS_munmap, parents, sizeof *parents);
  if (module->beacon > 0) skewless_syscall_(SYS_munmap, module->beacon, 1L);
  skewless_make_memory_(&profiler);
  errno = saved_errno;
}

/* Priority 101 is the first that a program may use: its own constructors can mark. */
static __attribute__((constructor(101), cold)) void skewless_on_load_(void) {
  struct skewless_marker_address profiler = {{0}, {0}, {0}, {0}};
  const int saved_errno = errno;
  const char* setting;
  if (skewless_this_module_.started) return;
  skewless_this_module_.started = 1;
  setting = getauxval(AT_SECURE) ? SKEWLESS_NULL_ : getenv(SKEWLESS_MARKER_VARIABLE);
  if (setting && __builtin_strcmp(setting, "off") == 0) return;
  if (setting && __builtin_strlen(setting) == sizeof profiler) __builtin_memcpy(&profiler, setting, sizeof profiler);
  skewless_make_memory_(&profiler);
  pthread_atfork(SKEWLESS_NULL_, SKEWLESS_NULL_, skewless_after_fork_);
  errno = saved_errno;
}

#if defined(__PIC__) && !defined(__PIE__)
/* For dlclose. It also runs at exit, when other threads may be in a marker, so blank memory takes the place of ours. */
static __attribute__((destructor(101), cold)) void skewless_on_unload_(void) {
  struct skewless_module_* module = &skewless_this_module_;
  if (module->recording == &module->never) return;
  __atomic_store_n(&module->recording, &module->never, __ATOMIC_RELAXED);
  if (module->beacon > 0) skewless_syscall_(SYS_munmap, module->beacon, 1L);
  module->beacon = 0;
  skewless_map_(module->memory, SKEWLESS_MARKER_MEMORY_BYTES, SKEWLESS_PROT_READ_WRITE_,
                SKEWLESS_MAP_PRIVATE_ | SKEWLESS_MAP_FIXED_ | SKEWLESS_MAP_ANONYMOUS_NORESERVE_, -1, 0);
}
#endif

#endif
