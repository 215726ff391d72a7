/* A C program, without a C++ library, that runs the main of a module that has one.
 *
 *   allocating_host MODULE [ARGUMENT...] */
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char** arguments) {
  void* module = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  int (*its_main)(int, char**) = module != NULL ? (int (*)(int, char**))dlsym(module, "main") : NULL;
  return its_main != NULL ? its_main(count - 1, arguments + 1) : 2;
}
