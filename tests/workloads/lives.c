/* lives CASE [ARGUMENT]: the ways in which processes and threads begin, change and end. */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static char* self;
static const char* argument;

FRAME void in_parent(double seconds) { burn(seconds); }
FRAME void in_child(double seconds) { burn(seconds); }

static void work(void) { in_child(strtod(argument, NULL)); }

static void spawn(void) {
  for (long i = strtol(argument, NULL, 10); i > 0; --i) {
    if (fork() == 0) _exit(execlp(self, self, "work", "0.005", NULL));
    wait(NULL);
  }
}

static void* exec_argument(void* unused) {
  in_parent(0.2);
  execl(argument, argument, "0.2", NULL);
  return unused;
}
static void exec(void) { exec_argument(NULL); }
static void exec_from_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, exec_argument, NULL);
  pause();
}

static void fork_only(void) {
  if (fork() == 0) return in_child(0.2);
  wait(NULL);
}

static void vfork_only(void) {
  if (vfork() == 0) {
    in_child(0.2);
    _exit(0);
  }
}

static void daemonize(void) {
  if (fork() == 0 && setsid() > 0 && fork() == 0) in_child(0.6);
}

static void* outlive(void* unused) {
  puts("ready");
  fflush(stdout);
  work();
  return unused;
}
static void first_exits(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, outlive, NULL);
  pthread_exit(NULL);
}

/* In a PID namespace of its own. */
static void reuse_pid(void) {
  for (int i = 0; i < 2; ++i) {
    const pid_t wanted = 500;
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    if (syscall(SYS_clone3, &arguments, sizeof arguments) == 0) {
      prctl(PR_SET_NAME, i == 0 ? "first" : "second");
      (i == 0 ? in_parent : in_child)(0.15);
      _exit(0);
    }
    wait(NULL);
  }
}

static pthread_barrier_t all_exist;
static void* brief_thread(void* unused) {
  pthread_barrier_wait(&all_exist);
  in_child(0.003);
  return unused;
}
static void threads(void) {
  enum { kCount = 2000 };
  static pthread_t all[kCount];
  pthread_barrier_init(&all_exist, NULL, kCount);
  for (int i = 0; i < kCount; ++i)
    if (pthread_create(&all[i], NULL, brief_thread, NULL) != 0) exit(1);
  for (int i = 0; i < kCount; ++i) pthread_join(all[i], NULL);
}

static void rename_midway(void) {
  in_parent(0.1);
  prctl(PR_SET_NAME, "a\";\033[2J\n\xe2\x82");
  in_child(0.1);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {
      {"work", work},           {"spawn", spawn},      {"exec", exec},           {"exec-from-thread", exec_from_thread},
      {"fork", fork_only},      {"vfork", vfork_only}, {"daemon", daemonize},    {"first-exits", first_exits},
      {"reuse-pid", reuse_pid}, {"threads", threads},  {"rename", rename_midway}};
  self = argv[0];
  argument = argc > 2 ? argv[2] : "";
  for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; ++i) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    cases[i].run();
    return 0;
  }
  return 2;
}
