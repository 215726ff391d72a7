// Allocates amounts that are known beforehand. Each function that does is the first frame outside the allocator.
//
//   allocating ways         a few blocks in every way that there is, and what is left of them
//   allocating when_told    makes the file `ready`, and does the same once there is a file `go`
//   allocating sizes MIB    five functions that each allocate that much, in blocks from 16 bytes to 4 MiB
//   allocating leak MIB     that much in all, of which one function leaks a hundredth
//   allocating family       threads, a fork and an exec
//   allocating crowd        threads that hold many blocks, and free one another's
//   allocating suspend      maps memory while another thread that does so is held in a signal handler
//   allocating steady       goes on until its input ends, and then runs another program
//   allocating reserve SECS maps far more than it touches, and waits that long
//   allocating serve SECS   leaks at its start, by a thread that ends, and then keeps a small cache
//   allocating churn COUNT  only allocates and frees small blocks, and prints how many seconds that took
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#define FRAME extern "C" __attribute__((noinline))

namespace {

constexpr std::size_t kUnit = 1 << 16;  // whole pages everywhere
constexpr std::size_t kMebibyte = 1 << 20;
volatile std::size_t too_much = std::size_t{1} << 62;
void* volatile seen;

void must(bool condition) {
  if (!condition) std::abort();
}

template <typename Block>
Block* used(Block* block) {
  must(block != nullptr && block != MAP_FAILED);
  seen = block;
  return block;
}

struct alignas(256) Aligned {
  char bytes[kUnit];
};

}  // namespace

#define MAP(bytes, protection) \
  (static_cast<char*>(used(mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))))
