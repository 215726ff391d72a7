#include "read/symbols/symbolize.h"

#include <skewless/stats.h>
#include <algorithm>
#include <map>

#include "core/base/files.h"
#include "core/base/id_map.h"
#include "core/base/output_file.h"
#include "core/base/strings.h"
#include "core/recording/placeholder.h"
#include "core/recording/reader.h"
#include "core/recording/writer.h"
#include "read/symbols/isolation.h"

namespace skewless::symbols {
namespace {

using recording::Module;
using recording::ModuleId;
using recording::ModuleKind;

bool is_elf(const Module& module) { return module.kind == ModuleKind::file || module.kind == ModuleKind::vdso; }

HeldFile held_file(const Module& module, const SymbolizeOptions& options) {
  HeldFile held = options.held ? options.held(module.id) : HeldFile{};
  if (!held.user) held.user = user_of(module);
  return held;
}

void sort_distinct(std::vector<FileOffset>& offsets) {
  if (!std::ranges::is_sorted(offsets)) std::ranges::sort(offsets);
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
}

recording::NameRuns::Id entry_at(const FileNames& names, const SymbolizeJob& job, FileOffset offset) {
  return names.of_offset.at(
      static_cast<std::size_t>(std::ranges::lower_bound(job.offsets, offset) - job.offsets.begin()));
}

enum class Quality : std::uint8_t { none, placeholder, function_start, symbol, source_line };

template <typename Name>
Quality quality_of(const Name& name) {
  if (name.status == recording::SymbolStatus::no_symbol) return Quality::function_start;
  if (name.status != recording::SymbolStatus::named) return Quality::placeholder;
  return name.functions.back().file.empty() ? Quality::symbol : Quality::source_line;
}

struct StoredModule {
  Module record;
  IdMap<std::uint64_t, Quality> frames;                  // by offset
  IdMap<std::uint32_t, recording::ScriptCode> mappable;  // by id: the code that a source map could apply to
};

struct StoredNames {
  std::map<ModuleId, StoredModule> modules;
  std::uint64_t intact_bytes = 0;
};

StoredNames read_stored_names(int recording_fd, const std::string& name) {
  StoredNames stored;
  const recording::Overloaded visitor{
      [&](const Module& module) { stored.modules[module.id].record = module; },
      [&](const recording::Frame& frame) { stored.modules.at(frame.module).frames.try_emplace(frame.offset); },
      [&](const recording::ScriptCode& code) {
        if (code.script_length != 0) stored.modules.at(code.module).mappable[code.id] = code;
      },
      [&](const recording::Name& found) { stored.modules.at(found.module).frames[found.offset] = quality_of(found); },
      [](const auto&) {}};
  const auto visit = [&](const recording::Record& record) { std::visit(visitor, record); };
  stored.intact_bytes = recording::read(recording_fd, name, visit, recording::Parts::without_samples).intact_bytes;
  return stored;
}

std::vector<std::uint64_t> offsets_to_name(const StoredModule& module, Resymbolize resymbolize) {
  if (module.record.kind == ModuleKind::jit || module.record.kind == ModuleKind::script) return {};
  const auto unnamed = [](const auto& frame) { return frame.second < Quality::symbol; };
  // A debug file that names the unnamed frames has the source lines of the others too.
  const bool again =
      is_elf(module.record) &&
      (resymbolize == Resymbolize::without_lines ||
       (resymbolize == Resymbolize::unnamed && std::any_of(module.frames.begin(), module.frames.end(), unnamed)));
  std::vector<std::uint64_t> offsets;
  for (const auto& [offset, quality] : module.frames)
    if (quality == Quality::none || (again && quality < Quality::source_line)) offsets.push_back(offset);
  std::ranges::sort(offsets);
  return offsets;
}

// One for each script.
std::vector<SymbolizeJob> script_jobs(const StoredModule& module, const SymbolizeOptions& options) {
  if (module.mappable.empty()) return {};
  const Quality enough = options.source_directories.empty() ? Quality::placeholder : Quality::symbol;
  std::vector<std::uint64_t> offsets;
  for (const auto& [offset, quality] : module.frames)
    if (quality < enough) offsets.push_back(offset);
  std::ranges::sort(offsets);
  std::vector<SymbolizeJob> jobs;
  std::map<std::pair<std::string_view, std::uint32_t>, std::size_t> job_of_script;
  for (const std::uint64_t offset : offsets) {
    const auto found = module.mappable.find(recording::ScriptPosition::at(offset).code);
    if (found == module.mappable.end()) continue;
    const recording::ScriptCode& code = found->second;
    const auto [job, is_new] = job_of_script.try_emplace({code.function.file, code.script_length}, jobs.size());
    if (is_new)
      jobs.emplace_back(SymbolizeJob{module.record, held_file(module.record, options)}).module.path =
          code.function.file;
    jobs[job->second].offsets.push_back(offset);
    jobs[job->second].script.push_back(code);
  }
  return jobs;
}

// Gives `named` each name that is better than the stored one, a module at a time, and calls `flush` after each file.
void name_modules(const StoredNames& stored, Resymbolize resymbolize, const SymbolizeOptions& options,
                  const std::function<void(recording::Name)>& named, const std::function<void()>& flush) {
  struct Copy {
    const StoredModule* module;
    std::vector<std::uint64_t> offsets;
  };
  // Copies of a file, as in containers of one image, are read once. A stripped copy has the same build id, but not the
  // same size, and the file's name is part of the names that stand in for symbols.
  std::vector<SymbolizeJob> jobs;
  std::vector<std::vector<Copy>> copies;
  std::map<std::tuple<std::string, std::uint64_t, std::string>, std::size_t> job_of_file;
  for (const auto& [id, stored_module] : stored.modules) {
    const Module& module = stored_module.record;
    for (SymbolizeJob& job : script_jobs(stored_module, options)) {
      copies.push_back({{&stored_module, job.offsets}});
      jobs.push_back(std::move(job));
    }
    std::vector<std::uint64_t> offsets = offsets_to_name(stored_module, resymbolize);
    if (offsets.empty()) continue;
    if (!is_elf(module)) {
      for (const std::uint64_t offset : offsets) named(recording::placeholder(module, offset));
      continue;
    }
    const std::string file_name(base_name(module.path));
    const std::size_t index =
        module.build_id.empty()
            ? jobs.size()
            : job_of_file.try_emplace({module.build_id, module.size, file_name}, jobs.size()).first->second;
    jobs.resize(std::max(jobs.size(), index + 1));
    copies.resize(jobs.size());
    SymbolizeJob& job = jobs[index];
    // Of copies that nothing holds, one that is still in its place is best.
    if (copies[index].empty() || (job.held.file < 0 && (options.held || access(job.module.path.c_str(), R_OK) != 0))) {
      job.module = module;
      job.held = held_file(module, options);
    }
    job.offsets.insert(job.offsets.end(), offsets.begin(), offsets.end());
    copies[index].push_back({&stored_module, std::move(offsets)});
  }
  flush();
  if (jobs.empty()) return;
  for (SymbolizeJob& job : jobs) sort_distinct(job.offsets);

  name_in_isolation(jobs, options, [&](std::size_t job, const FileNames& names) {
    for (const Copy& copy : copies[job]) {
      for (const std::uint64_t offset : copy.offsets) {
        const recording::NameRuns::Id entry = entry_at(names, jobs[job], offset);
        if (resymbolize == Resymbolize::none ||
            quality_of(names.runs.entries().at(entry)) > copy.module->frames.at(offset))
          named(names.runs.name(entry, copy.module->record.id, offset));
      }
    }
    flush();
  });
}

}  // namespace

std::vector<recording::Name> name_offsets(const Module& module, std::span<const std::uint64_t> offsets,
                                          const SymbolizeOptions& options) {
  SKEWLESS_STATS("name a file's frames");
  std::vector<recording::Name> names;
  names.reserve(offsets.size());
  if (!is_elf(module) || offsets.empty()) {
    for (const std::uint64_t offset : offsets) names.push_back(recording::placeholder(module, offset));
    return names;
  }
  SymbolizeJob job{module, held_file(module, options), {offsets.begin(), offsets.end()}};
  sort_distinct(job.offsets);
  name_in_isolation({&job, 1}, options, [&](std::size_t, const FileNames& found) {
    for (const std::uint64_t offset : offsets)
      names.push_back(found.runs.name(entry_at(found, job, offset), module.id, offset));
  });
  return names;
}

std::vector<recording::Record> find_names(int recording_fd, const std::string& name, Resymbolize resymbolize,
                                          const SymbolizeOptions& options) {
  std::vector<recording::Record> records;
  const StoredNames stored = read_stored_names(recording_fd, name);
  ModuleId defined = 0;
  const auto keep = [&](recording::Name found) {
    // The recording's last segment may not know the module.
    if (std::exchange(defined, found.module) != found.module) records.emplace_back(stored.modules.at(defined).record);
    records.emplace_back(std::move(found));
  };
  name_modules(stored, resymbolize, options, keep, [] {});
  return records;
}

void append_names(int recording_fd, const SymbolizeOptions& options) {
  SKEWLESS_STATS("name a recording's frames");
  const StoredNames stored = read_stored_names(recording_fd, "the recording");
  const auto end = static_cast<off_t>(stored.intact_bytes);
  bool at_end = false;
  recording::Writer writer([&](std::string_view chunk) {
    if (!std::exchange(at_end, true)) {
      check(ftruncate(recording_fd, end), "add names to the recording");
      check(lseek(recording_fd, end, SEEK_SET), "add names to the recording");
    }
    if (!write_all(recording_fd, chunk)) fail_to_write("names to the recording");
  });
  name_modules(
      stored, Resymbolize::none, options, [&](recording::Name name) { writer.add(std::move(name)); },
      [&] { writer.flush(); });
}

}  // namespace skewless::symbols
