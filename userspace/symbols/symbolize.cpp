#include "symbols/symbolize.h"

#include <skewless/stats.h>
#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "symbols/isolation.h"

namespace skewless::symbols {
namespace {

using recording::Module;
using recording::ModuleId;
using recording::ModuleKind;

bool is_elf(const Module& module) { return module.kind == ModuleKind::file || module.kind == ModuleKind::vdso; }

// One name for all such frames of a module: their addresses differ from run to run and tell a reader nothing.
recording::Name name_without_file(const Module& module, std::uint64_t offset) {
  using recording::SymbolStatus;
  switch (module.kind) {
    case ModuleKind::kernel: return {module.id, offset, SymbolStatus::no_symbol, {{"[kernel]"}}};
    case ModuleKind::jit: return {module.id, offset, SymbolStatus::no_jit_name, {{"[jit]"}}};
    default: return {module.id, offset, SymbolStatus::not_mapped, {{"[unmapped]"}}};
  }
}

// Long after the capture, a file still leads only to what its process could read.
HeldFile held_file(const Module& module, const SymbolizeOptions& options) {
  HeldFile held = options.held ? options.held(module.id) : HeldFile{};
  if (!held.user && module.uid != 0) held.user = User{module.uid, module.gid, module.groups};
  return held;
}

void sort_distinct(std::vector<FileOffset>& offsets) {
  std::sort(offsets.begin(), offsets.end());
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
}

recording::Name& name_at(std::vector<recording::Name>& names, FileOffset offset) {
  return *std::ranges::lower_bound(names, offset, {}, &recording::Name::offset);
}

struct UnnamedFrames {
  std::map<ModuleId, Module> modules;
  std::map<ModuleId, std::set<std::uint64_t>> offsets;
  std::uint64_t whole_bytes = 0;
};

UnnamedFrames find_unnamed_frames(int recording_fd) {
  UnnamedFrames found;
  std::set<std::pair<ModuleId, std::uint64_t>> named;
  const recording::Overloaded visitor{
      [&](const Module& module) { found.modules[module.id] = module; },
      [&](const recording::Frame& frame) {
        const ModuleKind kind = found.modules.at(frame.module).kind;
        if (kind != ModuleKind::jit && kind != ModuleKind::script && !named.contains({frame.module, frame.offset}))
          found.offsets[frame.module].insert(frame.offset);
      },
      [&](const recording::Name& name) {
        named.emplace(name.module, name.offset);
        found.offsets[name.module].erase(name.offset);
      },
      [](const auto&) {}};
  const auto visit = [&](const recording::Record& record) { std::visit(visitor, record); };
  found.whole_bytes =
      recording::read(recording_fd, "the recording", visit, recording::Parts::without_samples).whole_bytes;
  std::erase_if(found.offsets, [](const auto& entry) { return entry.second.empty(); });
  return found;
}

}  // namespace

std::vector<recording::Name> name_offsets(const Module& module, std::span<const std::uint64_t> offsets,
                                          const SymbolizeOptions& options) {
  SKEWLESS_STATS("name a file's frames");
  std::vector<recording::Name> names;
  names.reserve(offsets.size());
  if (!is_elf(module) || offsets.empty()) {
    for (const std::uint64_t offset : offsets) names.push_back(name_without_file(module, offset));
    return names;
  }
  SymbolizeJob job{module, held_file(module, options), {offsets.begin(), offsets.end()}};
  sort_distinct(job.offsets);
  name_in_isolation({&job, 1}, options, [&](std::size_t, std::vector<recording::Name> sorted) {
    const bool repeats = sorted.size() != offsets.size();
    for (const std::uint64_t offset : offsets) {
      recording::Name& name = name_at(sorted, offset);
      names.push_back(repeats ? recording::Name(name) : std::move(name));
    }
  });
  return names;
}

void append_names(int recording_fd, const SymbolizeOptions& options) {
  SKEWLESS_STATS("name a recording's frames");
  const UnnamedFrames unnamed = find_unnamed_frames(recording_fd);
  if (unnamed.offsets.empty()) return;
  const auto end = static_cast<off_t>(unnamed.whole_bytes);
  check(ftruncate(recording_fd, end), "add names to the recording");
  check(lseek(recording_fd, end, SEEK_SET), "add names to the recording");
  recording::Writer writer([&](std::string_view chunk) {
    if (!write_all(recording_fd, chunk)) check(-1, "add names to the recording");
  });

  // Copies of a file, as in containers of one image, are read once. A stripped copy has the same build id, but not the
  // same size, and the file's name is part of the names that stand in for symbols.
  std::vector<SymbolizeJob> jobs;
  std::vector<std::vector<ModuleId>> copies;
  std::map<std::tuple<std::string, std::uint64_t, std::string>, std::size_t> job_of_file;
  for (const auto& [id, offsets] : unnamed.offsets) {
    const Module& module = unnamed.modules.at(id);
    if (!is_elf(module)) {
      for (const std::uint64_t offset : offsets) writer.add(name_without_file(module, offset));
      continue;
    }
    const std::string file_name = module.path.substr(module.path.rfind('/') + 1);
    const std::size_t index =
        module.build_id.empty()
            ? jobs.size()
            : job_of_file.try_emplace({module.build_id, module.size, file_name}, jobs.size()).first->second;
    jobs.resize(std::max(jobs.size(), index + 1));
    copies.resize(jobs.size());
    SymbolizeJob& job = jobs[index];
    if (job.held.file < 0) {
      job.module = module;
      job.held = held_file(module, options);
    }
    job.offsets.insert(job.offsets.end(), offsets.begin(), offsets.end());
    copies[index].push_back(id);
  }
  for (SymbolizeJob& job : jobs) sort_distinct(job.offsets);

  name_in_isolation(jobs, options, [&](std::size_t job, std::vector<recording::Name> names) {
    for (const ModuleId id : copies[job]) {
      for (const std::uint64_t offset : unnamed.offsets.at(id)) {
        recording::Name name = name_at(names, offset);
        name.module = id;
        writer.add(std::move(name));
      }
    }
    writer.flush();
  });
  writer.flush();
}

}  // namespace skewless::symbols
