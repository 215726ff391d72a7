#include "read/profile/merge_stacks.h"

#include <algorithm>
#include <array>
#include <bit>

#include "read/profile/function_periods.h"
#include "read/profile/namesakes.h"

namespace skewless::profile {
namespace {

// Calls and tallies. The page takes two or three bytes for each.
constexpr std::size_t kRoomInGraph = 700'000;

}  // namespace

void StackMerger::begin(const Profile& part) {
  part_ = &part;
  ++parts_;
  library_ids_.assign(part.libraries.size(), kUnknown);
  file_ids_.assign(part.files.size(), kUnknown);
  function_ids_.assign(part.functions.size(), kUnknown);
  location_ids_.assign(part.locations.size(), kUnknown);
  stack_ids_.assign(part.stacks.size(), kUnknown);
  stack_ids_[0] = 0;
  has_scripts_ = std::ranges::any_of(part.functions, &Function::is_script);
  if (options_.detail == Detail::graph) choose_branches();
}

LibraryId StackMerger::library(LibraryId id) {
  if (id == kNoLibrary) return id;
  if (library_ids_[id] != kUnknown) return library_ids_[id];
  const Library& library = part_->libraries[id];
  const auto [found, is_new] = libraries_.try_emplace(library.path + '\n' + library.build_id, next_id(sum_.libraries));
  if (is_new) {
    sum_.libraries.push_back(library);
    sum_.source.modules.push_back(part_->source.modules[id]);
  }
  return library_ids_[id] = found->second;
}

FileId StackMerger::file(FileId id) {
  if (file_ids_[id] != kUnknown) return file_ids_[id];
  const auto [found, is_new] = files_.try_emplace(part_->files[id], next_id(sum_.files));
  if (is_new) sum_.files.push_back(found->first);
  return file_ids_[id] = found->second;
}

FunctionId StackMerger::function(FunctionId id) {
  if (function_ids_[id] != kUnknown) return function_ids_[id];
  const Function& function = part_->functions[id];
  const auto [found, is_new] = functions_.try_emplace(identity_of(function, part_->files), next_id(sum_.functions));
  if (is_new) sum_.functions.push_back(function);
  if (is_new || (function.file != 0 && !has_file_[found->second])) {
    has_file_.resize(sum_.functions.size());
    has_file_[found->second] = function.file != 0;
    sum_.functions[found->second].file = file(function.file);
  }
  return function_ids_[id] = found->second;
}

LocationId StackMerger::location(LocationId id) {
  if (location_ids_[id] != kUnknown) return location_ids_[id];
  const Location& own = part_->locations[id];
  const auto in_sum = [&](const SourceLine& line) {
    return options_.detail == Detail::graph ? SourceLine{function(line.function)}
                                            : SourceLine{function(line.function), file(line.file), line.line};
  };
  Location added{library(own.library), options_.detail == Detail::stacks ? own.offset : 0, own.status};
  std::uint64_t hash = mixed(mixed(added.library, static_cast<std::uint64_t>(added.status)), added.offset);
  for (const SourceLine& own_line : own.lines) {
    const SourceLine line = in_sum(own_line);
    hash = mixed(mixed(hash, pair_key(line.function, line.file)), line.line);
  }
  const auto [found, is_new] = locations_.try_emplace(hash, next_id(sum_.locations));
  if (is_new) {
    for (const SourceLine& line : own.lines) added.lines.push_back(in_sum(line));
    sum_.locations.push_back(std::move(added));
  }
  return location_ids_[id] = found->second;
}

StackId StackMerger::push(StackId caller, LocationId location) {
  const auto [stack, is_new] = stacks_.child(caller, location);
  if (is_new) calls_ += sum_.locations[location].lines.size();
  return stack;
}

StackId StackMerger::whole(StackId id) {
  for (path_.clear(); stack_ids_[id] == kUnknown; id = part_->stacks[id].caller) path_.push_back(id);
  StackId stack = stack_ids_[id];
  for (; !path_.empty(); path_.pop_back())
    stack = stack_ids_[path_.back()] = push(stack, location(part_->stacks[path_.back()].location));
  return stack;
}

// Tables show a native function with the line of the script that called it.
StackId StackMerger::outermost_kept(StackId id) const {
  for (StackId stack = has_scripts_ ? id : 0; stack != 0; stack = part_->stacks[stack].caller)
    if (part_->is_in_script_file(part_->top_lines(stack).back())) return stack;
  return id;
}

StackId StackMerger::running(StackId id) {
  if (options_.detail == Detail::innermost) {
    const StackId left_out = part_->stacks[outermost_kept(id)].caller;
    for (path_.clear(); id != left_out; id = part_->stacks[id].caller) path_.push_back(id);
    StackId stack = 0;
    for (; !path_.empty(); path_.pop_back()) stack = push(stack, location(part_->stacks[path_.back()].location));
    return stack;
  }
  if (options_.detail == Detail::stacks || kept_callers_[id] == id) return whole(id);
  if (!rare_calls_) {
    sum_.functions.push_back({.name = "[rare calls]", .kind = CodeKind::label});
    rare_calls_ = next_id(sum_.locations);
    sum_.locations.push_back({.lines = {{next_id(sum_.functions) - 1}}});
  }
  return push(whole(kept_callers_[id]), *rare_calls_);
}

void StackMerger::count_callers(double factor) {
  if (options_.detail != Detail::innermost) return;
  std::vector<std::uint64_t> totals = total_periods_of_functions(*part_, States::running);
  std::vector<const Tally*> counted_for(totals.size());
  for (const Tally& tally : part_->tallies) {
    const StackId left_out = tally.waiting ? tally.stack : part_->stacks[outermost_kept(tally.stack)].caller;
    for (StackId stack = tally.stack; stack != left_out; stack = part_->stacks[stack].caller)
      for (const SourceLine& line : part_->top_lines(stack))
        if (std::exchange(counted_for[line.function], &tally) != &tally) totals[line.function] -= tally.periods;
  }
  for (FunctionId id = 0; id < totals.size(); ++id) {
    if (totals[id] == 0) continue;
    const FunctionId caller = function(id);
    sum_.time_in_callers.resize(sum_.functions.size());
    sum_.time_in_callers[caller] +=
        static_cast<std::uint64_t>(std::min(static_cast<double>(totals[id]) * factor, 1e18));
  }
}

std::uint64_t StackMerger::rare_periods() const {
  std::uint64_t periods = 0;
  for (const Tally& tally : sum_.tallies)
    if (sum_.stacks[tally.stack].location == rare_calls_) periods += tally.periods;
  return periods;
}

// The room is handed out as the parts come, so that what only the last ones run is drawn as well as any. A branch that
// the sum has already costs nothing but tallies, and of the new ones the busiest are taken.
void StackMerger::choose_branches() {
  const std::vector<Stack>& stacks = part_->stacks;
  std::vector<std::uint64_t> through(stacks.size());
  for (const Tally& tally : part_->tallies)
    if (!tally.waiting) through[tally.stack] += tally.periods;
  for (StackId id = next_id(stacks) - 1; id > 0; --id) through[stacks[id].caller] += through[id];

  std::array<std::size_t, 65> new_calls{};  // by the bits in their periods
  for (StackId id = 1; id < stacks.size(); ++id) {
    if (through[id] == 0) continue;
    const StackId caller = stack_ids_[stacks[id].caller];
    if (const StackId known = caller == kUnknown ? 0 : stacks_.find(caller, location(stacks[id].location)); known != 0)
      stack_ids_[id] = known;
    else
      new_calls[std::bit_width(through[id])] += part_->locations[stacks[id].location].lines.size() + 1;
  }

  const std::size_t room = kRoomInGraph / 4 + kRoomInGraph * 3 / 4 * parts_ / std::max(options_.parts, parts_);
  std::size_t size = calls_ + sum_.tallies.size();
  const std::uint64_t busy = through[0] / 100 + 1;  // always drawn
  least_periods_ = std::clamp<std::uint64_t>(size > room + room / 4 ? 2 * least_periods_ : least_periods_ / 2, 1, busy);
  std::size_t bits = 64;
  while (bits > 0 && (size += new_calls[bits]) <= std::max(room, calls_ + sum_.tallies.size())) --bits;
  const std::uint64_t least_if_new =
      std::clamp(std::uint64_t{1} << std::min<std::size_t>(bits, 63), least_periods_, busy);

  kept_callers_.assign(stacks.size(), 0);
  for (StackId id = 1; id < stacks.size(); ++id) {
    const bool has_room = through[id] >= (stack_ids_[id] != kUnknown ? least_periods_ : least_if_new);
    kept_callers_[id] = has_room ? id : kept_callers_[stacks[id].caller];
  }
}

}  // namespace skewless::profile
