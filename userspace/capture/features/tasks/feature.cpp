#include "capture/features/tasks/feature.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include <random>

#include "abi/events.h"
#include "abi/goroutines.h"
#include "abi/heap.h"
#include "capture/features/tasks/watch.h"
#include "capture/runtimes/common/kinds.h"
#include "core/elf/find_symbol.h"
#include "sampler.skel.h"

namespace skewless::capture {
namespace tasks {
namespace {

constexpr Nanos kLookInterval = 20 * kMillisecond;
// Looks take an eightieth of a CPU. A capture begins with some in hand, so that a short one sees every task too.
constexpr Nanos kTimeForEachSpent = 80;
constexpr Nanos kFirstCredit = 100 * kMillisecond;
constexpr Nanos kLongestTurn = 5 * kMillisecond;
constexpr std::size_t kMostProcesses = 256;

kernel::FeatureParts configure(sampler_bpf& bpf, std::size_t) {
  bpf.rodata->follows_goroutines = true;
  return {.maps = {bpf.maps.go_processes, bpf.maps.goroutine_notes}};
}

// What a file has that leads to tasks.
struct Clues {
  std::shared_ptr<GoProgram> go;
  std::optional<runtimes::InterpreterBuild> python;
  std::optional<runtimes::ProcessWords> asyncio;
  std::vector<GElf_Phdr> code;
  std::weak_ptr<process::MappedFile> file;
};

Clues clues_in(const std::shared_ptr<process::MappedFile>& mapped) {
  Clues clues{.file = mapped};
  const std::optional<elf::ElfFile> file = elf::ElfFile::open(mapped->fd.get());
  if (!file) return clues;
  clues.go = open_go_program(mapped->fd.get());
  if (elf::find_exported(*file, runtimes::kPython.exported_symbol)) clues.python = runtimes::kPython.inspect(*file);
  clues.asyncio = runtimes::kPython.inspect_module(*file);
  for (const GElf_Phdr& segment : file->segments())
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) clues.code.push_back(segment);
  return clues;
}

class TaskHooks final : public pipeline::Hooks {
 public:
  explicit TaskHooks(const BpfParts& parts)
      : pipeline_(parts.pipeline), go_processes_(bpf_map__fd(parts.sampler.object().maps.go_processes)) {
    parts.ring.on_bytes(SKL_RECORD_GOROUTINE, [this](std::string_view record) { add_run(record); });
  }

  void start(Nanos time) override {
    is_on_ = true;
    paid_until_ = time - kFirstCredit * kTimeForEachSpent;
    for (auto& [id, host] : hosts_) host.since = time;
  }
  Nanos next_turn() const override { return is_on_ && !hosts_.empty() ? next_look_ : Hooks::next_turn(); }
  void drained(Nanos, Nanos until) override {
    if (until >= next_turn()) look(until);
  }
  void begin_segment(Nanos) override { last_runs_.clear(); }
  void end_segment(Nanos time, Nanos) override {
    for (auto& [id, host] : hosts_) {
      if (host.watch) host.watch->record_until(time);
      if (!is_on_) host.watch.reset();
    }
    recorder_.add_loss({recording::LossKind::task_stacks, time, time, std::exchange(torn_, 0)});
  }
  void stop(Nanos) override { is_on_ = false; }

  void opened(const process::Process& process, const process::Mapping& mapping, bool) override {
    const std::shared_ptr<process::MappedFile>& file = mapping.backing->file;
    if (!file || process.end != 0) return;
    const auto [known, is_new] = files_.try_emplace(file->id);
    if (is_new) known->second = clues_in(file);
    const Clues& clues = known->second;
    const auto segment = std::ranges::find_if(clues.code, [&](const GElf_Phdr& code) {
      return code.p_offset - mapping.offset < mapping.end - mapping.start;
    });
    if (segment == clues.code.end() || (!clues.go && !clues.python && !clues.asyncio)) return;
    const Address bias = mapping.start + (segment->p_offset - mapping.offset) - segment->p_vaddr;
    Host& host = candidates_.try_emplace(process.id, Host{process.pid}).first->second;
    if (clues.go && !host.go) std::tie(host.go, host.go_bias) = std::tuple(clues.go, bias);
    if (clues.python) std::tie(host.python, host.python_bias) = std::tie(clues.python, bias);
    if (clues.asyncio) host.asyncio = clues.asyncio;
    if (!host.go && (!host.python || !host.asyncio)) return;
    host.since = std::max({process.start, mapping.since, recorder_.segment_start()});
    if (hosts_.size() < kMostProcesses || hosts_.contains(process.id))
      return void(hosts_.insert(candidates_.extract(process.id)));
    tell_once(
        fmt::format("Suspended tasks are followed in {} processes at once, and missing in others.", kMostProcesses));
  }
  void ended(const process::Process& process) override {
    candidates_.erase(process.id);
    const auto host = hosts_.extract(process.id);
    if (!host) return;
    bpf_map_delete_elem(go_processes_, &process.pid);
    if (host.mapped().watch) host.mapped().watch->record_until(process.end);
  }
  void adjust(Nanos) override {
    std::erase_if(files_, [](const auto& entry) { return entry.second.file.expired(); });
  }
  void thread_forgotten(const process::Thread& thread) override { last_runs_.erase(thread.id); }

