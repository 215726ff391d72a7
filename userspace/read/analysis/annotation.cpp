#include "read/analysis/annotation.h"

#include <algorithm>
#include <optional>

namespace skewless::analysis {
namespace {

Place place_of(const profile::SourceLine& line) { return line.has_place() ? Place{line.file, line.line} : Place{}; }

// What a location adds to, for each frame of the function in it, the innermost first.
struct Holders {
  const profile::SourceLine* line;
  LineTime* time;
  SelfAndTotal* address;
};

std::vector<Holders> shares_of(const profile::Location& location, const Candidate& function, Annotation& annotation) {
  std::vector<Holders> shares;
  if (location.library == profile::kNoLibrary) return shares;
  for (auto line = location.lines.rbegin(); line != location.lines.rend(); ++line) {
    if (!function.has(line->function)) continue;
    shares.push_back(
        {&*line, &annotation.lines[place_of(*line)], &annotation.addresses[location.library][location.offset]});
    annotation.library_of_file.try_emplace(line->file, location.library);
    const profile::SourceLine& innermost = location.lines.back();
    if (innermost.has_place()) annotation.library_of_file.try_emplace(innermost.file, location.library);
  }
  return shares;
}

}  // namespace

Annotation annotate(const profile::Profile& profile, const Candidate& function) {
  Annotation annotation;
  annotation.is_script = profile.functions[function.functions.front()].is_script();
  std::vector<std::optional<std::vector<Holders>>> shares(profile.locations.size());
  std::vector<const profile::Tally*> seen_in(shares.size());
  std::vector<SelfAndTotal*> holding;  // with recursion, a sample counts once for each of them
  for (const profile::Tally& tally : profile.tallies) {
    holding.clear();
    for (profile::StackId stack = tally.stack; stack != 0; stack = profile.stacks[stack].caller) {
      const profile::LocationId id = profile.stacks[stack].location;
      if (std::exchange(seen_in[id], &tally) == &tally) continue;
      if (!shares[id]) shares[id] = shares_of(profile.locations[id], function, annotation);
      for (const Holders& share : *shares[id]) holding.insert(holding.end(), {&annotation, share.time, share.address});
      if (stack != tally.stack || shares[id]->empty()) continue;
      const auto [line, time, address] = shares[id]->front();
      for (SelfAndTotal* each : std::initializer_list<SelfAndTotal*>{&annotation, time, address})
        each->self += tally.periods;
      const profile::SourceLine& innermost = profile.innermost(tally);
      if (&innermost != line) time->inlined[{innermost.function, place_of(innermost)}] += tally.periods;
    }
    std::ranges::sort(holding);
    holding.erase(std::unique(holding.begin(), holding.end()), holding.end());
    for (SelfAndTotal* time : holding) time->total += tally.periods;
  }
  return annotation;
}

}  // namespace skewless::analysis
