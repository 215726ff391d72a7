#include "host_kernel.h"

#include <string.h>
#include <unistd.h>

#include "walk/walk.h"

static const struct host_process* process;
static struct saved_registers saved;
static struct cpu_state cpu;

void* bpf_map_lookup_elem(void* map, const void* key) {
  const __u32 index = *(const __u32*)key;
  if (map == &mappings) return index < process->mapping_count ? (void*)&process->mappings[index] : 0;
  if (map == &table_pages) return (void*)&process->table_words[(__u64)index * SKL_WORDS_PER_PAGE];
  return map == &rules && index < SKL_MAX_RULES ? (void*)&process->rules[index] : 0;
}

long bpf_probe_read_user(void* to, __u32 bytes, const void* from) {
  if (pread(process->memory, to, bytes, (off_t)from) == bytes) return 0;
  memset(to, 0, bytes);
  return -1;
}

long bpf_probe_read_kernel(void* to, __u32 bytes, const void* from) {
  memcpy(to, from, bytes);
  return 0;
}

struct task_struct* bpf_get_current_task_btf(void) {
  static struct task_struct task;
  return &task;
}

long bpf_task_pt_regs(struct task_struct* task) {
  (void)task;
  return (long)&saved;
}

static void save(const struct skl_registers* registers) {
  const __u64* r = registers->by_dwarf_number;
#if SKL_ARM64
  memcpy(saved.regs, r, sizeof saved.regs);
#else
  saved = (struct saved_registers){r[15], r[14], r[13], r[12], r[6], r[3], r[11], r[10],
                                   r[9],  r[8],  r[0],  r[2],  r[1], r[4], r[5],  .sp = r[7]};
#endif
  saved.pc = registers->pc;
}

void host_kernel_start(const struct host_process* new_process) {
  process = new_process;
  memset(&cpu, 0, sizeof cpu);
  cpu.process.mapping_count = process->mapping_count;
  cpu.salt = 0x9e3779b97f4a7c15ULL;
}

const struct skl_sample* host_kernel_sample(const struct skl_registers* registers, int is_lost) {
  save(registers);
  cpu.sample = (struct skl_sample){.record = {.kind = SKL_RECORD_SAMPLE}};
  cpu.depth = 0;
  load_first_frame(&cpu.frame, &saved);
  cpu.sample.end = (__u8)walk_by_tables(&cpu);
  cpu.sample.user_frames = (__u16)cpu.depth;
  if (cpu.sample.end == SKL_END_COMPLETE) remember_stack(&cpu);
  if (is_lost) forget_stack(&cpu);
  return &cpu.sample;
}
