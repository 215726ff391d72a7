#include "capture/sources/bpf/process_views.h"

#include <algorithm>

#include "core/unwind/walk.h"

namespace skewless::capture {
namespace {

constexpr unsigned kSamplesWithoutCodeTolerated = 8;
// Where one library has replaced another, more tend to follow. For this long the collector finishes every stack that
// passes through those addresses, since it alone knows what is mapped there when.
constexpr Nanos kDistrustTime = 5 * kSecond;
constexpr std::size_t kReplacementsKept = 64;

bool overlap(const skl_mapping& entry, Address start, Address end) { return entry.start < end && start < entry.end; }

bool is_loaded(const skl_mapping& entry) { return entry.blocks != 0 || entry.table != SKL_TABLE_NOT_LOADED; }

}  // namespace

ProcessViews::ProcessViews(pipeline::Pipeline& pipeline, kernel::WalkMaps& maps)
    : pipeline_(pipeline), maps_(maps), allocator_(maps.mappings().size()) {}

skl_mapping ProcessViews::entry_for(const process::Mapping& mapping) const {
  skl_mapping entry{.start = mapping.start,
                    .end = mapping.end,
                    .table_base = mapping.backing->jit_callers,
                    .table = mapping.backing->rule_without_file};
  if (!mapping.backing->file) return entry;
  const tables::LoadedTable* loaded = tables_.find(*mapping.backing->file);
  if (loaded != nullptr && loaded->first_word) {
    entry.table_base = mapping.start - mapping.offset + loaded->table.first;
    entry.table = static_cast<__u32>(*loaded->first_word);
    entry.blocks = loaded->table.blocks;
  } else if (loaded == nullptr || loaded->table.blocks != 0) {
    entry.table = SKL_TABLE_NOT_LOADED;
  }
  return entry;
}

std::span<const skl_mapping> ProcessViews::entries_of(const View& view) const {
  return maps_.mappings().subspan(view.published.first_mapping, view.published.mapping_count);
}

void ProcessViews::withdraw(Pid pid, View& view) {
  if (view.published.mapping_count == 0) return;
  maps_.remove_process(pid);
  allocator_.give_back(view.published.first_mapping, std::exchange(view.published.mapping_count, 0), now());
  view.files.clear();
}

void ProcessViews::publish(const process::Process& process, View& view) {
  const Nanos time = now();
  std::erase_if(view.replacements, [&](const Replacement& old) { return time - old.time > kDistrustTime; });
  std::vector<skl_mapping> entries;
  std::vector<std::shared_ptr<process::MappedFile>> files;
  for (const auto& [start, mapping] : process.memory.current()) {
    // The kernel's search compares signed differences, by which [vsyscall] would hide the mapping before it.
    if (start > INT64_MAX) break;
    skl_mapping entry = entry_for(mapping);
    if (std::ranges::any_of(view.replacements,
                            [&](const Replacement& old) { return overlap(old.entry, entry.start, entry.end); }))
      entry = {.start = entry.start, .end = entry.end, .table = SKL_TABLE_NOT_LOADED};
    if (!mapping.backing->file && !entries.empty() && !files.back() && entries.back().end == start &&
        entries.back().table == entry.table) {
      entries.back().end = entry.end;
      continue;
    }
    entries.push_back(entry);
    files.push_back(mapping.backing->file);
  }
  view.outdated = false;
  view.lacks_tables = !std::ranges::all_of(entries, is_loaded);
  view.tables_version = tables_.version();

  const std::optional<std::size_t> first = allocator_.take(entries.size(), time);
  ++last_generation_;
  const bool only_adds = view.published.trusted_since != 0 && view.published.mapping_count != 0;
  skl_process fresh{.identity = view.published.identity,
                    .generation = last_generation_,
                    .trusted_since = only_adds ? view.published.trusted_since : last_generation_,
                    .first_mapping = static_cast<__u32>(first.value_or(0)),
                    .mapping_count = static_cast<__u32>(first ? entries.size() : 0),
                    .skip_snapshots = view.samples_without_code >= kSamplesWithoutCodeTolerated};
  if (first) std::ranges::copy(entries, maps_.mappings().subspan(*first).begin());
  if (first && maps_.set_process(process.pid, fresh)) {
    std::swap(view.published, fresh);
    view.files = std::move(files);
  } else {
    withdraw(process.pid, view);
    view.outdated = true;
    if (!std::exchange(view.counted_without_room, true)) ++without_room_;
  }
  allocator_.give_back(fresh.first_mapping, fresh.mapping_count, time);
}

void ProcessViews::sample_finished(const process::Process& process, const skl_identity& identity, bool led_to_no_code) {
  if (process.end != 0) return;
  View& view = views_[process.id];
  skl_identity& known = view.published.identity;
  const bool other = known.start_time != identity.start_time || known.exec_id != identity.exec_id;
  known = identity;
  if (other) view.published.trusted_since = 0;
  const bool gives_up = led_to_no_code && ++view.samples_without_code == kSamplesWithoutCodeTolerated;
  const bool trust_returns = !view.replacements.empty() && now() - view.replacements.front().time > kDistrustTime;
  if (view.outdated || other || gives_up || trust_returns ||
      (view.lacks_tables && view.tables_version != tables_.version()))
    publish(process, view);
}

void ProcessViews::opened(const process::Process& process, const process::Mapping& mapping, bool is_new) {
  const auto found = views_.find(process.id);
  if (!is_new || found == views_.end()) return;
  View& view = found->second;
  view.outdated = true;
  view.samples_without_code = 0;
  bool misleading = view.published.skip_snapshots != 0;
  const skl_mapping fresh = entry_for(mapping);
  const auto entries = entries_of(view);
  for (auto old = std::ranges::upper_bound(entries, mapping.start, {}, &skl_mapping::end);
       old != entries.end() && old->start < mapping.end; ++old) {
    if (!is_loaded(*old) ||
        (old->table == fresh.table && old->blocks == fresh.blocks && old->table_base == fresh.table_base))
      continue;
    if (view.replacements.size() == kReplacementsKept) view.replacements.pop_front();
    last_stale_generation_ = std::max(last_stale_generation_, view.published.generation);
    Replacement& replacement = view.replacements.emplace_back(Replacement{
        *old, view.published.generation, now(), view.files[static_cast<std::size_t>(old - entries.begin())]});
    replacement.entry.start = std::max<Address>(old->start, mapping.start);
    replacement.entry.end = std::min<Address>(old->end, mapping.end);
    view.published.trusted_since = 0;
    misleading = true;
  }
  if (misleading) publish(process, view);
}

bool ProcessViews::may_be_stale(const process::Process& process, std::uint32_t generation) const {
  if (generation == 0 || generation > last_stale_generation_) return false;
  const auto view = views_.find(process.id);
  return view != views_.end() && !view->second.replacements.empty() &&
         generation <= view->second.replacements.back().generation;
}

std::optional<std::uint32_t> ProcessViews::stale_rule_number(const process::Process& process, std::uint32_t generation,
                                                             Address pc) const {
  for (const Replacement& old : views_.at(process.id).replacements) {
    if (generation > old.generation || !overlap(old.entry, pc, pc + 1)) continue;
    if (old.entry.blocks == 0) return old.entry.table;
    return unwind::find_rule_number(maps_.table_words().subspan(old.entry.table), old.entry.table_base,
                                    old.entry.blocks, pc);
  }
  return std::nullopt;
}

void ProcessViews::ended(const process::Process& process) {
  if (const auto view = views_.find(process.id); view != views_.end()) withdraw(process.pid, view->second);
}

void ProcessViews::unmapped(const process::Process& process) {
  const auto view = views_.find(process.id);
  if (view == views_.end() || process.end != 0) return;
  // Other code may come to those addresses, and must not meet the rules that were cached for them.
  view->second.published.trusted_since = 0;
  publish(process, view->second);
}

void ProcessViews::drained(Nanos since, Nanos until) {
  const std::uint64_t without_room = tables_.take_without_room() + std::exchange(without_room_, 0);
  pipeline_.recorder.add_loss({recording::LossKind::tables_full, since, until, without_room});
}

// A process that no sample has needed the collector for would keep the files that it has replaced.
void ProcessViews::begin_segment(Nanos) {
  for (auto& [id, view] : views_) {
    if (view.replacements.empty() || now() - view.replacements.back().time <= kDistrustTime) continue;
    view.replacements.clear();
    view.outdated = true;
  }
}

}  // namespace skewless::capture
