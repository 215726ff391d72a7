#include "read/analysis/annotation.h"

#include <set>

namespace skewless::analysis {
namespace {

Place place_of(const profile::SourceLine& line) {
  return line.file != 0 && line.line != 0 ? Place{line.file, line.line} : Place{};
}

}  // namespace

Annotation annotate(const profile::Profile& profile, const Candidate& function) {
  Annotation annotation;
  for (const profile::Tally& tally : profile.tallies) {
    // With recursion, a sample counts once for each of them.
    std::set<SelfAndTotal*> holding;
    for (profile::StackId stack = tally.stack; stack != 0; stack = profile.stacks[stack].caller) {
      const profile::Location& location = profile.locations[profile.stacks[stack].location];
      if (location.library == profile::kNoLibrary) continue;
      bool at_top = stack == tally.stack;
      for (auto line = location.lines.rbegin(); line != location.lines.rend(); ++line) {
        if (!function.has(line->function)) continue;
        LineTime& time = annotation.lines[place_of(*line)];
        SelfAndTotal& address = annotation.addresses[location.library][location.offset];
        holding.insert({&annotation, &time, &address});
        annotation.library_of_file.try_emplace(line->file, location.library);
        const profile::SourceLine& innermost = location.lines.back();
        if (place_of(innermost) != Place{}) annotation.library_of_file.try_emplace(innermost.file, location.library);
        if (!std::exchange(at_top, false)) continue;
        annotation.self += tally.periods;
        time.self += tally.periods;
        address.self += tally.periods;
        if (&innermost != &*line) time.inlined[{innermost.function, place_of(innermost)}] += tally.periods;
      }
    }
    for (SelfAndTotal* time : holding) time->total += tally.periods;
  }
  return annotation;
}

}  // namespace skewless::analysis
