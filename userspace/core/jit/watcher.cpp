#include "core/jit/watcher.h"

#include <skewless/stats.h>
#include <sys/stat.h>

#include <algorithm>
#include <list>
#include <set>

#include "core/base/clock.h"
#include "core/jit/code_map.h"
#include "core/jit/files.h"
#include "core/jit/labels.h"
#include "core/recording/script_urls.h"

namespace skewless::jit {
namespace {

constexpr std::uint64_t kBytesPerPoll = kMiB;
constexpr std::uint64_t kBytesAtFinish = kGiB;
// Past these, code is still emitted if it covers an address that was sampled before it was read.
constexpr std::uint64_t kMostBytesOfOneProcess = 128 * kMiB;
constexpr std::uint64_t kMostBytesOfAll = 512 * kMiB;
constexpr std::size_t kMostUnnamedAddresses = 4096;
constexpr std::size_t kMostJitdumps = 8;
constexpr std::size_t kMostPredecessors = 4096;

bool is_same_file(int one, int other) {
  struct stat a {};
  struct stat b {};
  return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace

struct JitWatcher::State {
  struct WatchedProcess {
    recording::ModuleId module = 0;
    Pid pid = 0;
    std::optional<User> user;
    std::optional<PerfMapFile> map;  // from watch() on
    std::list<JitdumpFile> dumps;
    Nanos clock_offset = 0;
    JitCodeMap code;
    std::set<Address> sampled;
    // Around the addresses of earlier segments that were too many to keep. Code anywhere between them is wanted.
    Address lowest_unnamed = UINT64_MAX, highest_unnamed = 0;
    Nanos end = INT64_MAX;
    bool ended = false;
    bool read_to_end = false;  // what its files gain from now on is another's
    bool forgotten = false;
  };

  std::function<void(const recording::JitCode&)> emit;
  std::map<recording::ModuleId, WatchedProcess> processes;
  std::map<Pid, ReadMark> predecessors;
  std::uint64_t segment = 1;
  std::uint64_t bytes_held = 0;
  recording::ModuleId last_read = 0;

  WatchedProcess& process(recording::ModuleId module) {
    return processes.try_emplace(module, WatchedProcess{.module = module}).first->second;
  }

  void emit_once(const WatchedProcess& process, GeneratedCode& code) const {
    if (std::exchange(code.emitted_in, segment) == segment) return;
    if (code.in_doubt_since != 0)
      emit({process.module, code.in_doubt_since, code.start, code.end - code.start, {}, {"[replaced code]"}});
    JitLabel label = parse_jit_label(code.label);
    recording::JitCode record{process.module,        code.time,      code.start,
                              code.end - code.start, label.language, std::move(label.function)};
    if (code.line_table != 0) code.dump->add_lines(code.line_table, label.is_from_v8(), record);
    record.function = recording::without_url_secrets(std::move(record.function));
    emit(record);
  }

  void add(WatchedProcess& process, const JitEntry& entry, const JitdumpFile* dump) {
    if (entry.start + entry.size <= entry.start) return;
    const auto code =
        std::make_shared<GeneratedCode>(GeneratedCode{entry.start, entry.start + entry.size, entry.time.value_or(0),
                                                      std::string(entry.label), dump, entry.line_table});
    if (entry.moved_from) {
      const GeneratedCode* old = process.code.at(*entry.moved_from)[0];
      if (old == nullptr || old->start != *entry.moved_from) return;
      code->label = old->label;
      code->dump = old->dump;
      code->line_table = old->line_table;
    }
    if (entry.latest_time > code->time && process.code.has_other(*code))
      code->in_doubt_since = std::exchange(code->time, entry.latest_time);
    const auto hit = process.sampled.lower_bound(code->start);
    if ((hit != process.sampled.end() && *hit < code->end) ||
        (code->start <= process.highest_unnamed && process.lowest_unnamed < code->end))
      emit_once(process, *code);
    if (process.code.bytes() > kMostBytesOfOneProcess || bytes_held > kMostBytesOfAll) return;
    bytes_held -= process.code.bytes();
    process.code.add(code);
    bytes_held += process.code.bytes();
  }

  // One window of each of its files. A process that is forgotten is freed once there is nothing more.
  std::uint64_t read(WatchedProcess& process, Nanos now) {
    std::uint64_t bytes = 0;
    if (process.map && !process.read_to_end) {
      bytes += process.map->read(now, [&](const JitEntry& entry) { add(process, entry, nullptr); });
      for (JitdumpFile& dump : process.dumps)
        bytes += dump.read(now, process.clock_offset, [&](const JitEntry& entry) {
          if (entry.time <= process.end) add(process, entry, &dump);
        });
    }
    process.read_to_end = bytes == 0 && process.ended;
    if (bytes == 0 && process.forgotten) {
      bytes_held -= process.code.bytes();
      processes.erase(recording::ModuleId{process.module});
    }
    return bytes;
  }

  // In turns, so that one long file starves no other.
  void read_all(Nanos now, std::uint64_t budget) {
    std::list<recording::ModuleId> turns;
    for (const auto& [module, process] : processes) turns.push_back(module);
    std::rotate(turns.begin(), std::upper_bound(turns.begin(), turns.end(), last_read), turns.end());
    for (std::uint64_t spent = 0; !turns.empty() && spent < budget; turns.pop_front()) {
      last_read = turns.front();
      const std::uint64_t bytes = read(processes.at(last_read), now);
      if (bytes != 0) turns.push_back(last_read);
      // Each read counts for something, or a file that grows by a line at a time could keep us here.
      spent += bytes != 0 ? std::max(bytes, 16 * kKiB) : 0;
    }
  }
};

JitWatcher::JitWatcher(std::function<void(const recording::JitCode&)> emit)
    : state_(std::make_unique<State>(State{std::move(emit)})) {}

JitWatcher::~JitWatcher() = default;

void JitWatcher::watch(recording::ModuleId module, const JitProcess& process) {
  auto& watched = state_->process(module);
  if (watched.map) return;
  watched.pid = process.pid;
  watched.user = process.user;
  watched.clock_offset = clock_offset_of(process.pid);
  const auto predecessor = state_->predecessors.extract(process.pid);
  watched.map.emplace(process, predecessor ? predecessor.mapped() : ReadMark{});
  std::erase_if(watched.dumps, [&](const JitdumpFile& dump) { return !belongs_to_target(dump.fd(), process.user); });
}

void JitWatcher::jitdump_mapped(recording::ModuleId module, Fd file) {
  auto& process = state_->process(module);
  const auto is_known = [&](const JitdumpFile& dump) { return is_same_file(dump.fd(), file.get()); };
  if (process.dumps.size() == kMostJitdumps || std::ranges::any_of(process.dumps, is_known) ||
      (process.map && !belongs_to_target(file.get(), process.user)))
    return;
  process.dumps.emplace_back(std::move(file));
}

void JitWatcher::sampled(recording::ModuleId module, Address address) {
  const auto found = state_->processes.find(module);
  if (found == state_->processes.end()) return;
  found->second.sampled.insert(address);
  for (GeneratedCode* code : found->second.code.at(address))
    if (code != nullptr) state_->emit_once(found->second, *code);
}

void JitWatcher::poll(Nanos now) {
  SKEWLESS_STATS("read JIT files");
  state_->read_all(now, kBytesPerPoll);
}

void JitWatcher::process_ended(recording::ModuleId module, Nanos when, bool by_exec) {
  const auto found = state_->processes.find(module);
  if (found == state_->processes.end() || !found->second.map || std::exchange(found->second.ended, true)) return;
  auto& process = found->second;
  if (state_->predecessors.size() == kMostPredecessors) state_->predecessors.clear();
  state_->predecessors[process.pid] = process.map->end(when, by_exec);
  process.end = when;
}

void JitWatcher::forget(recording::ModuleId module) {
  if (const auto found = state_->processes.find(module); found != state_->processes.end())
    found->second.forgotten = true;
}

void JitWatcher::begin_segment() {
  ++state_->segment;
  // An address with no name yet is still wanted: the JVM writes its map at exit.
  for (auto& [module, process] : state_->processes) {
    const JitCodeMap& code = process.code;
    std::erase_if(process.sampled, [&](Address address) { return code.at(address)[0] != nullptr; });
    if (process.sampled.size() <= kMostUnnamedAddresses) continue;
    process.lowest_unnamed = std::min(process.lowest_unnamed, *process.sampled.begin());
    process.highest_unnamed = std::max(process.highest_unnamed, *process.sampled.rbegin());
    process.sampled.clear();
  }
}

void JitWatcher::finish() {
  state_->read_all(now() + kSecond, kBytesAtFinish);
  state_->processes.clear();
  state_->bytes_held = 0;
}

}  // namespace skewless::jit
