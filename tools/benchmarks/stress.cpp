// Fixed amounts of the work that is hard on a profiler.
//
//   stress threads N     threads that live for a fifth of a millisecond, one after another
//   stress switches N    round trips between two threads on one CPU
//   stress processes N   programs that live for a moment
//   stress mappings N    executable mappings, with a little work after each
//   stress idle N        threads that wake twenty times a second, until it is killed
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <thread>

namespace {

void work(int multiplications) {
  std::uint64_t value = 3;
  for (int done = 0; done < multiplications; ++done) {
    value *= value;
    asm volatile("" : "+r"(value));
  }
}

void short_threads(int count) {
  for (int done = 0; done < count; ++done) std::thread(work, 200'000).join();
}

void switches(int count) {
  cpu_set_t only{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &only);
  std::array<int, 2> there{};
  std::array<int, 2> back{};
  if (sched_setaffinity(0, sizeof only, &only) != 0 || pipe(there.data()) != 0 || pipe(back.data()) != 0)
    err(1, "cannot set up");
  const auto relay = [count](int from, int to) {
    char ball = 0;
    for (int done = 0; done < count; ++done)
      if (read(from, &ball, 1) != 1 || write(to, &ball, 1) != 1) err(1, "cannot use a pipe");
  };
  const std::jthread partner(relay, there[0], back[1]);
  if (write(there[1], "", 1) != 1) err(1, "cannot use a pipe");
  relay(back[0], there[1]);
}

void processes(int count) {
  std::string program = "/bin/true";
  const std::array<char*, 2> words{program.data(), nullptr};
  for (int done = 0; done < count; ++done) {
    if (posix_spawn(nullptr, words[0], nullptr, nullptr, words.data(), environ) != 0) err(1, "cannot run /bin/true");
    wait(nullptr);
  }
}

void mappings(int count) {
  const int self = open("/proc/self/exe", O_RDONLY);
  for (int done = 0; done < count; ++done) {
    if (mmap(nullptr, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED) err(1, "cannot map");
    work(100'000);
  }
}

void idle(int count) {
  for (int started = 0; started < count; ++started)
    std::thread([] {
      for (;; usleep(50'000)) work(10'000);
    }).detach();
  pause();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(int)> kinds{{"threads", short_threads},
                                                   {"switches", switches},
                                                   {"processes", processes},
                                                   {"mappings", mappings},
                                                   {"idle", idle}};
  if (argc != 3 || !kinds.contains(argv[1])) errx(2, "usage: stress threads|switches|processes|mappings|idle N");
  kinds.at(argv[1])(std::stoi(argv[2]));
}
