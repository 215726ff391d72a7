#include "read/analysis/diff.h"

#include <algorithm>
#include <utility>

#include "apps/cli/diff_options.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/split.h"
#include "core/base/text.h"
#include "core/base/user.h"
#include "read/analysis/comparable.h"
#include "read/report/diff_report.h"

namespace skewless::cli::diff_command {
namespace {

using analysis::Comparison;
using report::Wording;
using Paths = std::vector<std::string>;

po::value_semantic* several_files() {
  return po::value<std::vector<values::Checked<values::path>>>()->value_name("FILE...")->multitoken();
}

void describe(po::options_description& options) {
  using namespace values;
  auto add = options.add_options();
  add("before", several_files(), "several recordings of the same work, in place of BEFORE.skl");
  add("after", several_files(), "likewise. Changes are then held against the variation between runs");
  add("split", one<moment>("TIME"),
      "compare the rates before and after this time, in any number of recordings and folders. It is written as for "
      "--from");
  add("fail-above", one<growth>("PERCENT"),
      "exit 1 if the whole is slower by more than this, beyond noise, and 3 if several recordings cannot tell. With "
      "one a side, a function that has 1% fails too. For the overhead of profiling itself, see 'skewless compare'");
  add("min-percent", one<growth>("PERCENT"), "leave out changes smaller than this part of the function's time (5)");
  describe_diff_output(options);
  describe_command_lines(options);
  describe_filters(options);
}

std::array<Paths, 2> paths_of_sides(const Arguments& arguments) {
  std::array sides{values::all_given<values::path>(arguments, "before"),
                   values::all_given<values::path>(arguments, "after")};
  if (arguments.has("split")) {
    if (!sides[0].empty() || !sides[1].empty()) fail_usage("--split does not go with --before and --after.");
    return {Paths{"the time before"}, Paths{"the time after"}};
  }
  if (arguments.operands.size() == 2 && sides[0].empty() && sides[1].empty() && arguments.command.empty())
    return {Paths{arguments.operands[0]}, Paths{arguments.operands[1]}};
  if (sides[0].empty() || sides[1].empty() || !arguments.operands.empty() || !arguments.command.empty())
    fail_usage(
        "diff takes two recordings, --before FILE... --after FILE..., or a folder and --split TIME. See 'skewless diff "
        "--help'.");
  for (const Paths& side : sides)
    for (const std::string& path : side)
      if (std::ranges::count(side, path) > 1) fail_usage("{} is given twice, and would pass for two runs.", path);
  return sides;
}

// Adds a profile for each separate run, and gives the runs' names. The first profile settles what the others count.
Paths load_runs(std::vector<Inputs> operands, ReadOptions& options, bool needs_all,
                std::vector<profile::Profile>& profiles) {
  Paths names;
  for (Inputs& operand : operands)
    for (Inputs& one_run : std::move(operand).into_runs(options, needs_all)) {
      names.push_back(one_run.name());
      profiles.push_back(one_run.load(options));
      // The later recordings may list their events in another order.
      if (options.event.empty()) options.event = profiles.front().account.event.name;
      if (profiles.front().unit() == profile::Unit::bytes) options.heap_measure = profiles.front().heap.measure;
    }
  return names;
}

// Says what is unlike in the recordings, or throws if that leaves nothing to judge.
std::vector<std::string> check_comparable(const Paths& paths, std::span<const profile::Profile> profiles,
                                          profile::States states, analysis::By by, bool judges) {
  std::vector<analysis::NamedRecording> recordings;
  for (const profile::Profile& profile : profiles) {
    recordings.push_back({printable(paths[recordings.size()]), profile});
    if (profile.account.event.name != profiles.front().account.event.name)
      fail("cannot compare {} with {}. Record both in the same way.", profiles.front().account.event.name,
           profile.account.event.name);
    // A build that broke, or a filter that matches nothing, must not pass for a faster program.
    if (judges && (profile.unit() == profile::Unit::bytes ? profile.heap.tallies.empty() : profile.tallies.empty()))
      fail("cannot judge --fail-above: {} has no samples to compare.", recordings.back().name);
  }
  std::vector<std::string> warnings;
  for (const analysis::Objection& objection : analysis::objections_to(recordings, states, by)) {
    if (judges && objection.bars_verdict) fail("cannot judge --fail-above: {}", objection.text);
    say("warning: " + warnings.emplace_back(objection.text));
  }
  return warnings;
}

// What --fail-above has found: a gate with one recording a side, or else a verdict.
struct Judgement {
  std::optional<analysis::Gate> gate;
  analysis::Verdict verdict;
};

Judgement judge(const Comparison& comparison, double limit, analysis::By by) {
  const std::vector<analysis::Run> before = comparison.runs(Comparison::before, by);
  const std::vector<analysis::Run> after = comparison.runs(Comparison::after, by);
  if (before.size() > 1 || after.size() > 1) return {{}, analysis::judge_whole(before, after, limit)};
  const bool is_heap = comparison.mean(Comparison::before).unit() == profile::Unit::bytes;
  const analysis::Gate gate = analysis::gate(before.front(), after.front(), limit,
                                             is_heap ? analysis::Allowance{} : analysis::kAllowanceForTime);
  return {gate, {gate.passes() ? analysis::Outcome::passed : analysis::Outcome::slower}};
}

void say_gate(const analysis::Gate& gate, const analysis::Matching& matching, double limit, const Wording& wording) {
  const auto say_breach = [&](const std::string& what, const analysis::Change& change) {
    say(fmt::format("{} is more than {}% {}: {}, from {} ({}).", what, limit, wording.worse(),
                    wording.amount(change.after), wording.amount(change.before),
                    report::change_text(change.before, change.after)));
  };
  if (gate.whole) say_breach("the whole", *gate.whole);
  for (const analysis::Change& change : gate.functions)
    say_breach(report::changed_function_text(matching, change.function), change);
  if (!gate.passes()) return;
  say(fmt::format(
      "nothing is more than {}% {} beyond noise. One recording a side can show a {} of the whole from about {:.0f}%; "
      "to see less, {}.",
      limit, wording.worse(), wording.unit == profile::Unit::time ? "slowdown" : "rise", gate.detectable_percent,
      wording.unit == profile::Unit::time    ? "use 'skewless gate', or give several with --before and --after"
      : wording.unit == profile::Unit::bytes ? "record longer or lower --heap-interval"
                                             : "give several with --before and --after"));
}

void say_verdict(const analysis::Verdict& verdict, double limit) {
  const std::string change = "the whole changed by " + report::percent_change_text(verdict.percent);
  if (verdict.mean_percent)
    return say(fmt::format("in a typical run {}, {}", change, report::slow_runs_text(*verdict.mean_percent, limit)));
  if (verdict.outcome != analysis::Outcome::unclear)
    return say(fmt::format("{}, which is {} the limit of {}%.", change,
                           verdict.outcome == analysis::Outcome::slower ? "above" : "within", limit));
  say(fmt::format("{}, and these recordings cannot tell that from the limit of {}%. {}", change, limit,
                  verdict.runs_needed ? fmt::format("It would take about {} a side.", *verdict.runs_needed)
                                      : "It is so near the limit that no practical number would."));
}

void print_json(const analysis::Diff& diff, const std::optional<Judgement>& judgement, const Comparison& comparison) {
  const profile::Profile& before = comparison.mean(Comparison::before);
  JsonWriter json(print);
  json.object([&] {
    json.field("version", 1);
    json.field("event", before.account.event.name);
    json.field("unit", before.unit() == profile::Unit::time ? "seconds" : before.periods_name());
    if (before.unit() == profile::Unit::bytes) json.field("measure", name_of(before.heap.measure));
    json.field("before", diff.whole.before);
    json.field("after", diff.whole.after);
    json.field("tested", diff.tested);
    report::write_changes_json(diff.changes, comparison.matching(), json.key("changes"));
    if (!judgement) return;
    json.key("gate").object([&] {
      const analysis::Verdict& verdict = judgement->verdict;
      json.field("outcome", name_of(verdict.outcome));
      json.field("passed", verdict.outcome == analysis::Outcome::passed);
      if (const std::optional<analysis::Gate>& gate = judgement->gate) {
        json.field("whole_is_slower", gate->whole.has_value());
        report::write_changes_json(gate->functions, comparison.matching(), json.key("slower"));
        json.field("detectable_percent", gate->detectable_percent);
      } else {
        report::write_percent_json(verdict.percent, json);
        json.field("runs_needed", verdict.runs_needed);
        json.field("mean_percent", verdict.mean_percent);
      }
    });
  });
  print("\n");
}

void print_text(const analysis::Diff& diff, const analysis::Matching& matching, analysis::By by,
                const std::array<Paths, 2>& sides, std::span<const profile::Profile> profiles, const Wording& wording) {
  const report::TextWriter out = stdout_writer();
  const bool is_split = !profiles.front().stretches.by_start_unix.empty();
  const auto side_text = [&](double amount, const Paths& paths, const profile::Profile& profile) {
    const std::string text =
        wording.amount(amount) + (wording.unit == profile::Unit::time ? "" : " (" + wording.what + ")");
    if (is_split) return text + " " + split_side_text(profile);
    if (paths.size() > 1) return fmt::format("{} in a typical one of {} recordings", text, paths.size());
    return fmt::format("{} in {}", text, printable(paths.front()));
  };
  out.topic("before", side_text(diff.whole.before, sides[0], profiles.front()));
  out.topic("after", fmt::format("{} ({})", side_text(diff.whole.after, sides[1], profiles.back()),
                                 report::change_text(diff.whole.before, diff.whole.after)));
  const auto began = [](const profile::Profile& side) { return profile::clock_text(side.account.to_unix(side.start)); };
  if (!is_split)
    out.topic("time", fmt::format("from {}, and from {}", began(profiles.front()), began(profiles[sides[0].size()])));
  out.topic("changed", fmt::format("{} of the {} functions with enough samples to test, beyond {}",
                                   diff.changes.empty() ? "none" : std::to_string(diff.changes.size()), diff.tested,
                                   is_split              ? "the variation over time"
                                   : diff.whole.interval ? "the variation between runs"
                                                         : "sampling noise"));
  if (by == analysis::By::self && analysis::is_spread_thinly(diff))
    out.topic("spread", "most of the change is in functions that each show too little of it. Try --by total");
  report::write_changes_text(diff, matching, by, wording, out);
  if (is_split) write_split_groups(profiles, wording, out);
}

int run(const Arguments& arguments) {
  using namespace values;
  std::array<Paths, 2> sides = paths_of_sides(arguments);
  const double min_percent = given<growth>(arguments, "min-percent").value_or(5);
  const analysis::By by = compared_time(arguments);
  const std::optional<double> limit = given<growth>(arguments, "fail-above");
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  const std::optional<profile::Moment> split = given<moment>(arguments, "split");
  std::array<std::vector<Inputs>, 2> inputs;
  if (split) {
    inputs[0].emplace_back(recording_paths(arguments, "diff"));
  } else {
    for (std::size_t side = 0; side < sides.size(); ++side)
      for (const std::string& path : sides[side]) inputs[side].emplace_back(Paths{path});
  }
  drop_privileges();
  std::optional<OutputFile> page = diff_page(arguments);

  std::vector<profile::Profile> profiles;
  if (split) {
    options.detail = page ? profile::Detail::graph : profile::Detail::innermost;
    profiles = load_around(inputs[0].front(), *split, options, page || by == analysis::By::total);
  } else {
    for (std::size_t side = 0; side < sides.size(); ++side)
      sides[side] = load_runs(std::move(inputs[side]), options, limit.has_value(), profiles);
  }
  Paths paths = sides[0];
  paths.insert(paths.end(), sides[1].begin(), sides[1].end());
  const std::vector<std::string> warnings =
      check_comparable(paths, profiles, options.filters.states, by, limit.has_value());
  const std::span all(profiles);
  const Comparison comparison(all.first(sides[0].size()), all.last(sides[1].size()));
  if (page) write_diff_page(comparison, min_percent, warnings, *page);
  const analysis::Diff diff = comparison.diff(min_percent, by);
  const auto judgement = limit ? std::optional(judge(comparison, *limit, by)) : std::nullopt;
  const Wording wording(profiles.front());
  if (arguments.has("json"))
    print_json(diff, judgement, comparison);
  else
    print_text(diff, comparison.matching(), by, sides, profiles, wording);
  if (!judgement) return 0;
  if (judgement->gate)
    say_gate(*judgement->gate, comparison.matching(), *limit, wording);
  else
    say_verdict(judgement->verdict, *limit);
  return exit_status_of(judgement->verdict.outcome);
}

const Registration registration({
    .name = "diff",
    .summary = "list the functions whose time, events or heap differ between recordings",
    .usage = "( BEFORE.skl AFTER.skl | --before FILE... --after FILE... | FOLDER... --split TIME ) [--fail-above "
             "PERCENT] [OPTION...]",
    .examples = "  skewless diff before.skl after.skl\n"
                "  skewless diff before.skl after.skl --thread worker -o diff.html\n"
                "  skewless diff --before old.*.skl --after new.*.skl --fail-above 5\n"
                "  skewless diff /var/lib/skewless --split '2027-01-02 10:00' -o deploy.html\n"
                "  skewless diff before.skl after.skl --heap live\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::diff_command
