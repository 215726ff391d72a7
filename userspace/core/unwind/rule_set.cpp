#include "core/unwind/rule_set.h"

#include "core/unwind/rule.h"

namespace skewless::unwind {

RuleSet::RuleSet(std::span<skl_rule> storage) : storage_(storage) {
  number_of(make_rule(SKL_RULE_NO_INFO));
  number_of(make_rule(SKL_RULE_UNSUPPORTED));
}

std::uint32_t RuleSet::number_of(skl_rule rule) {
  const std::lock_guard lock(mutex_);
  if (const auto known = numbers_.find(bits_of(rule)); known != numbers_.end()) return known->second;
  const auto number = freed_.empty() ? static_cast<std::uint32_t>(numbers_.size()) : freed_.back();
  if (number == storage_.size()) return kUnsupported;
  if (!freed_.empty()) freed_.pop_back();
  storage_[number] = rule;
  numbers_.emplace(bits_of(rule), number);
  return number;
}

std::size_t RuleSet::room() {
  const std::lock_guard lock(mutex_);
  return storage_.size() - numbers_.size();
}

void RuleSet::keep_only(const std::vector<bool>& marked) {
  const std::lock_guard lock(mutex_);
  std::erase_if(numbers_, [&](const auto& entry) {
    if (entry.second <= kUnsupported || marked[entry.second]) return false;
    freed_.push_back(entry.second);
    return true;
  });
}

}  // namespace skewless::unwind
