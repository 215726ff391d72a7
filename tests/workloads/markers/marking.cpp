// marking SCENE [ARGUMENT]: adds markers in the way that the scene names.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <skewless/marker.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "spin.h"

extern "C" FRAME void asks_for_stack() { skewless_mark_with_stack("with stack", nullptr, nullptr); }
extern "C" FRAME void calls_the_asker() { asks_for_stack(); }

namespace {

const char* argument = "";

void mark_times(const std::string& name, long count) {
  for (long i = 0; i < count; ++i) skewless_mark(name.c_str());
}

void say(const char* word) {
  std::puts(word);
  std::fflush(stdout);
}

void await_file(const char* name) {
  while (access(name, F_OK) != 0) usleep(1000);
}

// Each thread's markers are called after its name and id, so that one on the wrong thread shows.
void mark_as(const std::string& name, long count) {
  prctl(PR_SET_NAME, name.c_str());
  mark_times(name + " " + std::to_string(gettid()), count);
}

void threads_and_child() {
  mark_as("parent", 1000);
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) threads.emplace_back(mark_as, "worker" + std::to_string(i), 1000);
  for (std::thread& thread : threads) thread.join();
  if (fork() == 0) {
    mark_as("child", 1000);
    _exit(0);
  }
  wait(nullptr);
}

void every_kind() {
  SKEWLESS_SCOPE("scope");
  skewless_mark_with("instant", "disk", "some text");
  skewless_begin("pair");
  usleep(20000);
  skewless_end("pair");
  std::string accents;
  for (int i = 0; i < 200; ++i) accents += "\u00e9";
  skewless_mark(accents.c_str());
  calls_the_asker();
}

void from_one_buffer() {
  char name[] = "name 0";
  for (int i = 0; i < 3000; ++i) {
    name[5] = static_cast<char>('0' + i / 2 % 3);
    skewless_mark(name);
  }
}

// Any system call but exit_group kills it.
void under_seccomp() {
  skewless_mark("quiet");
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  const sock_fprog program{4, filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    _exit(1);
  for (int i = 1; i < 1000000; ++i) skewless_mark("quiet");
  if (*argument != 0) syscall(SYS_gettid);
  _exit(0);
}

void load_and_unload() {
  for (int i = 0; i < 50; ++i) {
    void* library = dlopen(argument, RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(library, "mark_in_library"))();
    dlclose(library);
    skewless_mark("in program");
  }
  std::system(("grep -c skewless-markers /proc/" + std::to_string(getpid()) + "/maps").c_str());
}

// For each profiler in turn: once it records, 100 markers of its own and 10 of a child.
void wait_for_profilers() {
  say("ready");
  for (;;) {
    await_file("go");
    unlink("go");
    while (!skewless_markers_on()) usleep(1000);
    mark_times("attached", 100);
    if (fork() == 0) {
      mark_times("forked", 10);
      _exit(0);
    }
    wait(nullptr);
    close(creat("done", 0666));
  }
}

void overflow() {
  say("ready");
  await_file("go");
  const std::string text(1000, 'x');
  for (int i = 0; i < 100000; ++i) skewless_mark_with("large", nullptr, text.c_str());
  close(creat("done", 0666));
}

void short_threads() {
  for (int i = 0; i < 10000; ++i) {
    std::thread([] { skewless_mark("short"); }).join();
    if (i % 2500 == 2499) usleep(500000);
  }
}

void in_signal_handlers() {
  static std::atomic<long> handled;
  std::signal(SIGALRM, [](int) { skewless_mark("m"), ++handled; });
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  mark_times("m", 200000);
  std::signal(SIGALRM, SIG_IGN);
  std::printf("%ld\n", 200000 + handled);
}

// As a wild pointer would.
void scribble() {
  std::mt19937 random(1);
  auto* bytes = reinterpret_cast<unsigned char*>(skewless_this_module_.memory);
  for (int round = 0; round < 60; ++round) {
    mark_times("m", 1000);
    for (int i = 0; i < 20; ++i) bytes[128 + random() % 1100] = static_cast<unsigned char>(random());
    for (int i = 0; i < 2000; ++i)
      bytes[SKEWLESS_MARKER_HEAD_BYTES + random() % 65536] = static_cast<unsigned char>(random());
    usleep(10000);
  }
}

void with_another_id() {
  skewless_this_thread_.tid = static_cast<uint32_t>(getppid());
  mark_times("borrowed", 5);
}

void firefox_file() {
  FILE* file = std::fopen(("marker-" + std::to_string(getpid()) + ".txt").c_str(), "w+");
  if (mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED) _exit(1);
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const long start = time.tv_sec * 1000000000 + time.tv_nsec;
  usleep(5000);
  std::fprintf(file, "%ld %ld two words\n\nnonsense\n%ld %ld two words\r\n", start, start + 1000000, start,
               start + 2000000);
  std::fflush(file);
  usleep(static_cast<unsigned>(std::atoi(argument)));
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes{
      {"once", [] { skewless_mark("once"); }},
      {"then-wait", [] { skewless_mark("once"), usleep(400'000); }},
      {"long", [] { skewless_begin("long"), usleep(600'000), skewless_end("long"); }},
      {"crash", [] { skewless_mark("last words"), raise(SIGKILL); }},
      {"exec", [] { skewless_mark("before exec"), execl("/proc/self/exe", "marking", "once", nullptr); }},
      {"one-buffer", from_one_buffer},
      {"threads", threads_and_child},
      {"kinds", every_kind},
      {"seccomp", under_seccomp},
      {"dlopen", load_and_unload},
      {"wait", wait_for_profilers},
      {"overflow", overflow},
      {"short-threads", short_threads},
      {"signals", in_signal_handlers},
      {"scribble", scribble},
      {"another-id", with_another_id},
      {"firefox", firefox_file},
  };
  if (argc > 2) argument = argv[2];
  scenes.at(argc > 1 ? argv[1] : "")();
}
