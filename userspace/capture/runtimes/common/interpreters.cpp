#include "capture/runtimes/common/interpreters.h"

#include <sys/uio.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/jit_code.h"
#include "capture/runtimes/common/recognize.h"
#include "capture/runtimes/common/unnamed.h"
#include "core/elf/bytes.h"

namespace skewless::runtimes {
namespace {

std::uint32_t number_of(const InterpreterKind& kind) {
  return static_cast<std::uint32_t>(std::ranges::find(kInterpreterKinds, &kind) - kInterpreterKinds.begin());
}

// In one system call, where that is allowed.
std::string read_quickly(Pid tid, Address address, std::size_t size) {
  std::string bytes(size, '\0');
  const iovec to{bytes.data(), size},
      from{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  const ssize_t got = process_vm_readv(tid, &to, 1, &from, 1, 0);
  if (got < 0 && errno != EFAULT && errno != ESRCH) return process::read_memory(tid, address, size);
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

}  // namespace

Interpreters::Interpreters(kernel::Sampler& sampler, tables::TableStore& tables)
    : readers_(sampler), tables_(tables), last_stacks_(sampler.state_count()) {}

Interpreters::~Interpreters() = default;

bool Interpreters::wants_early(const process::Mapping& mapping) const {
  return mapping.backing->mapper == 0 && kind_named_by(mapping.backing->path) != nullptr;
}

void Interpreters::expect(std::string_view command_line) {
  for (const InterpreterKind* kind : likely_kinds_in(std::string(command_line))) load_reader(*kind);
}

bool Interpreters::load_reader(const InterpreterKind& kind) {
  std::size_t size = 0;
  const void* bytes = kind.object(&size);
  return readers_.load(number_of(kind), {static_cast<const char*>(bytes), size});
}

Interpreters::KnownFile& Interpreters::know(const std::shared_ptr<process::MappedFile>& file) {
  if (files_.size() >= files_at_next_purge_) {
    std::erase_if(files_, [](const auto& entry) { return entry.second.file.expired(); });
    files_at_next_purge_ += files_.size();
  }
  const auto [entry, is_new] = files_.try_emplace(file->id);
  KnownFile& known = entry->second;
  if (!is_new) return known;
  known.file = file;
  const std::optional<elf::ElfFile> elf = elf::ElfFile::open(file->fd.get());
  if (!elf || elf->header().e_ident[EI_CLASS] != ELFCLASS64) return known;
  known.interpreter = recognize_interpreter(*elf);
  for (const InterpreterKind* kind : kInterpreterKinds)
    if (const auto words = kind->inspect_module != nullptr ? kind->inspect_module(*elf) : std::nullopt)
      known.module = {kind, *words};
  return known;
}

void Interpreters::opened(const process::Process& process, const process::Mapping& mapping, bool) {
  if (const auto known = processes_.find(process.id); known != processes_.end()) attach(process, known->second);
  if (mapping.backing->file) find_interpreter(process, mapping);
  const auto known = processes_.find(process.id);
  if (known == processes_.end()) return;
  describe_jit_code(process, mapping, known->second.interpreter, tables_);
  if (take_module(mapping, known->second)) publish(process, known->second);
  if (known->second.file->build.may_load_module && known->second.for_reader.addresses[0] == 0)
    expects_module_until_ = std::max(expects_module_until_, mapping.since + 200 * kMillisecond);
}

// Returns whether the reader has something new to be told.
bool Interpreters::take_module(const process::Mapping& mapping, KnownProcess& known) const {
  const auto file = mapping.backing->file ? files_.find(mapping.backing->file->id) : files_.end();
  if (file == files_.end()) return false;
  const auto& [kind, words] = file->second.module;
  if (kind != known.file->kind || std::ranges::equal(words, known.for_reader.addresses)) return false;
  std::ranges::copy(words, known.for_reader.addresses);
  return true;
}

void Interpreters::find_interpreter(const process::Process& process, const process::Mapping& mapping) {
  KnownFile& file = know(mapping.backing->file);
  if (!file.interpreter || file.interpreter->anchor_offset - mapping.offset >= mapping.end - mapping.start) return;
  Interpreter& interpreter = *file.interpreter;
  const Address bias = mapping.start + (interpreter.anchor_offset - mapping.offset) - interpreter.anchor;
  KnownProcess& known = processes_[process.id];
  if (known.file == file.interpreter && known.interpreter.bias == bias) return;
  known = {.file = file.interpreter,
           .interpreter = {file.interpreter, bias, mapping.start, mapping.end},
           .published = known.published,
           .for_reader = {.reader = number_of(*interpreter.kind), .bias = bias}};
  if (interpreter.kind->attach != nullptr) {
    known.unattached = mapping.backing->file;
    // Until its reader is ready, its samples are finished here, so that none lacks its frames.
    if (process.end == 0) known.published = readers_.defer_process(process.pid);
    return attach(process, known);
  }

  for (const auto& [start, other] : process.memory.current()) take_module(other, known);
  publish(process, known);
  // This takes milliseconds, and only the collector needs it.
  if (std::exchange(file.has_loop_code, true)) return;
  if (const auto elf = elf::ElfFile::open(mapping.backing->file->fd.get()))
    interpreter.loop_code = find_loop_code(*elf, interpreter.build.loop, interpreter.kind == &kPython);
}

void Interpreters::publish(const process::Process& process, KnownProcess& known) {
  const MappedInterpreter& mapped = known.interpreter;
  const InterpreterKind& kind = *mapped.file->kind;
  if (!mapped.file->build.layout) {
    known.without_record = SKL_SCRIPT_UNKNOWN_VERSION;
  } else if (!load_reader(kind)) {
    known.without_record = SKL_SCRIPT_NO_READER;
  } else if (process.end == 0) {
    const bool added = readers_.add_process(process.pid, known.for_reader, *mapped.file->build.layout);
    known.published = known.published || added;
    known.without_record = added ? SKL_SCRIPT_NOT_READ : SKL_SCRIPT_NO_READER;
  }
  if (known.without_record != SKL_SCRIPT_NOT_READ) withdraw(process, known);
}

void Interpreters::withdraw(const process::Process& process, KnownProcess& known) {
  if (std::exchange(known.published, false)) readers_.remove_process(process.pid);
}

void Interpreters::attach(const process::Process& process, KnownProcess& known) {
  // A process may load the library and never start the machine.
  constexpr unsigned kEagerAttempts = 500;
  if (!known.unattached || process.end != 0 || now() < known.next_attempt) return;
  if (++known.attempts == kEagerAttempts) withdraw(process, known);
  known.next_attempt = now() + (known.attempts < kEagerAttempts ? kMillisecond : kSecond / 4);
  const std::optional<elf::ElfFile> file = elf::ElfFile::open(known.unattached->fd.get());
  known.live_thread = std::make_shared<Pid>(process.running_tid());
  const ReadMemory read = [thread = known.live_thread](Address address, std::size_t bytes) {
    return *thread != 0 ? read_quickly(*thread, address, bytes) : std::string();
  };
  const InterpreterKind& kind = *known.file->kind;
  const std::optional<Attachment> attached = file ? kind.attach(*file, known.interpreter.bias, read) : std::nullopt;
  if (!attached) return;

  known.unattached = nullptr;
  // What one process says of itself must not be used for another.
  const auto own = std::make_shared<Interpreter>(*known.file);
  own->name = fmt::format("{} {}", kind.name, attached->version);
  own->build = {attached->version, attached->layout};
  known.interpreter.file = own;
  known.attached = *attached;
  if (attached->unloadings != 0) known.unloadings_seen = read(attached->unloadings, sizeof(std::uint64_t));
  if (attached->layout) known.for_reader.vm_code = known.interpreter.vm_code = attached->vm_code;
  std::ranges::copy(attached->addresses, known.for_reader.addresses);
  publish(process, known);
}

void Interpreters::ended(const process::Process& process) {
  const auto known = processes_.find(process.id);
  if (known == processes_.end()) return;
  if (known->second.live_thread) *known->second.live_thread = 0;
  withdraw(process, known->second);
}

void Interpreters::add(std::string_view ring_record) {
  const auto header = elf::load<skl_record>(ring_record, 0);
  if (header.kind == SKL_RECORD_SCRIPT_CODE) return add_code(ring_record);
  last_stacks_.at(header.state) = ring_record;
}

void Interpreters::add_code(std::string_view record) {
  if (code_.add(record)) readers_.forget_sent_code();
}

std::shared_ptr<const ScriptStack> Interpreters::resolve(const process::Process& process, const KnownProcess& known,
                                                         Nanos time, std::string_view record) const {
  auto stack = std::make_shared<ScriptStack>(known.interpreter, SKL_SCRIPT_COMPLETE);
  code_.append_frames(record, known.attached.resolver.get(), {process.memory, time}, *stack);
  return stack;
}

std::shared_ptr<const ScriptStack> Interpreters::stack_of(const process::Process& process, const skl_record& sample) {
  const auto known = processes_.empty() ? processes_.end() : processes_.find(process.id);
  if (known == processes_.end()) return nullptr;
  attach(process, known->second);
  if (known->second.live_thread && process.end == 0) *known->second.live_thread = process.running_tid();
  const std::string& record = last_stacks_.at(sample.state);
  if (elf::load<skl_record>(record, 0).time != sample.time)
    return std::make_shared<ScriptStack>(known->second.interpreter, known->second.without_record);
  if (const auto absent = elf::load<Address>(record, offsetof(skl_script_stack, absent));
      absent != 0 && process.end == 0)
    process::read_memory(process.running_tid(), absent, SKL_MAX_NAME_BYTES);
  return resolve(process, known->second, static_cast<Nanos>(sample.time), record);
}

std::shared_ptr<const ScriptStack> Interpreters::read_sleeping(const process::Thread& thread) {
  const auto known = processes_.find(thread.process->id);
  if (known == processes_.end()) return nullptr;
  const MappedInterpreter& interpreter = known->second.interpreter;
  // A virtual machine's frames are found as the stack is walked.
  if (interpreter.file->kind->attach != nullptr)
    return std::make_shared<ScriptStack>(interpreter, known->second.without_record);
  const std::optional<skl_script_layout>& layout = interpreter.file->build.layout;
  if (!layout || !known->second.published) return nullptr;
  const InterpreterKind& kind = *interpreter.file->kind;
  const std::string record = read_sleeping_thread(thread, kind, *layout, known->second.for_reader,
                                                  [this](std::string_view code) { add_code(code); });
  return record.empty() ? nullptr : resolve(*thread.process, known->second, now(), record);
}

skl_vm_code Interpreters::vm_code_of(const process::Process& process) const {
  const auto known = processes_.find(process.id);
  return known == processes_.end() ? skl_vm_code{} : known->second.interpreter.vm_code;
}

bool Interpreters::may_have_unloaded(const process::Process& process, KnownProcess& known, Nanos since) {
  if (known.attached.unloadings == 0 || known.attached.unloads_uncounted) return known.attached.unloads_uncounted;
  const std::string count = read_quickly(process.running_tid(), known.attached.unloadings, sizeof(std::uint64_t));
  if (!count.empty() && std::exchange(known.unloadings_seen, count) != count) known.unloaded_before = now();
  return since < known.unloaded_before;
}

std::pair<std::uint32_t, skl_script_end> Interpreters::run_vm_pass(const process::Process& process, Nanos time,
                                                                   std::span<const unwind::StackRange> stack,
                                                                   skl_frame& frame, const skl_registers* sampled,
                                                                   ScriptStack& script) {
  KnownProcess& known = processes_.at(process.id);
  const MappedInterpreter& mapped = script.interpreter = known.interpreter;
  const InterpreterKind& kind = *mapped.file->kind;
  std::unique_ptr<HostReader>& reader = host_readers_[&kind];
  if (!reader) reader = std::make_unique<HostReader>();
  if (!host_stack_) host_stack_ = std::make_unique<skl_script_stack>();
  reader->task = {.process = known.for_reader, .salt = skl_mix(skl_mix(1, process.id), code_.generations_dropped())};
  reader->layout = mapped.file->build.layout.value_or(skl_script_layout{});
  reader->time = static_cast<__u64>(now());
  reader->native = frame;
  reader->is_sampled_frame = sampled != nullptr;
  if (sampled != nullptr) reader->registers = *sampled;
  reader->read = [&](void* to, std::size_t bytes, Address address) {
    for (const auto& [start, copy] : stack) {
      if (address - start >= copy.size()) continue;
      std::memset(to, 0, bytes);
      return copy.copy(static_cast<char*>(to), bytes, address - start) > 0;
    }
    // The live stack has moved on.
    if (to == reader->window || process.end != 0) return false;
    return read_quickly(process.running_tid(), address, bytes).copy(static_cast<char*>(to), bytes) == bytes;
  };
  reader->send = [this](std::string_view code) { add_code(code); };
  reader->was_sent = [this](std::uint64_t key) { return code_.has(key); };
  reader->run_vm_pass(kind, *host_stack_);
  // The copy is of the sample's time, and what it points to is of now.
  if (may_have_unloaded(process, known, time)) return {0, script.end = SKL_SCRIPT_CODE_GONE};
  frame = reader->native;
  code_.append_frames(as_record(*host_stack_), known.attached.resolver.get(), {process.memory, time, true}, script);
  return {host_stack_->count, static_cast<skl_script_end>(host_stack_->end)};
}

}  // namespace skewless::runtimes
