#include "descriptors.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each is a sparse file in memory. The kernel's pointer lies past the end of any map, and so survives dup(). */
static const off_t kPointerOffset = (off_t)1 << 40;

int descriptor_for(void* file) {
  const int descriptor = memfd_create("bpf", MFD_CLOEXEC);
  if (pwrite(descriptor, &file, sizeof file, kPointerOffset) != sizeof file) abort();
  return descriptor;
}

void* file_behind(int descriptor) {
  void* file = NULL;
  return pread(descriptor, &file, sizeof file, kPointerOffset) == sizeof file ? file : NULL;
}

void set_contents(int descriptor, const void* bytes, unsigned long size) {
  if (pwrite(descriptor, bytes, size, 0) != (ssize_t)size) abort();
}
