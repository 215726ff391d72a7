#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/base/files.h"
#include "core/elf/find_symbol.h"
#include "core/recording/reader.h"
#include "pipeline/replay.h"

namespace skewless::test {
namespace {

constexpr Address kStackPointer = 0x7ffc'0000'0800;

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

// The whole file is mapped, so an address is the base plus an offset.
Address loaded(const Image& image, const std::function<ElfAddress(const elf::ElfFile&)>& find) {
  const Fd fd = open_regular(image.path);
  const elf::ElfFile file = elf::ElfFile::open(fd.get()).value();
  return image.base + file.to_offset(find(file)).value();
}

}  // namespace

Image::Image(std::string file, Address at) : path(std::move(file)), base(at) {}

Address Image::inside_entry_point() const {
  return loaded(*this, [](const elf::ElfFile& file) { return file.header().e_entry + 16; });
}

Address Image::address_of(const std::string& symbol) const {
  return loaded(*this, [&](const elf::ElfFile& file) { return elf::find_exported(file, symbol).value().st_value; });
}

Interval::Interval() : file_(memfd_create("recording", MFD_CLOEXEC)) {
  append(recording::file_header());
  recording::Writer writer([this](std::string_view chunk) { append(chunk); });
  writer.add(recording::Capture{.frequency = 1000});
  writer.flush();
}

void Interval::append(std::string_view bytes) const {
  if (!write_all(file_.get(), bytes)) fail("cannot write the replay's recording: {}", reason(errno));
}

std::vector<recording::Record> Interval::all_records() const {
  std::vector<recording::Record> all;
  const auto keep = [&](const recording::Record& record) { all.push_back(record); };
  if (const std::string warning = recording::read(file_.get(), "the replay", keep).warning; !warning.empty())
    fail("{}", warning);
  return all;
}

std::vector<SeenSample> Interval::samples() const {
  using namespace recording;
  std::map<ProcessId, Process> processes;
  std::map<ThreadId, Thread> threads;
  std::map<ModuleId, std::string> modules;
  std::vector<Frame> frames;
  std::vector<StackNode> nodes;
  std::vector<SeenSample> seen;
  const auto add_sample = [&](const Sample& sample) {
    if (sample.state != ThreadState::running) return;
    const Thread& thread = threads.at(sample.thread);
    const Process& process = processes.at(thread.process);
    seen.push_back({sample.time, process.pid, thread.tid, process.name, sample.end});
    for (StackId node = sample.stack; node != 0; node = nodes[node - 1].caller)
      seen.back().modules.push_back(modules.at(frames[nodes[node - 1].frame - 1].module));
  };
  for (const Record& record : all_records())
    std::visit(Overloaded{[&](const Segment&) { frames.clear(), nodes.clear(); },
                          [&](const Process& process) { processes[process.id] = process; },
                          [&](const Thread& thread) { threads[thread.id] = thread; },
                          [&](const Module& module) { modules[module.id] = file_name(module.path); },
                          [&](const Frame& frame) { frames.push_back(frame); },
                          [&](const StackNode& node) { nodes.push_back(node); }, add_sample, [](const auto&) {}},
               record);
  return seen;
}

std::uint64_t Interval::lost(recording::LossKind kind) const {
  std::uint64_t count = 0;
  for (const recording::Loss& loss : records<recording::Loss>()) count += loss.kind == kind ? loss.count : 0;
  return count;
}

std::uint64_t Interval::taken() const {
  std::uint64_t count = 0;
  for (const recording::SegmentEnd& end : records<recording::SegmentEnd>()) count += end.taken;
  return count;
}

// The clock is ahead of the real one, so that no file seems to have been written after it was mapped.
ScriptedKernel::ScriptedKernel(Room room)
    : now_((skewless::now() / kSecond + 3600) * kSecond),
      event_time_(room.event_time),
      table_words_(room.table_words),
      mappings_(room.mappings),
      rules_(room.rules),
      pipeline_(*this, process::OtherProcesses::are_targets, table_words_, rules_),
      views_(pipeline_, *this),
      reader_(pipeline_, views_, nullptr, room.cpus),
      samples_(pipeline_, reader_, room.cpus) {
  pipeline_.add(*this);
  pipeline_.add(views_);
  pipeline_.recorder.name_kernel_address = [](Address) { return "try_to_wake_up"; };
}

void ScriptedKernel::exec(Pid pid, const Image& program) {
  running_[pid] = {.threads = {{pid, file_name(program.path)}}};
  events_.push_back({tick(), pid, pid, process::Renamed{file_name(program.path), true}});
  map(pid, program);
}

void ScriptedKernel::add_mapping(Pid pid, const process::Mapping& mapping) {
  process::Mapping& own = running_.at(pid).mappings[mapping.start] = mapping;
  own.backing = std::make_shared<process::Backing>(*mapping.backing);
  events_.push_back({mapping.since, pid, pid, mapping});
}

void ScriptedKernel::map(Pid pid, const Image& library) {
  struct stat status {};
  check(stat(library.path.c_str(), &status), "find a file to map");
  auto backing =
      std::make_shared<process::Backing>(process::Backing{library.path, status.st_dev, status.st_ino, 0, pid});
  add_mapping(pid, {library.base, library.base + std::max(kMiB, static_cast<Address>(status.st_size)), 0, tick(),
                    std::move(backing)});
}

void ScriptedKernel::map_generated_code(Pid pid, Address start, Address end) {
  add_mapping(pid, {start, end, 0, tick(), std::make_shared<process::Backing>()});
}

void ScriptedKernel::unmap(Pid pid, Address start) {
  tick();
  running_.at(pid).mappings.erase(start);
}

void ScriptedKernel::start_thread(Pid pid, Pid tid) {
  running_.at(pid).threads[tid] = running_.at(pid).threads.at(pid);
  events_.push_back({tick(), pid, tid, process::Forked{pid, pid}});
}

void ScriptedKernel::exit(Pid pid) {
  for (const auto& [tid, name] : running_.at(pid).threads) events_.push_back({tick(), pid, tid, process::Exited{}});
  running_.erase(pid);
}

skl_sample ScriptedKernel::header(Pid pid, Pid tid, skl_record_kind kind) {
  if (kind == SKL_RECORD_SAMPLE) ++counters_.taken;
  const auto published = published_.find(pid);
  return {.record = {.time = static_cast<__u64>(tick()), .state = cpu, .kind = kind},
          .pid = static_cast<__u32>(pid),
          .tid = static_cast<__u32>(tid),
          .generation = published != published_.end() ? published->second.generation : 0,
          .number = static_cast<__u32>(counters_.taken - counters_.lost),
          .periods = 1};
}

Nanos ScriptedKernel::sample(Pid pid, Pid tid, const std::vector<Address>& frames, skl_record_kind kind) {
  skl_sample sent = header(pid, tid, kind);
  sent.kernel_frames = static_cast<__u8>(std::ranges::count_if(frames, [](Address pc) { return pc >> 63 != 0; }));
  sent.user_frames = static_cast<__u16>(frames.size() - sent.kernel_frames);
  send(sent);
  ring_.back().append(reinterpret_cast<const char*>(frames.data()), std::span(frames).size_bytes());
  return now_;
}

Nanos ScriptedKernel::snapshot(Pid pid, Pid tid, Address function, Address caller, skl_record_kind kind) {
  skl_sample sent = header(pid, tid, kind);
  sent.end = SKL_WALK_NEEDS_TABLE;
  sent.kernel_frames = kind == SKL_RECORD_SAMPLE ? 0 : 1;
  send(skl_resume{.record = {.time = sent.record.time, .state = cpu, .kind = SKL_RECORD_RESUME},
                  .frame = {.pc = function, .sp = kStackPointer, .link = caller, .interrupted = 1}});
  skl_stack_page page{.record = {.time = sent.record.time, .state = cpu, .kind = SKL_RECORD_STACK_PAGE},
                      .start = kStackPointer};
  std::memcpy(page.bytes, &caller, sizeof caller);
  send(page);
  send(sent);
  ring_.back().append(sent.kernel_frames * sizeof(Address), '\xff');
  return now_;
}

void ScriptedKernel::lose_samples(std::uint64_t count) {
  counters_.taken += count;
  counters_.lost += count;
  counters_.loss_start = static_cast<__u64>(tick());
  counters_.loss_end = static_cast<__u64>(tick());
}

void ScriptedKernel::hold_back_tables(bool hold) { hold_back_tables_for(hold ? 3600 * kSecond : 0); }

void ScriptedKernel::hold_back_tables_for(Nanos time) { tables_held_until_ = now_ + time; }

const skl_mapping* ScriptedKernel::table_for(Pid pid, Address address) const {
  const skl_process& process = published_.at(pid);
  for (const skl_mapping& entry : mappings().subspan(process.first_mapping, process.mapping_count))
    if (entry.start <= address && address < entry.end && entry.blocks != 0) return &entry;
  return nullptr;
}

bool ScriptedKernel::has_every_rule(Pid pid, Address address) const {
  const skl_mapping& entry = *table_for(pid, address);
  const std::span<const std::uint32_t> words = table_words().subspan(entry.table);
  return std::none_of(&words[words[0]], &words[words[entry.blocks]],
                      [](std::uint32_t row) { return (row & SKL_ROW_RULE_MASK) == unwind::RuleSet::kUnsupported; });
}

std::optional<process::TaskStatus> ScriptedKernel::task(Pid pid, Pid tid) const {
  if (!running_.contains(pid) || !running_.at(pid).threads.contains(tid)) return std::nullopt;
  return process::TaskStatus{.name = running_.at(pid).threads.at(tid)};
}

std::vector<Pid> ScriptedKernel::threads(Pid pid) const {
  std::vector<Pid> tids;
  if (running_.contains(pid))
    for (const auto& [tid, name] : running_.at(pid).threads) tids.push_back(tid);
  return tids;
}

std::vector<process::Mapping> ScriptedKernel::mappings(Pid tid, Nanos since) const {
  std::vector<process::Mapping> present;
  if (running_.contains(tid))
    for (const auto& [start, mapping] : running_.at(tid).mappings)
      present.push_back({start, mapping.end, 0, since, std::make_shared<process::Backing>(*mapping.backing)});
  return present;
}

bool ScriptedKernel::set_process(Pid pid, const skl_process& process) {
  published_[pid] = process;
  return true;
}

Nanos ScriptedKernel::drain(Nanos since) {
  for (const process::TaskEvent& event : std::exchange(events_, {})) pipeline_.processes.apply(event);
  const bool holds_back_tables = now_ < tables_held_until_;
  pipeline_.tables.set_paused(holds_back_tables);
  pipeline_.advance(now_);
  for (const std::string& record : std::exchange(ring_, {})) reader_.add(record);
  while (!holds_back_tables && pipeline_.waiting.oldest()) {
    pipeline_.tables.wait_for_builders(60 * kSecond);
    pipeline_.advance(now_);
  }
  samples_.note_losses(0, counters_, since, now_);
  return now_;
}

}  // namespace skewless::test
