#include "core/process/address_space.h"

#include <algorithm>

namespace skewless::process {
namespace {

// JIT compilers make the same pages executable over and over.
bool repeats(const Mapping& old, const Mapping& fresh) {
  return fresh.backing->inode == 0 && old.backing->inode == 0 && old.backing->path == fresh.backing->path &&
         old.start <= fresh.start && fresh.end <= old.end;
}

}  // namespace

AddressSpace::ByStart& AddressSpace::unshared() {
  if (current_.use_count() > 1) current_ = std::make_shared<ByStart>(*current_);
  return *current_;
}

bool AddressSpace::map(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return false;
  std::erase_if(unmapped_, [&](const auto& gone) { return gone.first < mapping.end && mapping.start < gone.second; });
  if (const Mapping* old = find(mapping.start, mapping.since); old != nullptr && repeats(*old, mapping)) return false;

  auto at = unshared().upper_bound(mapping.start);
  if (at != current_->begin() && std::prev(at)->second.end > mapping.start) --at;
  while (at != current_->end() && at->first < mapping.end) {
    const Mapping old = std::move(at->second);
    at = current_->erase(at);
    if (old.start < mapping.start) current_->emplace(old.start, old.piece(old.start, mapping.start));
    if (old.end > mapping.end) current_->emplace(mapping.end, old.piece(mapping.end, old.end));
    replaced_.push_back({old.piece(std::max(old.start, mapping.start), std::min(old.end, mapping.end)), mapping.since});
    last_replacement_ = mapping.since;
  }
  current_->emplace(mapping.start, mapping);
  return true;
}

std::vector<Mapping> AddressSpace::pieces_that_replace(const Mapping& fresh,
                                                       const std::function<bool(const Mapping&)>& stays) const {
  std::vector<Mapping> pieces;
  Address next = fresh.start;
  auto at = current_->upper_bound(fresh.start);
  if (at != current_->begin() && std::prev(at)->second.end > fresh.start) --at;
  for (; at != current_->end() && at->first < fresh.end; ++at) {
    const Mapping old = at->second.piece(std::max(at->first, fresh.start), std::min(at->second.end, fresh.end));
    if (!stays(old)) continue;
    if (next < old.start) pieces.push_back(fresh.piece(next, old.start));
    next = old.end;
  }
  if (next < fresh.end) pieces.push_back(fresh.piece(next, fresh.end));
  return pieces;
}

const Mapping* AddressSpace::find(Address pc, Nanos time) const {
  const auto after = current_->upper_bound(pc);
  if (after == current_->begin() || !std::prev(after)->second.contains(pc)) return nullptr;
  const Mapping& latest = std::prev(after)->second;
  if (latest.since <= time) return &latest;
  const auto later = std::ranges::upper_bound(replaced_, time, {}, &Replaced::until);
  const auto found =
      std::find_if(later, replaced_.end(), [&](const Replaced& old) { return old.mapping.contains(pc); });
  // A thread can run in memory a moment before the kernel stamps the record of it.
  return found != replaced_.end() ? &found->mapping : &latest;
}

AddressSpace AddressSpace::forked() const {
  AddressSpace child;
  child.current_ = current_;
  return child;
}

bool AddressSpace::note_unmapped(const std::vector<Mapping>& present, Nanos time) {
  if (!unmapped_.empty()) return false;
  for (const auto& [start, mapping] : *current_) {
    const auto next = std::ranges::upper_bound(present, start, {}, &Mapping::end);
    if (next == present.end() || next->start >= mapping.end) unmapped_.emplace_back(start, mapping.end);
  }
  unmapped_by_ = time;
  return !unmapped_.empty();
}

bool AddressSpace::forget_before(Nanos time) {
  while (!replaced_.empty() && replaced_.front().until < time) replaced_.pop_front();
  if (unmapped_.empty() || unmapped_by_ >= time) return false;
  for (const auto& [start, end] : std::exchange(unmapped_, {})) unshared().erase(start);
  last_replacement_ = std::max(last_replacement_, unmapped_by_);
  return true;
}

}  // namespace skewless::process
