#include "runtimes/interpreters.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/files.h"
#include "elf/bytes.h"
#include "elf/find_symbol.h"
#include "runtimes/loop_code.h"
#include "runtimes/sleeping_thread.h"

namespace skewless::runtimes {
namespace {

std::uint32_t number_of(const InterpreterKind& kind) {
  return static_cast<std::uint32_t>(std::ranges::find(kInterpreterKinds, &kind) - kInterpreterKinds.begin());
}

std::shared_ptr<Interpreter> recognize(const process::MappedFile& mapped) {
  const std::optional<elf::ElfFile> file = mapped.fd ? elf::ElfFile::open(mapped.fd.get()) : std::nullopt;
  if (!file || file->header().e_ident[EI_CLASS] != ELFCLASS64) return nullptr;
  for (const InterpreterKind* kind : kInterpreterKinds) {
    const auto symbol = elf::find_exported(*file, kind->exported_symbol);
    const auto offset = symbol ? file->to_offset(symbol->st_value) : std::nullopt;
    if (!symbol || !offset) continue;
    const InterpreterBuild build = kind->inspect(*file);
    return std::make_shared<Interpreter>(
        Interpreter{kind, fmt::format("{} {}", kind->name, build.version), build, {}, symbol->st_value, *offset});
  }
  return nullptr;
}

// The "#!" line of the program that a command names, if it has one.
std::string interpreter_line(const std::string& program) {
  Fd file = program.find('/') != std::string::npos ? open_regular(program) : Fd();
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; !file && std::getline(folders, folder, ':');) file = open_regular(folder + "/" + program);
  const std::string start = file ? read_at(file.get(), 0, 256) : "";
  return start.starts_with("#!") ? start.substr(0, start.find('\n')) : "";
}

bool is_named_after(std::string_view path, const InterpreterKind& kind) {
  std::string_view name = path.substr(path.find_last_of("/'") + 1);
  if (name.starts_with("lib")) name.remove_prefix(3);
  return name.starts_with(kind.command);
}

}  // namespace

Interpreters::Interpreters(kernel::Sampler& sampler)
    : readers_(sampler), last_stacks_(SKL_SCRIPT_CONTEXTS * sampler.cpu_count()) {}

bool Interpreters::is_likely(std::string_view path) {
  return std::ranges::any_of(kInterpreterKinds,
                             [&](const InterpreterKind* kind) { return is_named_after(path, *kind); });
}

void Interpreters::expect(std::string_view command_line) {
  const std::string line(command_line);
  std::istringstream words(line + ' ' + interpreter_line(line.substr(0, line.find(' '))));
  for (std::string word; words >> word;)
    for (const InterpreterKind* kind : kInterpreterKinds)
      if (is_named_after(word, *kind)) load_reader(*kind);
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
  if (is_new) entry->second = {file, recognize(*file)};
  return entry->second;
}

void Interpreters::mapped(const process::Process& process, const process::Mapping& mapping) {
  if (!mapping.backing->file) return;
  KnownFile& file = know(mapping.backing->file);
  if (!file.interpreter || file.interpreter->anchor_offset - mapping.offset >= mapping.end - mapping.start) return;
  Interpreter& interpreter = *file.interpreter;
  const Address bias = mapping.start + (interpreter.anchor_offset - mapping.offset) - interpreter.anchor;
  KnownProcess& known = processes_[process.id];
  if (known.interpreter.file == file.interpreter && known.interpreter.bias == bias) return;
  known.interpreter = {file.interpreter, bias, mapping.start, mapping.end};

  if (!interpreter.build.layout) {
    known.without_record = SKL_SCRIPT_UNKNOWN_VERSION;
  } else if (!load_reader(*interpreter.kind)) {
    known.without_record = SKL_SCRIPT_NO_READER;
  } else if (process.end == 0) {
    known.published = readers_.add_process(process.pid, number_of(*interpreter.kind), *interpreter.build.layout, bias);
    known.without_record = known.published ? SKL_SCRIPT_NOT_READ : SKL_SCRIPT_NO_READER;
  }
  // This takes milliseconds, and only the collector needs it.
  if (std::exchange(file.has_cold_loop, true)) return;
  if (const auto elf = elf::ElfFile::open(mapping.backing->file->fd.get()))
    interpreter.cold_loop = find_cold_part(*elf, interpreter.build.loop);
}

