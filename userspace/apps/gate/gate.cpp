#include "apps/gate/gate.h"

#include <algorithm>

#include "apps/overhead/experiment.h"
#include "capture/sources/settings.h"
#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/user.h"
#include "read/profile/load.h"

namespace skewless::gate {
namespace {

// The rest of --max-time is kept for the recorded rounds.
constexpr double kShareOfTimeForVerdict = 0.8;

overhead::Plan plan_for(const Request& request) {
  return {.baseline = {.name = "--before", .command = {"/bin/sh", "-c", request.before}},
          .configurations = {{.name = "--after", .command = {"/bin/sh", "-c", request.after}}},
          .prepare = request.prepare,
          .counts_unwaited = true,
          .may_end_after_one = true};
}

Times times_in(const overhead::Runs& runs, Nanos overhead::Run::*measure, double limit_percent) {
  const auto seconds = [&](const overhead::Run& run) { return to_seconds(std::max(run.*measure, kMicrosecond)); };
  Times times;
  std::ranges::transform(runs.baseline, std::back_inserter(times.before), seconds);
  std::ranges::transform(runs.configurations.front(), std::back_inserter(times.after), seconds);
  times.verdict = analysis::judge_rounds(times.before, times.after, limit_percent);
  return times;
}

// Work that is moved into such a process would pass for work that is saved.
void refuse_left_processes(const std::vector<overhead::Run>& runs, const char* side) {
  if (std::ranges::any_of(runs, &overhead::Run::left_processes))
    fail(
        "the command of {} left processes running, whose time cannot be counted. Make it wait for them, as with "
        "'wait', or start them before the gate.",
        side);
}

// The process that was launched is our own timer, which is none of the command's work.
profile::Profile load_run(const Fd& recording, const std::string& side) {
  const ActAs as_user(invoking_user());
  profile::Profile profile = profile::load(recording.get(), "a recording of " + side, {.timeline = false});
  profile.account.capture.target = side;
  if (profile.processes.empty()) return profile;
  const Pid timer = std::ranges::min_element(profile.processes, {}, &profile::Process::start)->pid;
  for (profile::Thread& thread : profile.threads)
    if (profile.processes[thread.process].pid == timer) thread.periods = thread.running_periods = 0;
  std::erase_if(profile.tallies,
                [&](const profile::Tally& tally) { return profile.threads[tally.thread].periods == 0; });
  return profile;
}

}  // namespace

Result::Result(const Request& asked, const std::function<void(std::string_view)>& show_progress)
    : request(asked), began_(now()) {
  time_rounds(show_progress);
  if (signal != 0) return;
  if (request.always_records || !judged().verdict.percent.includes_zero()) record_rounds(show_progress);
}

void Result::time_rounds(const std::function<void(std::string_view)>& show_progress) {
  const auto take = [&](const overhead::Runs& runs) {
    refuse_left_processes(runs.baseline, "--before");
    refuse_left_processes(runs.configurations.front(), "--after");
    cpu = times_in(runs, &overhead::Run::cpu, request.limit_percent);
    wall = times_in(runs, &overhead::Run::wall, request.limit_percent);
    return judged().verdict.outcome != analysis::Outcome::unclear;
  };
  overhead::Plan plan = plan_for(request);
  plan.is_settled = take;
  plan.max_time = static_cast<Nanos>(kShareOfTimeForVerdict * static_cast<double>(request.max_time));
  plan.warmup_rounds = request.warmup_rounds;
  const overhead::Runs runs = overhead::run_rounds(plan, [&](std::string_view status) {
    if (status.empty() || rounds() < analysis::kFewestRoundsToJudge) return show_progress(status);
    const analysis::Interval& percent = judged().verdict.percent;
    show_progress(fmt::format("between {:+.1f}% and {:+.1f}% so far; {}", percent.low, percent.high, status));
  });
  if (runs.error) std::rethrow_exception(runs.error);
  signal = runs.signal;
  if (runs.ending == overhead::Ending::max_time) take(runs);
  // A lone round may have been the warm-up.
  seconds_per_round_ =
      to_seconds(now() - began_) / static_cast<double>(rounds() == 1 ? 1 : rounds() + request.warmup_rounds);
}

void Result::record_rounds(const std::function<void(std::string_view)>& show_progress) {
  overhead::Plan plan = plan_for(request);
  plan.warmup_rounds = 0;
  plan.keeps_recordings = true;
  plan.baseline.record_options = plan.configurations.front().record_options = {
      "-F", std::to_string(capture::default_frequency(recording::Clock::timer))};
  for (const std::size_t look : kLooks) {
    if (now() >= began_ + request.max_time) break;
    plan.rounds = look - recorded_rounds();
    plan.max_time = std::max<Nanos>(began_ + request.max_time - now(), 1);
    const overhead::Runs runs = overhead::run_rounds(plan, [&](std::string_view status) {
      show_progress(status.empty() ? "" : fmt::format("recording, to name the functions; {}", status));
    });
    signal = runs.signal;
    try {
      if (runs.error) std::rethrow_exception(runs.error);
    } catch (const overhead::ProfilerFailed& failure) {
      warnings.push_back(fmt::format("no function can be named, since recording {}", failure.what()));
      return;
    }
    if (runs.rounds() < overhead::kFewestRounds) break;
    comparison.reset();
    for (std::size_t round = 0; round < runs.rounds(); ++round) {
      recorded_before_.push_back(load_run(*runs.baseline[round].recording, "--before"));
      recorded_after_.push_back(load_run(*runs.configurations.front()[round].recording, "--after"));
    }
    comparison.emplace(recorded_before_, recorded_after_);
    functions = comparison->diff(kLeastListedPercent, request.by, kFalseAlarmRateOfLook);
    by_self = comparison->diff(kLeastListedPercent, analysis::By::self, kFalseAlarmRateOfLook);
    if (runs.ending != overhead::Ending::runs || share_explained().value_or(1) >= 0.5) return;
  }
  if (!comparison && signal == 0) warnings.emplace_back("no function can be named, since --max-time was spent.");
}

std::optional<double> Result::seconds_needed() const {
  const std::optional<std::size_t> needed = judged().verdict.runs_needed;
  if (!needed) return std::nullopt;
  return static_cast<double>(*needed + request.warmup_rounds + 1) * seconds_per_round_ / kShareOfTimeForVerdict;
}

std::optional<double> Result::share_explained() const {
  if (judged().verdict.percent.includes_zero()) return std::nullopt;
  const double change = analysis::trimmed_mean(judged().before).value * judged().verdict.percent.value / 100;
  return by_self.listed_change() / change;
}

}  // namespace skewless::gate
