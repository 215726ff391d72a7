/* copied_program HOW SECONDS: copies its code and a library's, says "copied", and then works in both.
 * With HOW "replace", it runs other code at the library's address. */
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "spin.h"

static void* load(const char* library, const char* function) {
  char program[4096];
  char path[4200];
  snprintf(program, sizeof program, "%s", (const char*)getauxval(AT_EXECFN)); /* NOLINT(performance-no-int-to-ptr) */
  snprintf(path, sizeof path, "%s/%s", dirname(program), library);
  void* handle = dlopen(path, RTLD_NOW);
  if (!handle) abort();
  return dlsym(handle, function);
}

FRAME void count_down(void) {
  for (unsigned i = 0; i < 400000; ++i) __asm__ volatile("");
}

FRAME void in_program(double seconds, void (*in_library)(double)) {
  burn(seconds);
  in_library(seconds);
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const double seconds = strtod(arguments[2], NULL);
  void* in_library = load("copied_library.so", "in_library");
  if (strcmp(arguments[1], "replace") == 0) {
    ((void (*)(void*, void*, size_t))load("copy_code.so", "replace_code"))(in_library, count_down, 64);
    while (thread_cpu_seconds() < seconds) ((void (*)(void))in_library)();
    _exit(0); /* the library's destructors are gone */
  }
  void (*copy_code)(void*, const char*) = load("copy_code.so", "copy_code");
  copy_code(in_program, arguments[1]);
  copy_code(in_library, arguments[1]);
  puts("copied");
  fflush(stdout);
  while (thread_cpu_seconds() < seconds) in_program(0.01, in_library);
  return 0;
}
