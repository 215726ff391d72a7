#include "apps/overhead/comparison.h"

#include <algorithm>

#include "apps/overhead/formats.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace skewless::overhead {
namespace {

ConfigurationChange change_of(const SavedConfiguration& before, const SavedConfiguration& after) {
  ConfigurationChange pair{before, after};
  for (const auto& [measure, earlier] : before.overheads)
    if (const auto later = overhead_in(after.overheads, measure))
      pair.change[measure] = change_between(earlier, *later);
  return pair;
}

// For each later configuration, the earlier one that it goes with, or null.
std::vector<const SavedConfiguration*> partners_of(const Saved& before, const Saved& after) {
  std::vector<const SavedConfiguration*> partners;
  const auto taken = [&](const SavedConfiguration& each) { return std::ranges::count(partners, &each) != 0; };
  bool own_paired = false;
  for (const SavedConfiguration& later : after.configurations) {
    const auto found = std::ranges::find_if(before.configurations, [&](const SavedConfiguration& earlier) {
      return earlier.name == later.name && !taken(earlier);
    });
    partners.push_back(found == before.configurations.end() ? nullptr : &*found);
    own_paired |= partners.back() != nullptr && later.name.starts_with("skewless -F ");
  }
  if (!own_paired && partners.front() == nullptr && !taken(before.configurations.front()))
    partners.front() = &before.configurations.front();
  return partners;
}

const char* verdict_on(const Interval& change) {
  return change.includes_zero() ? "not distinguishable from noise" : change.value > 0 ? "worse" : "better";
}

std::string text_of_change(const ConfigurationChange& pair) {
  std::string text = "\n" + printable(pair.before.name);
  if (pair.after.name != pair.before.name) text += " -> " + printable(pair.after.name);
  text += "\n";
  for (const auto& [measure, change] : pair.change)
    text += fmt::format("  {:<23}{:+.2f}% -> {:+.2f}%, a change of {}: {}\n", title_of(measure),
                        pair.before.overheads.at(measure).value, pair.after.overheads.at(measure).value,
                        to_text(change, " points"), verdict_on(change));
  for (const auto& [name, cost] : pair.before.costs) {
    const int decimals = name.ends_with("_bytes") ? 0 : 2;
    if (pair.after.costs.contains(name))
      text += fmt::format("  {:<23}{:.{}f} -> {:.{}f}\n", printable(name), cost, decimals, pair.after.costs.at(name),
                          decimals);
  }
  return text;
}

void write_side(JsonWriter& json, const char* key, const SavedConfiguration& side) {
  json.key(key).object([&] {
    json.field("name", printable(side.name));
    write_overheads(json, side.overheads);
    json.key("costs").object([&] {
      for (const auto& [name, cost] : side.costs) json.field(printable(name), cost);
    });
  });
}

void write_comparison(JsonWriter& json, const Comparison& comparison) {
  json.field("before", printable(comparison.before));
  json.field("after", printable(comparison.after));
  json.field("rests_on_estimate", comparison.rests_on_estimate);
  json.key("configurations").objects(comparison.configurations, [&](const ConfigurationChange& pair) {
    json.field("name", printable(pair.after.name));
    write_overheads(json, pair.change);
    write_side(json, "before", pair.before);
    write_side(json, "after", pair.after);
  });
  json.key("only_before").values(comparison.only_before, printable);
  json.key("only_after").values(comparison.only_after, printable);
  json.key("differences").objects(comparison.differences, [&](const Difference& each) {
    json.field("what", printable(each.what));
    json.field("before", printable(each.before));
    json.field("after", printable(each.after));
  });
}

}  // namespace

Comparison compare(const Saved& before, const Saved& after) {
  Comparison comparison{before.path, after.path, before.is_estimate || after.is_estimate};
  const auto partners = partners_of(before, after);
  for (std::size_t index = 0; index < partners.size(); ++index) {
    const SavedConfiguration& later = after.configurations[index];
    if (partners[index] == nullptr)
      comparison.only_after.push_back(later.name);
    else
      comparison.configurations.push_back(change_of(*partners[index], later));
  }
  for (const SavedConfiguration& earlier : before.configurations)
    if (std::ranges::count(partners, &earlier) == 0) comparison.only_before.push_back(earlier.name);

  // Otherwise --fail-above would pass on nothing at all.
  if (std::ranges::all_of(comparison.configurations, [](const auto& pair) { return pair.change.empty(); }))
    fail("{} and {} have no measure in common. Compare results of the same kind.", before.path, after.path);

  for (const auto& [what, earlier] : before.circumstances)
    if (const auto later = after.circumstances.find(what);
        later != after.circumstances.end() && later->second != earlier)
      comparison.differences.push_back({what, earlier, later->second});
  return comparison;
}

std::string as_text(const Comparison& comparison) {
  std::string text = fmt::format("{} -> {}, with 95% intervals; positive is worse\n", printable(comparison.before),
                                 printable(comparison.after));
  if (comparison.rests_on_estimate)
    text +=
        "A recording's figure is its own estimate, taken to be right within a quarter. 'skewless overhead' measures.\n";
  for (const ConfigurationChange& pair : comparison.configurations) text += text_of_change(pair);
  text += "\n";
  for (const std::string& name : comparison.only_before)
    text += printable(fmt::format("only in {}: {}", comparison.before, name)) + "\n";
  for (const std::string& name : comparison.only_after)
    text += printable(fmt::format("only in {}: {}", comparison.after, name)) + "\n";
  text += comparison.differences.empty() ? "The machine and all other settings are the same.\n" : "What differs:\n";
  for (const Difference& each : comparison.differences)
    text += printable(fmt::format("  {:<23}{} -> {}", each.what, each.before, each.after)) + "\n";
  return text;
}

std::string as_json(const std::vector<Comparison>& comparisons) {
  return json_document([&](JsonWriter& json) {
    json.field("format", "skewless-comparison");
    json.field("version", 1);
    json.key("comparisons").objects(comparisons, [&](const Comparison& each) { write_comparison(json, each); });
  });
}

std::vector<std::string> breaches(const Comparison& comparison, double limit_points) {
  std::vector<std::string> found;
  for (const ConfigurationChange& pair : comparison.configurations)
    for (const auto& [measure, change] : pair.change)
      if (change.low > limit_points)
        found.push_back(fmt::format("{} in {}: the overhead in {} rose by {}, which is above the limit of {}.",
                                    pair.after.name, comparison.after, title_of(measure), to_text(change, " points"),
                                    limit_points));
  return found;
}

}  // namespace skewless::overhead
