#include <algorithm>
#include <array>
#include <span>

#include "core/base/error.h"
#include "read/analysis/critical_path.h"
#include "read/report/parts.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

std::string length_or_dash(Nanos time) { return time == 0 ? "-" : length_text(time); }

std::string share_text(Nanos part, Nanos whole) {
  return profile::percent_text(static_cast<std::uint64_t>(part), static_cast<std::uint64_t>(whole));
}

analysis::CriticalPath find_path(const profile::Profile& profile) {
  if (!profile.account.capture.off_cpu || (!profile.waits.has_wakers && !profile.waits.tallies.empty()))
    fail("cannot find the critical path: this recording has no wakers. Record again with --off-cpu.");
  return analysis::critical_path(profile);
}

// One for each program. A terminal gets the short form.
std::vector<std::string> commands_of(const profile::Profile& profile, const TextWriter& out) {
  std::vector<std::string> commands;
  commands.reserve(profile.waits.programs.size());
  for (const profile::Program& program : profile.waits.programs)
    commands.push_back(program.command.empty() ? program.name : program.command);
  const std::vector<std::string> shortened = out.cuts_lines() ? short_commands(profile) : std::vector<std::string>();
  for (const profile::Task& task : profile.waits.tasks) {
    if (!task.thread) continue;
    const profile::ProcessId id = profile.threads[*task.thread].process;
    const profile::Process& process = profile.processes[id];
    if (process.merged > 1) commands[task.program] = fmt::format("{} ({} merged)", process.name, process.merged);
    if (!process.command.empty() && !shortened.empty()) commands[task.program] = shortened[id];
  }
  return commands;
}

std::string end_text(const profile::Profile& profile, const analysis::PathEnd& end) {
  constexpr std::array kReasons{"which ended its process",
                                "the main thread of a process that exited; no other thread was seen to end it",
                                "which exited last",
                                "the only thread to choose from",
                                "the busiest of those that --thread names",
                                "which did nearly all the work in your code; --thread chooses another"};
  const profile::Task& task = profile.waits.tasks[end.task];
  return fmt::format("at {} in {} (tid {}), {}", moment_text(profile, end.time), task.name, task.tid,
                     kReasons.at(static_cast<std::size_t>(end.reason)));
}

void write_meanwhile(const profile::Profile& profile, const analysis::CriticalPath& path, const TextWriter& out) {
  constexpr Nanos kLeastShareOfUnfollowed = 20;
  constexpr std::size_t kMostNamed = 3;
  if (path.meanwhile.empty() || kLeastShareOfUnfollowed * path.unfollowed < path.whole.total()) return;
  const std::size_t shown = std::min(path.meanwhile.size(), kMostNamed);
  std::string threads;
  for (const analysis::PathBystander& row : std::span(path.meanwhile).first(shown)) {
    const profile::Task& task = profile.waits.tasks[row.task];
    threads += fmt::format("{}{} (pid {}, tid {}) for {}", threads.empty() ? "" : ", ", task.name,
                           profile.waits.programs[task.program].pid, task.tid, length_or_dash(row.running));
  }
  if (shown < path.meanwhile.size()) threads += fmt::format(" and {} more", path.meanwhile.size() - shown);
  out.topic("meanwhile", fmt::format("the path sleeps, polls or waits for the network for {}, maybe for what ran then: "
                                     "{}. --pid or --thread ends the path there.",
                                     length_or_dash(path.unfollowed), threads));
}

void write_processes(const profile::Profile& profile, const analysis::CriticalPath& path, std::size_t top,
                     const TextWriter& out) {
  Table table({"from", "share", "time", "running", "for a CPU", "blocked", "CPUs busy", "pid", "command"}, 8);
  const auto longest = table.limit(path.programs, top);
  std::vector<analysis::PathProgram> shown(longest.begin(), longest.end());
  std::ranges::sort(shown, {}, &analysis::PathShare::first);
  const std::vector<std::string> commands = commands_of(profile, out);
  for (const analysis::PathProgram& row : shown) {
    const profile::Program& program = profile.waits.programs[row.program];
    // A few samples say little of how busy the CPUs were.
    constexpr Nanos kLeastPeriods = 10;
    table.add({moment_text(profile, row.first), share_text(row.total(), path.whole.total()),
               length_or_dash(row.total()), length_or_dash(row.running), length_or_dash(row.preempted),
               length_or_dash(row.blocked),
               row.total() < kLeastPeriods * profile.period() ? "-" : fmt::format("{:.1f}", row.busy_cpus()),
               std::to_string(program.pid), commands[row.program]});
  }
  out.table("Critical path by process", table);
}

