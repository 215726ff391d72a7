// Measures, from the inside, how long each sample interrupts a running thread.
//
//   interruptions [-s SECONDS] [-d DEPTH] [-t THREADS] [-m MEGABYTES] NAME=HZ...
//
// A thread spins under DEPTH distinct frames on the last CPU and notes every gap in time. Samplers run at once at
// different rates, so all meet the same noise and a gap's period tells whose it is. The names `empty` and `get_stack`
// are programs of references.bpf.c, which it attaches itself. It prints JSON, with a member for each name.
//
// -t adds sleeping threads, up to that many in all. -m makes the thread roam over memory, as a real program does,
// which leaves a sampler cold caches.
//
// A hypervisor may have a tick of its own, so gaps that recur every millisecond count only for a rate of 1000 Hz.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kDeepest = 120;
constexpr double kShortestGapNs = 700;
constexpr double kJitterNs = 8000;

struct Options {
  double seconds = 2;
  int depth = 64;
  int threads = 1;
  std::size_t roamed_bytes = 0;
};

struct Sampler {
  std::string name;
  int frequency = 0;
  int program = -1;
};

struct Gap {
  double start_ns = 0;
  double length_ns = 0;
};

// Inline, so that every sample has the same stack.
[[gnu::always_inline]] inline std::uint64_t ticks() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  std::uint64_t count = 0;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
  return count;
#endif
}

double measure_tick_ns() {
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t first = ticks();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const std::chrono::duration<double, std::nano> passed = std::chrono::steady_clock::now() - start;
  return passed.count() / static_cast<double>(ticks() - first);
}

class Spinner {
 public:
  explicit Spinner(const Options& options) : seconds_(options.seconds), memory_(options.roamed_bytes + 1, 1) {}

  [[gnu::noinline]] void spin() {
    const auto shortest = static_cast<std::uint64_t>(kShortestGapNs / tick_ns_);
    const std::uint64_t first = ticks();
    const std::uint64_t end = first + static_cast<std::uint64_t>(seconds_ * 1e9 / tick_ns_);
    std::size_t count = 0;
    std::size_t place = 0;
    for (std::uint64_t previous = first; previous < end && count < gaps_.size();) {
      const std::uint64_t now = ticks();
      if (now - previous > shortest)
        gaps_[count++] = {static_cast<double>(previous - first) * tick_ns_,
                          static_cast<double>(now - previous) * tick_ns_};
      previous = now;
      place = (place + 4096 + 64) % memory_.size();
      ++memory_[place];
    }
    gaps_.resize(count);
  }

  // Sorted lengths of the gaps that have company one and two periods before and after.
  std::vector<double> lengths_at(int frequency) const {
    std::vector<double> lengths;
    for (const Gap& gap : gaps_) {
      const auto has_company_at = [&](double distance_ns) {
        const double due = gap.start_ns + distance_ns;
        const auto next = std::ranges::lower_bound(gaps_, due - kJitterNs, {}, &Gap::start_ns);
        return next != gaps_.end() && next->start_ns <= due + kJitterNs;
      };
      const auto has_company = [&](int periods) { return has_company_at(periods * 1e9 / frequency); };
      const bool is_hypervisors = frequency != 1000 && has_company_at(-1e6) && has_company_at(1e6);
      if (!is_hypervisors && std::ranges::all_of(std::array{-2, -1, 1, 2}, has_company))
        lengths.push_back(gap.length_ns);
    }
    std::ranges::sort(lengths);
    return lengths;
  }

 private:
  double seconds_;
  double tick_ns_ = measure_tick_ns();
  std::vector<unsigned char> memory_;
  std::vector<Gap> gaps_ = std::vector<Gap>(1 << 19);
};

template <int Level>
[[gnu::noinline]] char descend(int depth, Spinner& spinner) {
  volatile char locals[96];
  locals[0] = Level;
  if constexpr (Level < kDeepest) {
    if (Level < depth)
      descend<Level + 1>(depth, spinner);
    else
      spinner.spin();
  } else {
    spinner.spin();
  }
  return locals[0];
}

void attach_references(std::vector<Sampler>& samplers, int cpu) {
  bpf_object* references = bpf_object__open_file(REFERENCES, nullptr);
  if (references == nullptr || bpf_object__load(references) != 0) err(1, "cannot load " REFERENCES);
  for (Sampler& sampler : samplers) {
    const bpf_program* program = bpf_object__find_program_by_name(references, sampler.name.c_str());
    if (program == nullptr) continue;
    perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_CPU_CLOCK};
    clock.sample_period = static_cast<std::uint64_t>(1'000'000'000 / sampler.frequency);
    const auto event = static_cast<int>(syscall(SYS_perf_event_open, &clock, -1, cpu, -1, 0));
    if (event < 0 || bpf_program__attach_perf_event(program, event) == nullptr) err(1, "cannot start a CPU clock");
    sampler.program = bpf_program__fd(program);
  }
}

// The kernel counts these only while somebody has asked for BPF statistics.
bpf_prog_info statistics_of(const Sampler& sampler) {
  bpf_prog_info info{};
  std::uint32_t size = sizeof info;
  if (sampler.program >= 0) bpf_obj_get_info_by_fd(sampler.program, &info, &size);
  return info;
}

// Each works for a moment first, so that a profiler has met many of them.
void start_sleepers(int count) {
  for (int started = 0; started < count; ++started)
    std::thread([] {
      const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
      while (std::chrono::steady_clock::now() < end) continue;
      pause();
    }).detach();
}

Options parse_options(int argc, char** argv) {
  Options options;
  for (int letter = 0; (letter = getopt(argc, argv, "s:d:t:m:")) != -1;) {
    if (letter == 's')
      options.seconds = std::stod(optarg);
    else if (letter == 'd')
      options.depth = std::stoi(optarg);
    else if (letter == 't')
      options.threads = std::stoi(optarg);
    else if (letter == 'm')
      options.roamed_bytes = std::stoul(optarg) << 20;
    else
      errx(2, "usage: interruptions [-s SECONDS] [-d DEPTH] [-t THREADS] [-m MEGABYTES] NAME=HZ...");
  }
  return options;
}

}  // namespace

int main(int argc, char** argv) {
  const Options options = parse_options(argc, argv);
  std::vector<Sampler> samplers;
  for (const std::string& word : std::vector<std::string>(argv + optind, argv + argc))
    samplers.push_back({word.substr(0, word.find('=')), std::stoi(word.substr(word.find('=') + 1))});

  start_sleepers(options.threads - 1);
  const int cpu = get_nprocs() - 1;
  cpu_set_t only{};
  CPU_SET(static_cast<std::size_t>(cpu), &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) err(1, "cannot move to CPU %d", cpu);
  Spinner spinner(options);
  attach_references(samplers, cpu);
  descend<1>(options.depth, spinner);

  std::vector<bpf_prog_info> statistics(samplers.size());
  std::ranges::transform(samplers, statistics.begin(), statistics_of);
  for (std::size_t index = 0; index < samplers.size(); ++index) {
    const std::vector<double> lengths = spinner.lengths_at(samplers[index].frequency);
    std::printf(R"(%s"%s": {"gaps": %zu, "median_ns": %.0f, "runs": %llu, "run_ns": %llu})", index == 0 ? "{" : ", ",
                samplers[index].name.c_str(), lengths.size(), lengths.empty() ? 0 : lengths[lengths.size() / 2],
                statistics[index].run_cnt, statistics[index].run_time_ns);
  }
  std::puts("}");
}
