#include "profile/locations.h"

#include <algorithm>

#include "base/text.h"
#include "profile/clones.h"

namespace skewless::profile {
namespace {

using recording::ModuleKind;

std::string library_name(const recording::Module& module) {
  switch (module.kind) {
    case ModuleKind::jit: return "[jit]";
    case ModuleKind::unmapped: return "[unknown]";
    case ModuleKind::vdso: return "[vdso]";
    default: break;
  }
  std::string name = printable(module.path.substr(module.path.rfind('/') + 1));
  if (!name.empty()) return name;
  return module.kind == ModuleKind::kernel ? "[kernel]" : "[unknown]";
}

std::string function_name(const recording::SourceFrame& frame) {
  return frame.function.empty() ? "[anonymous]" : printable(frame.function);
}

// A Go function's name has dots of its own: "main.cold" is no piece of "main".
std::string native_function_name(const recording::SourceFrame& frame) {
  return frame.file.ends_with(".go") ? function_name(frame) : without_clone_suffix(function_name(frame));
}

CodeKind kind_of_code(recording::Language language) {
  if (language == recording::Language::other) return CodeKind::native;
  const bool web = language == recording::Language::javascript || language == recording::Language::webassembly;
  return web ? CodeKind::javascript : CodeKind::script;
}

std::uint32_t jit_line(const recording::JitCode& code, Address address) {
  const recording::JitLine* best = nullptr;
  for (const recording::JitLine& line : code.lines)
    if (line.offset <= address - code.start && (best == nullptr || line.offset >= best->offset)) best = &line;
  return best != nullptr ? best->line : code.function.line;
}

}  // namespace

Locations::Locations(const Catalog& catalog, Profile& profile) : profile_(profile) {
  for (const auto& [id, module] : catalog.modules)
    if (!module.frames.empty()) add_module(module);
}

LocationId Locations::label(const std::string& name, CodeKind kind) {
  const auto [found, is_new] = labels_.try_emplace(name);
  if (is_new) found->second = add({.lines = {{function_of({.name = name, .kind = kind})}}});
  return found->second;
}

void Locations::add_module(const CatalogModule& module) {
  const LibraryId library = library_of(module.record);
  if (module.record.kind == ModuleKind::script) return add_script_frames(module, library);
  add_jit_code(module, library);
  const CodeKind kind = module.record.kind == ModuleKind::kernel ? CodeKind::kernel : CodeKind::native;
  for (const auto& [offset, name] : module.frames) {
    if (!name) continue;
    LocationHistory& history = histories_[module.record.id][offset];
    if (!history.empty()) continue;
    Location location{.library = library, .offset = offset, .status = name->status};
    for (const recording::SourceFrame& frame : name->functions) {
      const FileId file = file_of(frame.file);
      const FunctionId function =
          function_of({native_function_name(frame), profile_.libraries[library].name, kind, file});
      location.lines.push_back({function, file, frame.line});
    }
    history.push_back({.location = add(std::move(location))});
  }
}

void Locations::add_jit_code(const CatalogModule& module, LibraryId library) {
  std::vector<const recording::JitCode*> by_time;
  by_time.reserve(module.code.size());
  for (const recording::JitCode& code : module.code) by_time.push_back(&code);
  std::ranges::stable_sort(by_time, {}, &recording::JitCode::time);

  for (const recording::JitCode* code : by_time) {
    for (auto frame = module.frames.lower_bound(code->start);
         frame != module.frames.end() && frame->first - code->start < code->size; ++frame) {
      const FileId file = file_of(code->function.file);
      const FunctionId function = function_of({function_name(code->function), profile_.libraries[library].name,
                                               kind_of_code(code->language), file, code->function.line});
      const LocationId location =
          add({.library = library, .offset = frame->first, .lines = {{function, file, jit_line(*code, frame->first)}}});
      LocationHistory& history = histories_[module.record.id][frame->first];
      if (!history.empty() && history.back().since == code->time) history.pop_back();
      history.push_back({code->time, location});
    }
  }
}

void Locations::add_script_frames(const CatalogModule& module, LibraryId library) {
  const recording::ScriptCode undefined{.function = {"[unknown]"}};
  for (const auto& [offset, name] : module.frames) {
    const auto position = recording::ScriptPosition::at(offset);
    const auto found = module.scripts.find(position.code);
    const recording::ScriptCode& code = found != module.scripts.end() ? found->second : undefined;
    const FileId file = file_of(code.function.file);
    const FunctionId function = function_of({function_name(code.function), profile_.libraries[library].name,
                                             kind_of_code(code.language), file, code.function.line});
    histories_[module.record.id][offset].push_back(
        {.location = add({.library = library, .offset = offset, .lines = {{function, file, position.line}}})});
  }
}

LibraryId Locations::library_of(const recording::Module& module) {
  Library library{module.kind, printable(module.path), library_name(module), to_hex(module.build_id)};
  if (library.path.empty() || module.kind == ModuleKind::jit) library.path = library.name;
  const auto [found, is_new] =
      libraries_.try_emplace(library.path + '\n' + library.build_id, next_id(profile_.libraries));
  if (is_new) {
    profile_.libraries.push_back(std::move(library));
    profile_.source.modules.push_back(module);
  }
  return found->second;
}

FileId Locations::file_of(const std::string& path) {
  const auto [found, is_new] = files_.try_emplace(path, next_id(profile_.files));
  if (is_new) profile_.files.push_back(printable(path));
  return found->second;
}

FunctionId Locations::function_of(Function function) {
  std::string key = function.name + '\n' + function.library + '\n' + static_cast<char>(function.kind);
  // Scripts share one library, and are full of functions called "anonymous" or "run".
  if (function.is_script()) key += fmt::format("{}:{}", function.file, function.line);
  const auto [found, is_new] = functions_.try_emplace(std::move(key), next_id(profile_.functions));
  if (is_new) {
    profile_.functions.push_back(std::move(function));
  } else if (FileId& file = profile_.functions[found->second].file; file == 0) {
    file = function.file;
  }
  return found->second;
}

LocationId Locations::add(Location location) {
  profile_.locations.push_back(std::move(location));
  return next_id(profile_.locations) - 1;
}

}  // namespace skewless::profile