void Interpreters::ended(const process::Process& process) {
  const auto known = processes_.find(process.id);
  if (known != processes_.end() && std::exchange(known->second.published, false)) readers_.remove_process(process.pid);
}

void Interpreters::forget(const process::Process& process) { processes_.erase(process.id); }

void Interpreters::add(std::string_view ring_record) {
  const auto header = elf::load<skl_record>(ring_record, 0);
  if (header.kind == SKL_RECORD_SCRIPT_CODE) return add_code(ring_record);
  last_stacks_.at(header.cpu) = ring_record;
}

void Interpreters::add_code(std::string_view record) {
  const InterpreterKind& kind =
      *kInterpreterKinds.at(elf::load<std::uint8_t>(record, offsetof(skl_script_code, reader)));
  if (codes_.add(elf::load<std::uint64_t>(record, offsetof(skl_script_code, key)), parse_script_code(kind, record)))
    readers_.forget_sent_code();
}

std::shared_ptr<const ScriptStack> Interpreters::resolve(const MappedInterpreter& interpreter,
                                                         std::string_view record) const {
  const auto end = static_cast<skl_script_end>(elf::load<std::uint16_t>(record, offsetof(skl_script_stack, end)));
  auto stack = std::make_shared<ScriptStack>(interpreter, end);
  stack->waits_for_lock = elf::load<std::uint16_t>(record, offsetof(skl_script_stack, waits_for_lock)) != 0;
  const std::string_view frames = elf::bytes_from(record, offsetof(skl_script_stack, frames));
  stack->frames.reserve(frames.size() / sizeof(skl_script_frame));
  for (std::size_t at = 0; at < frames.size(); at += sizeof(skl_script_frame)) {
    const auto frame = elf::load<skl_script_frame>(frames, at);
    std::shared_ptr<const ScriptCode> code = codes_.find(frame.code);
    if (!code) return std::make_shared<ScriptStack>(interpreter, SKL_SCRIPT_CODE_FORGOTTEN);
    const std::uint32_t line = code->line_at(frame.position);
    stack->frames.push_back({std::move(code), line, frame.is_entry != 0});
  }
  return stack;
}

std::shared_ptr<const ScriptStack> Interpreters::stack_of(const process::Process& process, const skl_record& sample) {
  const auto known = processes_.empty() ? processes_.end() : processes_.find(process.id);
  if (known == processes_.end()) return nullptr;
  const std::string& record = last_stacks_.at(sample.cpu);
  if (elf::load<skl_record>(record, 0).time != sample.time)
    return std::make_shared<ScriptStack>(known->second.interpreter, known->second.without_record);
  if (const auto absent = elf::load<Address>(record, offsetof(skl_script_stack, absent));
      absent != 0 && process.end == 0)
    process::read_memory(process.running_tid(), absent, SKL_MAX_NAME_BYTES);
  return resolve(known->second.interpreter, record);
}

std::shared_ptr<const ScriptStack> Interpreters::read_sleeping(const process::Thread& thread) {
  const auto known = processes_.find(thread.process->id);
  if (known == processes_.end()) return nullptr;
  const MappedInterpreter& interpreter = known->second.interpreter;
  const std::optional<skl_script_layout>& layout = interpreter.file->build.layout;
  if (!layout || !known->second.published) return nullptr;
  const InterpreterKind& kind = *interpreter.file->kind;
  const std::string record =
      read_sleeping_thread(thread, kind, *layout, {.reader = number_of(kind), .bias = interpreter.bias},
                           [this](std::string_view code) { add_code(code); });
  return record.empty() ? nullptr : resolve(interpreter, record);
}

}  // namespace skewless::runtimes
