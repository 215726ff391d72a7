#include "apps/cli/inputs.h"

#include <algorithm>

#include "apps/cli/messages.h"
#include "apps/cli/reading.h"
#include "read/page/time_slices.h"

namespace skewless::cli {
namespace inputs {
namespace {

bool is_same_run(const profile::Listing& earlier, const profile::Listing& later) {
  // Less than the time from one launch's end to the next one's start.
  constexpr Nanos kShortestBreak = 5 * kMillisecond;
  return earlier.is_window && later.is_window && earlier.of_command == later.of_command &&
         (!later.of_command || earlier.series == later.series || std::abs(later.start - earlier.end) < kShortestBreak);
}

// Only the sum of all the recordings tells which blocks those measures have.
void refuse_single_blocks(const Reading& reading) {
  using enum profile::HeapMeasure;
  if (reading.chosen.size() > 1 && (reading.options.heap_measure == peak || reading.options.heap_measure == growth))
    fail_usage("--heap {} has no rows over time for several recordings. Name one, or give --heap live.",
               name_of(*reading.options.heap_measure));
}

bool is_empty(const profile::Profile& profile) {
  return profile.tallies.empty() && (profile.unit() != profile::Unit::bytes || profile.heap.tallies.empty());
}

}  // namespace
}  // namespace inputs

profile::TimeSpan Inputs::span(const ReadOptions& options) { return Reading(files_, options).span(); }

profile::TimeSpan Inputs::recorded_span(const ReadOptions& options) {
  files_.survey(options);
  return files_.span();
}

std::vector<const profile::Listing*> Inputs::listings(const ReadOptions& options) {
  const Reading reading(files_, options);
  std::vector<const profile::Listing*> listings;
  listings.reserve(reading.chosen.size());
  for (const Reading::Chosen& each : reading.chosen) listings.push_back(&*each.file->listing);
  return listings;
}

std::vector<Inputs> Inputs::into_runs(ReadOptions options, bool needs_all) && {
  // These count from the start of each run, and so choose none.
  for (std::optional<profile::Moment>* edge : {&options.from, &options.to})
    if (*edge && (*edge)->kind == profile::Moment::Kind::after_start) edge->reset();
  Reading reading(files_, options);
  if (needs_all && !reading.failures.empty()) throw Error(reading.failures.front());
  std::vector<std::vector<InputFile*>> groups;
  for (const Reading::Chosen& each : reading.chosen) {
    auto group = std::ranges::find_if(groups, [&](const std::vector<InputFile*>& files) {
      return inputs::is_same_run(*files.back()->listing, *each.file->listing);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(each.file);
  }
  std::vector<Inputs> runs;
  if (groups.size() == 1) {
    runs.push_back(std::move(*this));
    return runs;
  }
  reading.finish();
  for (const std::string& warning : reading.warnings) say_once(warning);
  for (const std::vector<InputFile*>& group : groups) {
    std::vector<InputFile> files;
    files.reserve(group.size());
    for (InputFile* file : group) files.push_back(std::move(*file));
    runs.push_back(Inputs(InputFiles(std::move(files))));
  }
  return runs;
}

profile::Profile Inputs::load(const ReadOptions& options) {
  Reading reading(files_, options);
  if (options.stretching) inputs::refuse_single_blocks(reading);
  profile::Profile profile;
  if (reading.chosen.size() == 1) {
    reading.read([&](profile::Profile& only, const std::string&) { profile = std::move(only); });
  } else {
    profile::MergeOptions merging{.detail = options.detail,
                                  .merge_by_name = std::exchange(reading.options.filters.merge_by_name, false),
                                  .timeline = options.timeline,
                                  .parts = reading.chosen.size()};
    for (const Reading::Chosen& each : reading.chosen)
      merging.frequency = std::max(merging.frequency, each.file->listing->frequency);
    if (options.timeline && options.detail == profile::Detail::graph) {
      const profile::TimeSpan all = reading.span();
      merging.coarse_timeline = {all.from, page::slice_width(all.until - all.from, kSecond / merging.frequency)};
    }
    profile::Merger merger(merging);
    std::int32_t command_status = 0;
    reading.read([&](const profile::Profile& part, const std::string& name) {
      merger.add(part, name);
      command_status = std::max(command_status, part.account.command_status);
    });
    profile = merger.finish();
    profile.account.command_status = command_status;
  }
  profile::Account& account = profile.account;
  if (!files_.is_one_file) account.files = reading.counts;
  account.warnings.insert(account.warnings.begin(), reading.warnings.begin(), reading.warnings.end());
  for (const std::string& warning : account.warnings) say_once(warning);
  // A goroutine's request may be all waiting, which has no samples.
  const bool has_task_waits = !options.timeline && std::ranges::any_of(profile.waits.tallies, [](const auto& tally) {
    return tally.of_task && tally.count > 0;
  });
  if (inputs::is_empty(profile) && !has_task_waits) say_why_empty(options, account.capture.off_cpu);
  return profile;
}

void Inputs::for_each(const ReadOptions& options, const std::function<void(const profile::Profile&)>& visit) {
  Reading reading(files_, options);
  inputs::refuse_single_blocks(reading);
  bool is_empty = true;
  bool has_waits = false;
  reading.read([&](const profile::Profile& part, const std::string& name) {
    for (const std::string& warning : part.account.warnings)
      say_once(files_.is_one_file || warning.starts_with(name) ? warning : fmt::format("{}: {}", name, warning));
    is_empty &= inputs::is_empty(part);
    has_waits |= part.account.capture.off_cpu;
    visit(part);
  });
  for (const std::string& warning : reading.warnings) say_once(warning);
  if (is_empty) say_why_empty(options, has_waits);
}

void Inputs::say_once(const std::string& warning) {
  if (said_.insert(warning).second) say("warning: " + warning);
}

void Inputs::say_why_empty(const ReadOptions& options, bool has_waits) {
  const profile::TimeSpan recorded = recorded_span(options);
  if (options.filters.states == profile::States::waiting && !has_waits)
    say_once(fmt::format("{} has no waiting time. Record with --off-cpu.", name()));
  else if (options.drops_samples())
    say_once(fmt::format(
        "no sample of {}, which lasts {:.3f} s, from {}, passes the filters. 'skewless report' lists "
        "its processes, threads and functions.",
        name(), to_seconds(recorded.until - recorded.from), profile::clock_span_text(recorded.from, recorded.until)));
}

}  // namespace skewless::cli
