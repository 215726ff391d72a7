#include "core/unwind/table_builder.h"

#include <algorithm>
#include <utility>

#include "core/unwind/rule.h"

namespace skewless::unwind {
namespace {

constexpr std::uint64_t kBlockBytes = 1U << SKL_BLOCK_BITS;

}  // namespace

TableBuilder::TableBuilder(const CodeSegments& code, RuleSet& rules, std::vector<Patch> patches,
                           std::size_t likely_rows)
    : code_(code), rules_(rules) {
  std::ranges::sort(patches, std::greater(), &Patch::start);
  for (Patch patch : patches) {
    if (!patches_.empty()) patch.end = std::min(patch.end, patches_.back().start);
    if (patch.start < patch.end && code.holds(patch.start, patch.end - patch.start)) patches_.push_back(patch);
  }
  const CodeSegment& last = code.all().back();
  table_.first = code.all().front().offset / kBlockBytes * kBlockBytes;
  table_.blocks = static_cast<std::uint32_t>((last.to_file(last.end) - table_.first) / kBlockBytes + 1);
  table_.words.reserve(table_.blocks + 1 + std::min(likely_rows, kMostRows));
  table_.words.resize(table_.blocks + 1);
}

void TableBuilder::add(ElfAddress address, skl_rule rule) {
  const skl_rule earlier_rule = std::exchange(latest_rule_, rule);
  for (; !patches_.empty() && patches_.back().start <= address; patches_.pop_back()) {
    const Patch& patch = patches_.back();
    place(patch.start, patch.rule);
    if (address < patch.end) return;
    place(patch.end, earlier_rule);
  }
  place(address, rule);
}

void TableBuilder::place(ElfAddress address, skl_rule rule) {
  const std::vector<CodeSegment>& segments = code_.all();
  while (segment_ + 1 < segments.size() && address >= segments[segment_ + 1].start) ++segment_;
  const std::uint64_t position = segments[segment_].to_file(address) - table_.first;
  if (position != pending_position_) write_pending_row();
  pending_position_ = position;
  pending_rule_ = number_of(rule);
}

Table TableBuilder::finish() {
  write_pending_row();
  const auto end = static_cast<std::uint32_t>(table_.words.size());
  if (end == table_.blocks + 2 && written_rule_ == RuleSet::kNoInfo) return {};
  while (indexed_blocks_ <= table_.blocks) table_.words[indexed_blocks_++] = end;
  return std::move(table_);
}

std::uint32_t TableBuilder::number_of(skl_rule rule) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const std::uint64_t bits = bits_of(rule);
  KnownRule& known = known_rules_[(bits * kGoldenRatio) >> (64 - kKnownRuleBits)];
  if (known.bits != bits) known = {bits, rules_.number_of(rule)};
  return known.number;
}

void TableBuilder::write_pending_row() {
  std::vector<std::uint32_t>& words = table_.words;
  const bool is_last_row = words.size() >= table_.blocks + kMostRows;
  const std::uint32_t rule = is_last_row ? RuleSet::kNoInfo : pending_rule_;
  if (rule == written_rule_) return;
  written_rule_ = rule;
  while (indexed_blocks_ <= pending_position_ / kBlockBytes)
    words[indexed_blocks_++] = static_cast<std::uint32_t>(words.size());
  words.push_back(static_cast<std::uint32_t>(pending_position_ % kBlockBytes) << SKL_ROW_RULE_BITS | rule);
}

}  // namespace skewless::unwind
