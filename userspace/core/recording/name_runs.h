// The names of many frames. Neighbours mostly lie in one function, or on one line, and then share one entry.
#pragma once

#include <algorithm>
#include <vector>

#include "core/recording/records.h"

namespace skewless::recording {

class NameRuns {
 public:
  using Id = std::uint32_t;
  struct Entry {
    SymbolStatus status{};
    std::vector<SourceFrame> functions;  // as in Name
  };

  // The last entry again, if it is the same.
  template <typename Frames>
  Id add(SymbolStatus status, Frames&& functions) {
    // The line first: it is what most often differs, and costs least to compare.
    const auto same = [](const SourceFrame& a, const SourceFrame& b) { return a.line == b.line && a == b; };
    if (entries_.empty() || entries_.back().status != status ||
        !std::ranges::equal(entries_.back().functions, functions, same))
      entries_.push_back({status, std::forward<Frames>(functions)});
    return static_cast<Id>(entries_.size() - 1);
  }

  const std::vector<Entry>& entries() const { return entries_; }
  Name name(Id id, ModuleId module, std::uint64_t offset) const {
    return {module, offset, entries_.at(id).status, entries_[id].functions};
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace skewless::recording