 private:
  // A process that has tasks, or may come to.
  struct Host {
    Pid pid = 0;
    std::shared_ptr<GoProgram> go;
    std::optional<runtimes::InterpreterBuild> python;
    std::optional<runtimes::ProcessWords> asyncio;
    Address go_bias = 0, python_bias = 0;
    Nanos since = 0;
    unsigned attempts = 0;
    std::unique_ptr<Watch> watch;
  };

  void tell_once(const std::string& notice) {
    if (std::ranges::count(pipeline_.notices, notice) == 0) pipeline_.tell_for_good(notice);
  }

  void attach(Host& host, Nanos time) {
    constexpr unsigned kMostAttempts = 50;
    const process::Process* process = pipeline_.processes.find_running(host.pid);
    if (process == nullptr || host.attempts > kMostAttempts) return;
    const Pid tid = process->running_tid();
    Memory memory(Fd(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDONLY | O_CLOEXEC)));
    std::unique_ptr<Scheduler> scheduler =
        !host.go && host.python && host.asyncio
            ? attach_to_asyncio(*host.python, host.python_bias, *host.asyncio, std::move(memory))
            : attach_to_go(host.go, host.go_bias, std::move(memory), go_processes_, host.pid);
    if (scheduler)
      host.watch = std::make_unique<Watch>(recorder_, pipeline_.sampled_thread(host.pid, tid, time),
                                           std::move(scheduler), host.since);
    else if (++host.attempts > kMostAttempts)
      tell_once(fmt::format(
          "The suspended tasks of {} cannot be read. That needs Go 1.17 or later or Python 3.14 or 3.15, and "
          "the right to read its memory.",
          process->name));
  }

  void look(Nanos time) {
    // It must not keep step with the program's timers.
    next_look_ = time + std::uniform_int_distribution<Nanos>(kLookInterval / 2, kLookInterval * 3 / 2)(random_);
    paid_until_ = std::max(paid_until_, time - kFirstCredit * kTimeForEachSpent);
    const Nanos allowed = std::min((time - paid_until_) / kTimeForEachSpent, kLongestTurn);
    if (allowed <= 0) return;
    const Nanos cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (auto& [id, host] : hosts_) {
      if (!host.watch) attach(host, time);
      if (!host.watch) continue;
      torn_ += host.watch->look(now() + allowed / std::ssize(hosts_));
      if (host.watch->is_coarse())
        tell_once(
            "There are too many tasks to look at each often, so a single wait of one may be off by a second or so.");
    }
    paid_until_ += (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * kTimeForEachSpent;
  }

  void add_run(std::string_view record) {
    skl_goroutine note;
    const std::size_t labels =
        (record.copy(reinterpret_cast<char*>(&note), sizeof note) - offsetof(skl_goroutine, labels)) /
        sizeof(skl_go_label);
    // As a sample's time is stored.
    const auto time = static_cast<Nanos>(note.record.time) / kMicrosecond * kMicrosecond;
    const auto& thread = pipeline_.sampled_thread(static_cast<Pid>(note.pid), static_cast<Pid>(note.tid), time);
    recording::TaskRun run{.time = time, .task = note.id};
    std::string all = std::to_string(note.id);
    for (const skl_go_label& label : std::span(note.labels, labels)) {
      run.labels.push_back({label.key, label.value});
      all.append(1, '\0').append(label.key).append(1, '\0').append(label.value);
    }
    if (std::exchange(last_runs_[thread->id], all) == all) return;
    run.thread = recorder_.refer_to(*thread);
    recorder_.add(std::move(run));
  }

  pipeline::Pipeline& pipeline_;
  pipeline::Recorder& recorder_ = pipeline_.recorder;
  int go_processes_;
  std::unordered_map<std::uint32_t, Clues> files_;
  std::map<std::uint32_t, Host> candidates_, hosts_;  // by process id
  IdMap<std::uint32_t, std::string> last_runs_;       // by thread id
  bool is_on_ = false;
  Nanos next_look_ = 0;
  Nanos paid_until_ = 0;
  std::uint64_t torn_ = 0;  // in this segment
  std::minstd_rand random_{static_cast<std::uint32_t>(now())};
};

}  // namespace
}  // namespace tasks

BpfFeature task_feature() {
  return {tasks::configure,
          [](const BpfParts& parts) { parts.pipeline.add(std::make_unique<tasks::TaskHooks>(parts)); }};
}

}  // namespace skewless::capture
