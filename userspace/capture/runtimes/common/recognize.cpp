#include "capture/runtimes/common/recognize.h"

#include <cstdlib>
#include <sstream>

#include "capture/runtimes/common/kinds.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/elf/find_symbol.h"

namespace skewless::runtimes {
namespace {

// The "#!" line of the program that a command names, if it has one.
std::string interpreter_line(const std::string& program) {
  Fd file = program.find('/') != std::string::npos ? open_regular(program) : Fd();
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; !file && std::getline(folders, folder, ':');)
    file = open_regular(fmt::format("{}/{}", folder, program));
  const std::string start = file ? read_at(file.get(), 0, 256) : "";
  return start.starts_with("#!") ? start.substr(0, start.find('\n')) : "";
}

}  // namespace

std::shared_ptr<Interpreter> recognize_interpreter(const elf::ElfFile& file) {
  for (const InterpreterKind* kind : kInterpreterKinds) {
    const auto symbol = elf::find_exported(file, kind->exported_symbol);
    const auto offset = symbol ? file.to_offset(symbol->st_value) : std::nullopt;
    if (!symbol || !offset) continue;
    Interpreter interpreter{.kind = kind, .name = kind->name, .anchor = symbol->st_value, .anchor_offset = *offset};
    if (kind->attach == nullptr) {
      interpreter.build = kind->inspect(file);
      interpreter.name += " " + interpreter.build.version;
    }
    return std::make_shared<Interpreter>(std::move(interpreter));
  }
  return nullptr;
}

const InterpreterKind* kind_named_by(std::string_view path) {
  std::string_view name = path.substr(path.find_last_of("/'") + 1);
  take_prefix(name, {"lib"});
  for (const InterpreterKind* kind : kInterpreterKinds)
    if (name.starts_with(kind->command) || (kind->library != nullptr && name.starts_with(kind->library))) return kind;
  return nullptr;
}

// A Ruby thread keeps its megabyte of script frames on the native stack, and no copy reaches past that.
bool is_likely_virtual_machine(std::string_view path) {
  const InterpreterKind* kind = kind_named_by(path);
  return kind != nullptr && (kind->attach != nullptr || kind == &kRuby);
}

std::vector<const InterpreterKind*> likely_kinds_in(const std::string& command_line) {
  std::vector<const InterpreterKind*> kinds;
  std::istringstream words(command_line + ' ' + interpreter_line(command_line.substr(0, command_line.find(' '))));
  for (std::string word; words >> word;)
    if (const InterpreterKind* kind = kind_named_by(word)) kinds.push_back(kind);
  return kinds;
}

}  // namespace skewless::runtimes