void write_functions(const profile::Profile& profile, const analysis::CriticalPath& path, std::size_t top,
                     const TextWriter& out) {
  Table table({"share", "time", "state", "library", "function"}, 2);
  for (const analysis::PathFunction& row : table.limit(path.functions, top)) {
    const profile::Function& function = profile.functions[row.function];
    table.add({share_text(row.time, path.whole.total()), length_or_dash(row.time),
               row.kind ? fmt::format("waits: {}", name_of(*row.kind)) : "running", function.library,
               function.shown()});
  }
  out.table("Critical path by function", table);
}

}  // namespace

void write_critical_path(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  const analysis::CriticalPath path = find_path(profile);
  if (path.steps.empty()) return out.topic("path", "no thread ran in this part of the recording");
  const analysis::PathShare& whole = path.whole;
  out.topic("path", fmt::format("{} of the {} recorded: {} running, {} waiting for a CPU, {} blocked. Meanwhile the "
                                "target kept {:.1f} of {} CPUs busy.",
                                length_or_dash(whole.total()), length_or_dash(profile.end - profile.start),
                                share_text(whole.running, whole.total()), share_text(whole.preempted, whole.total()),
                                share_text(whole.blocked, whole.total()), whole.busy_cpus(),
                                profile.account.capture.cpu_count));
  out.topic("ends", end_text(profile, path.end));
  write_meanwhile(profile, path, out);
  if (path.inferred_exits > 0)
    out.topic("inferred", fmt::format("{} of its links, each from a child that exited while its parent was busy to the "
                                      "parent's next fork",
                                      path.inferred_exits));
  constexpr Nanos kLeastShareOfUnkept = 20;
  if (kLeastShareOfUnkept * path.unkept_waits > whole.total())
    out.topic("unkept",
              fmt::format("about {} of the running time has no samples, and went to waits too short to be kept. "
                          "The path cannot follow those to their wakers; --waits counts them.",
                          length_or_dash(path.unkept_waits)));
  write_processes(profile, path, top, out);
  write_functions(profile, path, top, out);
}

void write_critical_path(const profile::Profile& profile, JsonWriter& json) {
  const analysis::CriticalPath path = find_path(profile);
  const auto write_task = [&](profile::TaskId id) {
    const profile::Task& task = profile.waits.tasks[id];
    json.field("pid", profile.waits.programs[task.program].pid);
    json.field("tid", task.tid);
    json.field("thread", task.name);
  };
  json.key("critical_path").objects(path.steps, [&](const analysis::PathStep& step) {
    const profile::Task& task = profile.waits.tasks[step.task];
    const profile::Program& program = profile.waits.programs[task.program];
    json.field("pid", program.pid);
    json.field("tid", task.tid);
    json.field("name", program.name);
    json.field("command", program.command);
    json.field("start", seconds_into(profile, step.start));
    json.field("end", seconds_into(profile, step.end));
    json.field("state", std::array{"running", "blocked", "preempted"}.at(static_cast<std::size_t>(step.state)));
    if (step.state != recording::ThreadState::running) json.field("kind", name_of(step.kind));
    json.field("cpu_seconds", step.busy_ns / kSecond);
  });
  if (path.end.task != profile::kNoTask)
    json.key("critical_path_end").object([&] {
      write_task(path.end.task);
      json.field("time", seconds_into(profile, path.end.time));
      json.field("reason", name_of(path.end.reason));
    });
  json.field("critical_path_inferred_links", path.inferred_exits);
  json.field("critical_path_unkept_seconds", to_seconds(path.unkept_waits));
  json.key("critical_path_meanwhile").objects(path.meanwhile, [&](const analysis::PathBystander& row) {
    write_task(row.task);
    json.field("cpu_seconds", to_seconds(row.running));
  });
  json.key("critical_path_functions").objects(path.functions, [&](const analysis::PathFunction& row) {
    json.field("function", profile.functions[row.function].name);
    json.field("library", profile.functions[row.function].library);
    json.field("kind", row.kind ? name_of(*row.kind) : "running");
    json.field("seconds", to_seconds(row.time));
  });
}

}  // namespace skewless::report
