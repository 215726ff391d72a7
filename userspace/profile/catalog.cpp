#include "profile/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "recording/reader.h"

namespace skewless::profile {
namespace {

using recording::SymbolStatus;

recording::Capture with_printable_text(recording::Capture capture) {
  for (std::string* text : {&capture.version, &capture.host, &capture.kernel, &capture.cpu_model, &capture.target})
    *text = printable(*text);
  for (recording::Label& label : capture.labels) label = {printable(label.key), printable(label.value)};
  return capture;
}

template <typename Task>
Task with_printable_name(Task task) {
  task.name = task.name.empty() ? "[unnamed]" : printable(task.name);
  return task;
}

enum class Quality : std::uint8_t { none, placeholder, function_start, symbol, source_line };

Quality quality_of(const std::optional<recording::Name>& name) {
  if (!name) return Quality::none;
  if (name->status == SymbolStatus::no_symbol) return Quality::function_start;
  if (name->status != SymbolStatus::named) return Quality::placeholder;
  return name->functions.back().file.empty() ? Quality::symbol : Quality::source_line;
}

std::vector<std::uint64_t> offsets_to_name(const CatalogModule& module, Resymbolize resymbolize) {
  const auto unnamed = [](const auto& frame) { return quality_of(frame.second) < Quality::symbol; };
  const bool has_file =
      module.record.kind == recording::ModuleKind::file || module.record.kind == recording::ModuleKind::vdso;
  // A debug file that names the unnamed frames has the source lines of the others too.
  const bool again = has_file && (resymbolize == Resymbolize::without_lines ||
                                  (resymbolize == Resymbolize::unnamed && std::ranges::any_of(module.frames, unnamed)));
  std::vector<std::uint64_t> offsets;
  for (const auto& [offset, name] : module.frames)
    if (!name || (again && quality_of(name) < Quality::source_line)) offsets.push_back(offset);
  return offsets;
}

}  // namespace

Catalog read_catalog(int fd, const std::string& name) {
  Catalog catalog;
  // An event of a flight recorder's oldest segment may lie before the profile.
  const auto counts = [&](Nanos time) {
    catalog.end = std::max(catalog.end, time);
    return time >= catalog.capture.start;
  };
  const recording::Overloaded visitor{
      [&](const recording::Capture& capture) {
        catalog.capture = with_printable_text(capture);
        catalog.end = capture.start;
      },
      [&](const recording::Process& process) { catalog.processes[process.id] = with_printable_name(process); },
      [&](const recording::Thread& thread) { catalog.threads[thread.id] = with_printable_name(thread); },
      [&](const recording::Module& module) { catalog.modules[module.id].record = module; },
      [&](const recording::Frame& frame) { catalog.modules.at(frame.module).frames.try_emplace(frame.offset); },
      [&](const recording::Name& found) { catalog.modules.at(found.module).frames[found.offset] = found; },
      [&](const recording::JitCode& code) { catalog.modules.at(code.module).code.push_back(code); },
      [&](const recording::ScriptCode& code) { catalog.modules.at(code.module).scripts[code.id] = code; },
      [&](const recording::Loss& loss) {
        if (counts(loss.end)) catalog.losses.push_back(loss);
      },
      [&](const recording::Pause& pause) {
        if (counts(pause.end)) catalog.pauses.push_back(pause);
      },
      [&](const recording::CollectorCost& cost) {
        if (counts(cost.time)) catalog.collector_costs.push_back(cost);
      },
      [&](const recording::Notice& notice) { catalog.notices.push_back(printable(notice.text)); },
      [&](const recording::End& end) {
        counts(end.time);
        catalog.finished = true;
        catalog.taken = end.taken;
      },
      [](const auto&) {}};
  const recording::ReadResult result = recording::read(
      fd, name,
      [&](const recording::Record& record) {
        ++catalog.records;
        std::visit(visitor, record);
      },
      recording::Parts::without_samples);
  catalog.whole_bytes = result.whole_bytes;
  catalog.warning = printable(result.warning);
  return catalog;
}

std::vector<recording::Record> complete_names(Catalog& catalog, Resymbolize resymbolize,
                                              const symbols::SymbolizeOptions& options) {
  std::vector<recording::Record> added;
  for (auto& [id, module] : catalog.modules) {
    if (module.record.kind == recording::ModuleKind::script) continue;
    const std::vector<std::uint64_t> offsets = offsets_to_name(module, resymbolize);
    if (offsets.empty()) continue;
    bool defined = false;
    for (recording::Name& name : symbols::name_offsets(module.record, offsets, options)) {
      std::optional<recording::Name>& stored = module.frames.at(name.offset);
      if (quality_of(name) <= quality_of(stored)) continue;
      stored = name;
      if (module.record.kind == recording::ModuleKind::jit) continue;
      // The recording's last segment may not know the module.
      if (!std::exchange(defined, true)) added.emplace_back(module.record);
      added.emplace_back(std::move(name));
    }
  }
  return added;
}

}  // namespace skewless::profile
