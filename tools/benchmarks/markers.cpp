// The program that tools/bench-markers runs. Short batches of each kind take turns, and the medians are compared.
#include <skewless/marker.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <vector>

namespace {

double thread_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

template <typename Call>
double ns_each(int count, const Call& call) {
  const double start = thread_ns();
  for (int i = 0; i < count; ++i) {
    call();
    asm volatile("" ::: "memory");
  }
  return (thread_ns() - start) / count;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main() {
  constexpr int kBatch = 2000;
  const auto mark = [] { skewless_mark("cache miss"); };
  std::vector<double> clock, gettid, plain, with_text, with_stack;
  for (int round = 0; round < 400; ++round) {
    timespec time{};
    clock.push_back(ns_each(kBatch, [&] { clock_gettime(CLOCK_MONOTONIC, &time); }));
    gettid.push_back(ns_each(kBatch, [] { syscall(SYS_gettid); }));
    plain.push_back(ns_each(kBatch, mark));
    with_text.push_back(ns_each(kBatch, [] { skewless_mark_with("request", "network", "GET /index.html?lang=en"); }));
    with_stack.push_back(ns_each(kBatch / 20, [] { skewless_mark_with_stack("here", nullptr, nullptr); }));
    usleep(5000);
  }
  const auto row = [&](const char* name, double ns) {
    std::printf("  %-34s %8.1f ns %8.2f x clock_gettime %7.2f x gettid\n", name, ns, ns / median(clock),
                ns / median(gettid));
    std::fflush(stdout);
  };
  row("clock_gettime", median(clock));
  row("gettid", median(gettid));
  row("marker", median(plain));
  row("with category and text", median(with_text));
  row("with a stack of 4 frames", median(with_stack));
  if (fork() == 0) {  // a child has memory of its own, not yet touched
    row("a new process's first million", ns_each(1000000, mark));
    _exit(0);
  }
  wait(nullptr);
  return median(plain) <= 2 * median(clock) && median(plain) < median(gettid) ? 0 : 1;
}
