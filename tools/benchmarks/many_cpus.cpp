// many_cpus RECORDING CPUS SECONDS: plays a recording's samples to the pipeline as if that many CPUs took them at
// 997 Hz, and prints what the collector needed. Each CPU begins at another place, in processes of its own.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/recording/reader.h"
#include "pipeline/replay.h"

namespace {

using namespace skewless;

constexpr int kRate = 997;
constexpr Address kKernelBase = 0xffff'ffff'0000'0000;

struct PlayedSample {
  recording::ProcessId process = 0;
  std::vector<Address> frames;  // the user's and then the kernel's, each leaf first
};

struct Script {
  std::vector<PlayedSample> samples;  // one process after another
  std::map<recording::ModuleId, test::Image> images;
  std::map<recording::ProcessId, std::set<recording::ModuleId>> mapped;
};

Script read_script(const std::string& path) {
  using namespace recording;
  Script script;
  std::map<ThreadId, ProcessId> processes;
  std::vector<Frame> frames;
  std::vector<StackNode> nodes;
  const auto add_module = [&](const Module& module) {
    if (module.kind == ModuleKind::file) script.images.try_emplace(module.id, module.path, Address{module.id} << 32);
  };
  const auto add_sample = [&](const Sample& sample) {
    PlayedSample& played = script.samples.emplace_back(PlayedSample{processes.at(sample.thread)});
    for (StackId node = sample.stack; node != 0; node = nodes[node - 1].caller) {
      const Frame& frame = frames[nodes[node - 1].frame - 1];
      if (frame.offset >= kKernelBase) played.frames.push_back(frame.offset);
      if (!script.images.contains(frame.module)) continue;
      played.frames.push_back(script.images.at(frame.module).base + frame.offset);
      script.mapped[played.process].insert(frame.module);
    }
    std::stable_partition(played.frames.begin(), played.frames.end(), [](Address pc) { return pc < kKernelBase; });
  };
  const Overloaded add{[&](const Segment&) { frames.clear(), nodes.clear(); },
                       [&](const Thread& thread) { processes[thread.id] = thread.process; },
                       [&](const Frame& frame) { frames.push_back(frame); },
                       [&](const StackNode& node) { nodes.push_back(node); },
                       add_module,
                       add_sample,
                       [](const auto&) {}};
  read(open_regular(path).get(), path, [&](const Record& record) { std::visit(add, record); });
  std::erase_if(script.samples, [&](const PlayedSample& sample) { return !script.mapped.contains(sample.process); });
  std::ranges::stable_sort(script.samples, {}, &PlayedSample::process);
  return script;
}

class Player {
 public:
  Player(const Script& script, test::ScriptedKernel& kernel, std::size_t cpus) : script_(script), kernel_(kernel) {
    for (std::size_t cpu = 0; cpu < cpus; ++cpu) cpus_.push_back({.next = cpu * script.samples.size() / cpus});
  }

  void sample_each_cpu() {
    for (kernel_.cpu = 0; kernel_.cpu < cpus_.size(); ++kernel_.cpu) {
      Cpu& cpu = cpus_[kernel_.cpu];
      const PlayedSample& sample = script_.samples[cpu.next++ % script_.samples.size()];
      if (std::exchange(cpu.playing, sample.process) != sample.process) start_process(cpu);
      kernel_.sample(cpu.pid, cpu.pid, sample.frames);
    }
  }

 private:
  struct Cpu {
    std::size_t next = 0;
    recording::ProcessId playing = 0;
    Pid pid = 0;
  };

  void start_process(Cpu& cpu) {
    if (cpu.pid != 0) kernel_.exit(cpu.pid);
    cpu.pid = ++last_pid_;
    const std::set<recording::ModuleId>& modules = script_.mapped.at(cpu.playing);
    const test::Image& program = script_.images.at(*modules.begin());
    kernel_.exec(cpu.pid, program);
    for (const recording::ModuleId module : modules) kernel_.map(cpu.pid, script_.images.at(module));
    kernel_.snapshot(cpu.pid, cpu.pid, program.base, 0);
  }

  const Script& script_;
  test::ScriptedKernel& kernel_;
  std::vector<Cpu> cpus_;
  Pid last_pid_ = test::kFirstPid;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) fail("usage: many_cpus RECORDING CPUS SECONDS");
  const Script script = read_script(argv[1]);
  const std::size_t cpus = std::stoul(argv[2]);
  const int seconds = std::stoi(argv[3]);
  auto owned = std::make_unique<test::ScriptedKernel>(
      test::Room{.table_words = 4 << 20, .mappings = SKL_MAX_MAPPINGS, .cpus = cpus, .event_time = 0});
  test::ScriptedKernel& kernel = *owned;
  test::Interval recording;
  pipeline::Collector collector(std::move(owned));
  collector.start(recording);

  Player player(script, kernel, cpus);
  Nanos used = 0;
  for (int period = 1; period <= seconds * kRate; ++period) {
    kernel.pass(kSecond / kRate);
    player.sample_each_cpu();
    if (period % 100 != 0 && period != seconds * kRate) continue;
    used -= read_clock(CLOCK_PROCESS_CPUTIME_ID);
    collector.run_once(-1, 0);
    used += read_clock(CLOCK_PROCESS_CPUTIME_ID);
  }
  const std::int64_t taken = collector.stop().taken;
  fmt::print(R"({{"cores": {}, "taken": {}, "recorded": {}}})", to_seconds(used) / seconds, taken,
             kernel.pipeline().recorder.totals().recorded);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
