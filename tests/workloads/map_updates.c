/* map_updates SECONDS: spends about half of that CPU time in updates of a BPF map, during which the kernel runs no
 * program for a tick. */
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char** argv) {
  static char value[8192];
  const unsigned key = 0;
  union bpf_attr create = {.map_type = BPF_MAP_TYPE_HASH, .key_size = 4, .value_size = sizeof value, .max_entries = 64};
  const long map = syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof create);
  if (argc != 2 || map < 0) return 2;
  static union bpf_attr update;
  update.map_fd = (__u32)map;
  update.key = (__u64)&key;
  update.value = (__u64)value;
  while (thread_cpu_seconds() < strtod(argv[1], NULL))
    for (int i = 0; i < 100; ++i)
      if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof update) != 0) return 1;
  return 0;
}
