// The distinct unwind rules of all files, numbered. Table rows hold these numbers.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "abi/table.h"

namespace skewless::unwind {

// Thread-safe. A rule is in the storage before anyone learns its number.
class RuleSet {
 public:
  static constexpr std::uint32_t kNoInfo = 0;
  static constexpr std::uint32_t kUnsupported = 1;

  // The storage holds at least two rules, and must outlive this object.
  explicit RuleSet(std::span<skl_rule> storage);

  // kUnsupported for a new rule once the storage is full.
  std::uint32_t number_of(skl_rule rule);
  bool is_full() { return room() == 0; }
  std::size_t room();
  // Frees the numbers that are not marked, for other rules. Nobody may be about to use one of those.
  void keep_only(const std::vector<bool>& marked);
  const skl_rule* data() const { return storage_.data(); }

 private:
  std::span<skl_rule> storage_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
  std::vector<std::uint32_t> freed_;
};

}  // namespace skewless::unwind
