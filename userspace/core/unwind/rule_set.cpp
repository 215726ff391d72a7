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
  const auto number = static_cast<std::uint32_t>(numbers_.size());
  if (number == storage_.size()) return kUnsupported;
  storage_[number] = rule;
  numbers_.emplace(bits_of(rule), number);
  return number;
}

bool RuleSet::is_full() {
  const std::lock_guard lock(mutex_);
  return numbers_.size() == storage_.size();
}

}  // namespace skewless::unwind