FRAME void by_malloc() {
  free(used(malloc(2 * kUnit)));
  used(malloc(kUnit));
}
FRAME void by_calloc() {
  free(used(calloc(3, kUnit)));
  used(calloc(kUnit, 1));
}
FRAME void by_realloc() {
  void* block = used(realloc(used(realloc(nullptr, kUnit)), 40 * kUnit));
  must(realloc(used(reallocarray(block, 2, kUnit)), too_much) == nullptr && errno == ENOMEM);
}
FRAME void by_alignment() {
  void* block = nullptr;
  must(posix_memalign(&block, 64, kUnit) == 0);
  free(block);
  free(used(aligned_alloc(4096, 2 * kUnit)));
  free(used(valloc(3 * kUnit)));
  used(memalign(128, 4 * kUnit));
}
FRAME void by_new() {
  delete used(new std::array<char, kUnit>);
  delete[] used(new char[2 * kUnit]);
  delete[] used(new (std::nothrow) char[3 * kUnit]);
  delete used(new Aligned);
  must(reinterpret_cast<std::uintptr_t>(used(new Aligned[2])) % alignof(Aligned) == 0);
}
FRAME void by_mmap() {
  munmap(MAP(kUnit, PROT_READ | PROT_WRITE), kUnit);
  MAP(100 * kUnit, PROT_NONE);
  char* const cut = MAP(10 * kUnit, PROT_READ | PROT_WRITE);
  munmap(cut, kUnit);
  munmap(cut + 4 * kUnit, 2 * kUnit);
  used(mmap(cut + 9 * kUnit, kUnit, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}
FRAME void by_mremap() { used(mremap(MAP(kUnit, PROT_READ | PROT_WRITE), kUnit, 5 * kUnit, MREMAP_MAYMOVE)); }
FRAME void at_the_peak() { free(used(malloc(1000 * kUnit))); }
FRAME void in_vain() {
  if (getenv("NEW_CANNOT_THROW") != nullptr) return;  // as in mimalloc, when that is built as C
  must(malloc(too_much) == nullptr && new (std::nothrow) char[too_much] == nullptr);
  try {
    used(new char[too_much]);
    std::abort();
  } catch (const std::bad_alloc&) {
  }
}

#define IN_BLOCKS(name, size)                                                          \
  FRAME void name(std::size_t bytes) {                                                 \
    for (std::size_t done = 0; done < bytes; done += (size)) free(used(malloc(size))); \
  }
IN_BLOCKS(tiny_blocks, 16)
IN_BLOCKS(small_blocks, 1024)
IN_BLOCKS(medium_blocks, 256 << 10)
IN_BLOCKS(large_blocks, 4 * kMebibyte)
IN_BLOCKS(handle_request, 99 * 32)
FRAME void mixed_blocks(std::size_t bytes) {
  free(used(malloc(bytes / 2)));
  for (std::size_t done = 0; done < bytes / 2; done += 64) free(used(malloc(64)));
}
FRAME void leak_a_little() { used(malloc(std::size_t{32} * 10)); }

FRAME void reserves_an_arena() { std::memset(MAP(1024 * kMebibyte, PROT_READ | PROT_WRITE), 1, 20 * kMebibyte); }
FRAME void maps_for_a_moment() {
  char* const mapping = MAP(64 * kMebibyte, PROT_READ | PROT_WRITE);
  std::memset(mapping, 1, 8 * kMebibyte);
  munmap(mapping, 64 * kMebibyte);
}
FRAME void leaks_at_the_start() { used(malloc(200 * kUnit)); }
FRAME void* warms_up() { return used(malloc(50 * kUnit)); }
FRAME void* fills_the_cache() { return used(malloc(kUnit)); }

FRAME void* for_another_thread() { return used(malloc(7 * kUnit)); }
FRAME void* before_the_fork() { return used(malloc(5 * kUnit)); }
FRAME void in_the_child() { used(malloc(3 * kUnit)); }
FRAME void* in_the_crowd(std::size_t bytes) { return used(malloc(bytes)); }

namespace {

void ways() {
  for (void (*way)() :
       {by_malloc, by_calloc, by_realloc, by_alignment, by_new, at_the_peak, by_mmap, by_mremap, in_vain})
    way();
}

void when_told() {
  std::fclose(used(std::fopen("ready", "w")));
  while (access("go", F_OK) != 0) usleep(1000);
  ways();
}

void sizes(std::size_t bytes) {
  constexpr std::size_t kRound = 4 * kMebibyte;
  for (std::size_t done = 0; done < bytes; done += kRound)
    for (auto* blocks : {tiny_blocks, small_blocks, medium_blocks, large_blocks, mixed_blocks}) blocks(kRound);
}

void leak(std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += 32'000) {
    handle_request(31'680);
    leak_a_little();
  }
}

void family(char* program) {
  void* block = nullptr;
  std::thread([&] { block = for_another_thread(); }).join();
  std::thread([&] { free(block); }).join();
  block = before_the_fork();
  if (fork() == 0) {
    free(block);
    in_the_child();
    execl("/proc/self/exe", program, "ways", nullptr);
    _exit(1);
  }
  int status = 1;
  must(wait(&status) > 0 && status == 0);
}

void crowd() {
  static std::array<std::atomic<void*>, 2000> held;
  std::vector<std::jthread> threads;
  for (std::size_t stride : {1U, 3U, 7U, 11U})
    threads.emplace_back([stride] {
      for (std::size_t i = 0; i < 2 * held.size(); ++i)
        free(held[i * stride % held.size()].exchange(in_the_crowd(2048)));
    });
  threads.clear();
  for (void* block : held) free(block);
}

// As a garbage collector stops the world.
void suspend() {
  static sem_t stopped;
  static sem_t resumed;
  must(sem_init(&stopped, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0);
  std::signal(SIGUSR1, [](int) { must(sem_post(&stopped) == 0 && sem_wait(&resumed) == 0); });
  const auto map_and_unmap = [] { munmap(MAP(kUnit, PROT_READ), kUnit); };
  std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) map_and_unmap();
  });
  alarm(20);
  for (int round = 0; round < 50; ++round) {
    usleep(200);
    must(pthread_kill(other.native_handle(), SIGUSR1) == 0 && sem_wait(&stopped) == 0);
    map_and_unmap();
    sem_post(&resumed);
  }
}

void steady(char* program) {
  std::puts("started");
  std::fflush(stdout);
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 1) == 0;) leak(kMebibyte);
  leak(64 * kMebibyte);
  family(program);
  std::puts("finished");
}

void reserve(std::size_t seconds) {
  must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);  // or more is in memory than was touched
  reserves_an_arena();
  maps_for_a_moment();
  sleep(static_cast<unsigned>(seconds));
}

void serve(std::size_t seconds) {
  std::thread(leaks_at_the_start).join();
  void* warm = warms_up();
  std::array<void*, 4> cache{};
  for (std::size_t request = 0; request < 100 * seconds; ++request) {
    free(std::exchange(cache[request % cache.size()], fills_the_cache()));
    if (access("cool", F_OK) == 0) free(std::exchange(warm, nullptr));
    usleep(10'000);
  }
}

void churn(std::size_t count) {
  std::array<void*, 64> held{};
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < count; ++i) {
    free(held[i % held.size()]);
    held[i % held.size()] = malloc(16 + i * 8 % 104);
  }
  std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count > 1 ? arguments[1] : "";
  const std::size_t amount = count > 2 ? std::strtoull(arguments[2], nullptr, 10) : 0;
  if (mode == "ways") ways();
  if (mode == "when_told") when_told();
  if (mode == "sizes") sizes(amount * kMebibyte);
  if (mode == "leak") leak(amount * kMebibyte);
  if (mode == "family") family(arguments[0]);
  if (mode == "crowd") crowd();
  if (mode == "suspend") suspend();
  if (mode == "steady") steady(arguments[0]);
  if (mode == "reserve") reserve(amount);
  if (mode == "serve") serve(amount);
  if (mode == "churn") churn(amount);
}
