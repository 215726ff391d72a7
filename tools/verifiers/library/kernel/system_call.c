/* The way into the kernel's bpf(), and the stand-ins that need the kernel's own types. */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/file.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/version.h>

#include "../descriptors.h"
#include "../verifier.h"

long __x64_sys_bpf(const struct pt_regs* registers);

static struct user_struct user;
static struct cred credentials = {.user = &user};
static struct task_struct task = {.cred = &credentials};

int anon_inode_getfd(const char* name, const struct file_operations* operations, void* object, int flags) {
  struct file* file = kzalloc(sizeof *file, GFP_KERNEL);
  file->f_op = operations;
  file->f_mode = FMODE_CAN_READ | FMODE_CAN_WRITE;
  file->private_data = object;
  return descriptor_for(file);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
struct pcpu_hot pcpu_hot = {.current_task = &task};
__asm__(".globl const_pcpu_hot; const_pcpu_hot = pcpu_hot");
struct fd fdget(unsigned descriptor) {
  return (struct fd){(unsigned long)file_behind(descriptor)};
}
#else
struct task_struct* current_task = &task;
unsigned long __fdget(unsigned descriptor) { return (unsigned long)file_behind(descriptor); }
#endif

/* What the JIT compilers of x86-64 and arm64 answer. */
bool bpf_jit_supports_subprog_tailcalls(void) { return true; }
struct bpf_prog* bpf_int_jit_compile(struct bpf_prog* program) {
  program->jited = 1;
  program->bpf_func = (void*)bpf_int_jit_compile;
  return program;
}

/* The kernel's BTF has a type for each tracepoint: a pointer to a function of one more argument than it has. */
static long attach_to_tracepoint(const char* name, int descriptor) {
  const struct btf* types = bpf_get_btf_vmlinux();
  const struct bpf_prog* program = bpf_prog_get(descriptor);
  char type_name[KSYM_NAME_LEN];
  snprintf(type_name, sizeof type_name, "btf_trace_%s", name);
  const int id = btf_find_by_name_kind(types, type_name, BTF_KIND_TYPEDEF);
  if (id < 0) return -ENOENT;
  if (IS_ERR(program)) return PTR_ERR(program);
  const int arguments = btf_type_vlen(btf_type_resolve_func_ptr(types, id, NULL)) - 1;
  return program->aux->max_ctx_offset > arguments * sizeof(u64) ? -EINVAL : descriptor_for(NULL);
}

/* libbpf maps the settings once it has frozen them, and expects to find them there. */
static void show_frozen_value(int descriptor) {
  const struct bpf_map* map = ((struct file*)file_behind(descriptor))->private_data;
  set_contents(descriptor, container_of(map, struct bpf_array, map)->value, map->value_size);
}

long verifier_bpf(int command, union bpf_attr* attributes, unsigned size) {
  switch (command) {
    case BPF_PROG_TEST_RUN: return 0;
    case BPF_LINK_CREATE: return descriptor_for(NULL);
    case BPF_RAW_TRACEPOINT_OPEN:
      return attach_to_tracepoint((const char*)attributes->raw_tracepoint.name, attributes->raw_tracepoint.prog_fd);
    case BPF_MAP_FREEZE: show_frozen_value(attributes->map_fd); break;
  }
  return __x64_sys_bpf(&(struct pt_regs){.di = command, .si = (long)attributes, .dx = size});
}

/* Iterators make themselves known in functions that the kernel calls as it boots. */
__attribute__((constructor)) static void run_initcalls(void) {
  extern initcall_t __start_initcalls[], __stop_initcalls[];
  for (initcall_t* call = __start_initcalls; call < __stop_initcalls; ++call) (*call)();
}
