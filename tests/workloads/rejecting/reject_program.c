/* Preloaded into skewless, this answers as a verifier does that rejects the BPF program named by $REJECTED_PROGRAM. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

typedef long system_call(long number, long a, const void* b, long c, long d, long e, long f);

long syscall(long number, long a, const void* b, long c, long d, long e, long f) {
  const union bpf_attr* attributes = b;
  const char* rejected = getenv("REJECTED_PROGRAM");
  if (number == SYS_bpf && (int)a == BPF_PROG_LOAD && rejected != NULL &&
      strcmp(attributes->prog_name, rejected) == 0) {
    errno = EACCES;
    return -1;
  }
  return ((system_call*)dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
