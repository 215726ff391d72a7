/* Moves a loaded file's code into other memory at the same address, in the ways that programs do to get huge pages. */
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct range {
  char* start;
  size_t size;
};

static int find_segment(struct dl_phdr_info* file, size_t size, void* data) {
  (void)size;
  struct range* range = data;
  const uintptr_t page = (uintptr_t)getpagesize();
  for (int i = 0; i < file->dlpi_phnum; ++i) {
    const uintptr_t start = file->dlpi_addr + file->dlpi_phdr[i].p_vaddr;
    const uintptr_t end = start + file->dlpi_phdr[i].p_memsz;
    if (file->dlpi_phdr[i].p_type != PT_LOAD || (uintptr_t)range->start - start >= end - start) continue;
    range->start -= (uintptr_t)range->start - start / page * page;
    range->size = (end + page - 1) / page * page - (uintptr_t)range->start;
    return 1;
  }
  return 0;
}

static char* must(void* memory) {
  if (memory == MAP_FAILED) abort();
  return memory;
}

/* `how` is "anonymous", "mremap" or "memfd". Like huge pages, the last has an inode and no name. */
void copy_code(void* function, const char* how) {
  struct range code = {function, 0};
  dl_iterate_phdr(find_segment, &code);
  const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  char* copy = must(mmap(NULL, code.size, PROT_READ | PROT_WRITE, anonymous, -1, 0));
  memcpy(copy, code.start, code.size);
  if (strcmp(how, "mremap") == 0) {
    mprotect(copy, code.size, PROT_READ | PROT_EXEC);
    must(mremap(copy, code.size, code.size, MREMAP_MAYMOVE | MREMAP_FIXED, code.start));
  } else if (strcmp(how, "memfd") == 0) {
    const int fd = memfd_create("code", 0);
    if (write(fd, copy, code.size) != (ssize_t)code.size) abort();
    must(mmap(code.start, code.size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0));
  } else {
    must(mmap(code.start, code.size, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0));
    madvise(code.start, code.size, MADV_HUGEPAGE);
    memcpy(code.start, copy, code.size);
    mprotect(code.start, code.size, PROT_READ | PROT_EXEC);
  }
  __builtin___clear_cache(code.start, code.start + code.size);
}

/* Puts other code there instead, as a JIT compiler might once the file is unloaded. */
void replace_code(void* function, void* other, size_t other_size) {
  struct range code = {function, 0};
  dl_iterate_phdr(find_segment, &code);
  must(mmap(code.start, code.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  memset(code.start, 0xcc, code.size);
  memcpy(function, other, other_size);
  mprotect(code.start, code.size, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code.start, code.start + code.size);
}
