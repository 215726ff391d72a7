#include "read/analysis/comparable.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "read/profile/catalog.h"

namespace skewless::analysis {
namespace {

constexpr double kSameLength = 0.05;

// Of a command's processes, the one that was launched began first.
std::optional<Pid> launched_pid(const profile::Profile& profile) {
  if (!profile::is_command(profile.account.capture.target) || profile.processes.empty()) return std::nullopt;
  return std::ranges::min_element(profile.processes, {}, &profile::Process::start)->pid;
}

// Whether the command outlived the recording, as one does that -d ends. Nothing if that is not known.
std::optional<bool> is_cut_short(const profile::Profile& profile) {
  if (!profile.stretches.by_start_unix.empty()) return std::nullopt;  // a rate needs no end
  const std::optional<Pid> launched = launched_pid(profile);
  if (!launched || !profile.account.finished || !profile.account.capture.imported_from.empty()) return std::nullopt;
  return std::ranges::any_of(profile.processes, [&](const profile::Process& process) {
    return process.pid == launched && (process.end == 0 || process.end > profile.account.end);
  });
}

// Whether its length is the user's choice, and not that of the work.
bool is_a_stretch(const profile::Profile& profile) {
  const recording::Capture& capture = profile.account.capture;
  if (profile::is_command(capture.target)) return is_cut_short(profile).value_or(false);
  return profile.stretches.by_start_unix.empty() && capture.imported_from.empty() &&
         std::ranges::any_of(profile.processes, [](const profile::Process& process) { return process.end == 0; });
}

// Version 0.1 kept only the statuses that BPF saw.
int failed_status(const profile::Profile& profile) {
  if (profile.account.command_status != 0) return profile.account.command_status;
  const std::optional<Pid> launched = launched_pid(profile);
  for (const profile::Process& process : profile.processes)
    if (process.pid == launched && process.exit_status > 0 && process.end <= profile.account.end)
      return process.exit_status;
  return 0;
}

}  // namespace

std::vector<Objection> objections_to(std::span<const NamedRecording> recordings, profile::States states, By by) {
  std::map<std::string_view, Objection> by_kind;
  const auto complete = std::ranges::find_if(recordings, [](const NamedRecording& each) {
    return !is_cut_short(each.profile).value_or(true) && failed_status(each.profile) == 0;
  });
  for (const NamedRecording& each : recordings) {
    const auto object = [&](bool bars_verdict, std::string_view kind, const auto&... details) {
      Objection& objection = by_kind[kind];
      if (objection.text.empty() || (bars_verdict && !objection.bars_verdict))
        objection = {fmt::format(fmt::runtime(kind), each.name, recordings.front().name, details...), bars_verdict};
    };
    const profile::Account& account = each.profile.account;
    const recording::Capture& capture = account.capture;
    const recording::Capture& first = recordings.front().profile.account.capture;
    const bool is_time = account.event.unit == profile::Unit::time;

    if (const int status = failed_status(each.profile); status != 0)
      object(true, "the command of {0} failed with exit status {2}, so it may have done less work. Record it again.",
             status);
    const bool is_cut_by_user = each.profile.end < account.end || (account.files && account.files->left_out > 0);
    if (complete != recordings.end() && !is_cut_by_user && is_cut_short(each.profile).value_or(false))
      object(true,
             "{0} ends before its command did, and {2} does not, so it holds less of the work. Record it again without "
             "-d.",
             complete->name);
    const profile::Profile& other = recordings.front().profile;
    if (const double length = to_seconds(each.profile.end - each.profile.start),
        other_length = to_seconds(other.end - other.start);
        is_a_stretch(each.profile) && is_a_stretch(other) &&
        std::abs(length - other_length) > kSameLength * other_length)
      object(
          true,
          "{1} covers {2:.3g} s of a running program and {0} {3:.3g} s, so the longer has more of everything. Compare "
          "equal lengths with --to, or rates with --split.",
          other_length, length);
    if (!account.finished)
      object(true, "{0} was not finished, so it may hold only a part of the work. Record it again.");
    if (account.samples.lost > 0)
      object(100 * account.samples.lost > account.samples.taken,
             "{0} lost {2} of {3} samples, so its {4} are too low. Record it again at a lower rate.",
             account.samples.lost, account.samples.taken, is_time ? "times" : "figures");
    if (is_time && capture.off_cpu != first.off_cpu && states != profile::States::running)
      object(true, "only one of the recordings has waiting time, of {1} and {0}. Compare them with --state running.");
    if (capture.user_only != first.user_only)
      object(
          true,
          "only one of the recordings has time in the kernel, of {1} and {0}. Record both with the same privileges.");
    if (account.scripts.empty() != other.account.scripts.empty() &&
        (capture.engine != first.engine || capture.unwind != first.unwind))
      object(true,
             "only one of the recordings has script frames, of {1} and {0}. Record both with the same --engine and "
             "--unwind.");
    if (capture.unwind != first.unwind)
      object(by == By::total,
             "the stacks of {1} and {0} were walked in different ways, so only self times can be compared.");
    if (is_time && capture.cpu_model != first.cpu_model)
      object(true, "{1} and {0} come from different CPU models. Record both on one machine.");
  }
  std::vector<Objection> objections;
  objections.reserve(by_kind.size());
  for (auto& [kind, objection] : by_kind) objections.push_back(std::move(objection));
  return objections;
}

}  // namespace skewless::analysis
