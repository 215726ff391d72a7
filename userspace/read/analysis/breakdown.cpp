#include "read/analysis/breakdown.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/strings.h"
#include "read/analysis/script_lines.h"

namespace skewless::analysis {
namespace {

std::vector<Share> largest_first(const std::map<std::uint32_t, std::uint64_t>& periods) {
  std::vector<Share> shares;
  for (const auto& [id, count] : periods)
    if (count > 0) shares.push_back({id, count});
  std::ranges::stable_sort(shares, std::greater{}, &Share::periods);
  return shares;
}

bool is_system_code(const profile::Profile& profile, const profile::SourceLine& line) {
  const std::string& library = profile.functions[line.function].library;
  const std::string& file = profile.files[line.file];
  return starts_with_any(library, {"libc.so", "libc-", "libpthread", "ld-", "libstdc++", "libc++"}) ||
         file.starts_with("/usr/include/") || contains(file, "/include/c++/");
}

const profile::SourceLine* line_that_waited(const profile::Profile& profile, profile::StackId stack) {
  const profile::SourceLine* innermost = nullptr;
  for (; stack != 0; stack = profile.stacks[stack].caller) {
    const std::vector<profile::SourceLine>& lines = profile.top_lines(stack);
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      if (!line->has_place()) continue;
      if (!is_system_code(profile, *line)) return &*line;
      if (innermost == nullptr) innermost = &*line;
    }
  }
  return innermost;
}

}  // namespace

std::vector<bool> ended_by_exec(const profile::Profile& profile) {
  std::set<std::pair<Pid, Nanos>> starts;
  for (const profile::Process& process : profile.processes) starts.emplace(process.pid, process.start);
  std::vector<bool> replaced;
  for (const profile::Process& process : profile.processes)
    replaced.push_back(process.exit_status < 0 && process.merged == 1 && process.end > process.start &&
                       starts.contains({process.pid, process.end}));
  return replaced;
}

std::vector<Share> by_process(const profile::Profile& profile) {
  std::map<std::uint32_t, std::uint64_t> periods;
  for (const profile::Thread& thread : profile.threads) periods[thread.process] += thread.periods;
  std::vector<Share> shares = largest_first(periods);
  const std::vector<bool> replaced = ended_by_exec(profile);
  for (profile::ProcessId id = 0; id < profile.processes.size() && !profile.filtered; ++id) {
    const profile::Process& process = profile.processes[id];
    if (periods[id] == 0 && !replaced[id] && (!process.command.empty() || process.exit_status >= 0))
      shares.push_back({id, 0});
  }
  return shares;
}

std::vector<Share> by_thread(const profile::Profile& profile) {
  std::map<std::uint32_t, std::uint64_t> periods;
  for (profile::ThreadId id = 0; id < profile.threads.size(); ++id) periods[id] = profile.threads[id].periods;
  return largest_first(periods);
}

std::vector<LibraryShare> by_library(const profile::Profile& profile) {
  std::map<std::string_view, std::uint64_t> periods;
  for (const profile::Tally& tally : profile.tallies) {
    const profile::Function& function = profile.functions[profile.innermost(tally).function];
    periods[function.is_label() ? function.name : function.library] += tally.periods;
  }
  std::vector<LibraryShare> shares;
  shares.reserve(periods.size());
  for (const auto& [name, count] : periods) shares.push_back({std::string(name), count});
  std::ranges::stable_sort(shares, std::greater{}, &LibraryShare::self);
  return shares;
}

std::vector<LineShare> by_line(const profile::Profile& profile) {
  std::map<std::tuple<profile::FunctionId, profile::FileId, std::uint32_t>, LineShare> found;
  for (const profile::Tally& tally : profile.tallies) {
    const profile::SourceLine* line =
        tally.waiting ? line_that_waited(profile, tally.stack) : &profile.innermost(tally);
    if (line == nullptr || !line->has_place() || is_system_code(profile, *line))
      if (const profile::SourceLine* calling = script_line_of(profile, tally.stack)) line = calling;
    if (line == nullptr || !line->has_place()) continue;
    LineShare& share = found.try_emplace({line->function, line->file, line->line}, LineShare{*line}).first->second;
    (tally.waiting ? share.waiting : share.self) += tally.periods;
  }
  std::vector<LineShare> shares;
  shares.reserve(found.size());
  for (const auto& [key, share] : found) shares.push_back(share);
  std::ranges::stable_sort(shares, std::greater{}, [](const LineShare& share) { return share.self + share.waiting; });
  return shares;
}

}  // namespace skewless::analysis
