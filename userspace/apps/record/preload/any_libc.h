/* The portable executable takes this library to systems with an older glibc, or with musl. */
#pragma once

#include <dlfcn.h>

#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif

/* glibc 2.34 moved these out of libdl and gave them new versions, though it did not change them. */
__asm__(".symver dladdr, dladdr@" FIRST_GLIBC);
__asm__(".symver dlerror, dlerror@" FIRST_GLIBC);
__asm__(".symver dlopen, dlopen@" FIRST_GLIBC);
__asm__(".symver dlsym, dlsym@" FIRST_GLIBC);

typedef void fork_handler(void);
__attribute__((weak)) int __register_atfork(fork_handler* prepare, fork_handler* parent, fork_handler* child,
                                            void* file);

/* Calling pthread_atfork would link in a piece of glibc that needs that function, which musl lacks. */
static inline void call_in_forked_child(fork_handler* handler) {
  typedef int atfork(fork_handler*, fork_handler*, fork_handler*);
  if (__register_atfork)
    __register_atfork(0, 0, handler, 0);
  else
    ((atfork*)dlsym(RTLD_DEFAULT, "pthread_atfork"))(0, 0, handler);
}
