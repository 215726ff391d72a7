/* A wrapper script that sets LD_PRELOAD for its server would drop us, or put an allocator before us. These are the
 * calls by which shells and `env` run a program. They may come after vfork, so they allocate on the stack alone. */
#include <string.h>
#include <unistd.h>

#include "sampler.h"

#define PRELOAD "LD_PRELOAD="
/* Beyond these the copies might not fit on a small stack, and the profiler names the program as unseen. */
enum { MOST_VARIABLES = 2048, LONGEST_LIST = 8192 };

typedef int exec_function(const char* file, char* const arguments[], char* const environment[]);

static const char* own_path;
static exec_function* next_execve;
static __typeof__(execvp)* next_execvp;

__attribute__((constructor)) static void start_exec(void) {
  Dl_info own = {0};
  if (dladdr(&own_path, &own) != 0) own_path = own.dli_fname;
  next_execve = (exec_function*)dlsym(RTLD_NEXT, "execve");
  next_execvp = (__typeof__(next_execvp))dlsym(RTLD_NEXT, "execvp");
}

/* Without the variable or with an empty one, the caller wants no library at all, and gets none. */
static int exec_with_us_first(exec_function* exec, const char* file, char* const arguments[],
                              char* const environment[]) {
  size_t count = 0;
  size_t place = 0;
  const char* others = "";
  bool is_profiled = false;
  for (; environment != NULL && environment[count] != NULL; ++count) {
    if (strncmp(environment[count], PRELOAD, strlen(PRELOAD)) == 0)
      others = environment[place = count] + strlen(PRELOAD);
    is_profiled |= strncmp(environment[count], INTERVAL_VARIABLE "=", sizeof INTERVAL_VARIABLE) == 0;
  }
  if (!is_profiled || own_path == NULL || *others == '\0' || strncmp(others, own_path, strlen(own_path)) == 0 ||
      count > MOST_VARIABLES || strlen(others) > LONGEST_LIST || access(own_path, R_OK) != 0)
    return exec(file, arguments, environment);
  char list[sizeof PRELOAD + strlen(own_path) + 1 + strlen(others)];
  stpcpy(stpcpy(stpcpy(stpcpy(list, PRELOAD), own_path), ":"), others);
  char* changed[count + 1];
  memcpy(changed, environment, sizeof changed);
  changed[place] = list;
  return exec(file, arguments, changed);
}

EXPORTED int execve(const char* file, char* const arguments[], char* const environment[]) {
  if (next_execve == NULL) start_exec();
  return exec_with_us_first(next_execve, file, arguments, environment);
}

static int search_and_exec(const char* file, char* const arguments[], char* const environment[]) {
  return environment == environ ? next_execvp(file, arguments) : execvpe(file, arguments, environment);
}

EXPORTED int execvp(const char* file, char* const arguments[]) {
  if (next_execvp == NULL) start_exec();
  return exec_with_us_first(search_and_exec, file, arguments, environ);
}
