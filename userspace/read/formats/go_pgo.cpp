// Go's compiler takes a sample's innermost call for an edge of the call graph. So the stacks must be those that Go's
// runtime would see: they end in Go code, and have no frames of the wrappers that the compiler generates.
#include "read/formats/writers.h"

#include <algorithm>
#include <map>

#include "core/base/path_tree.h"
#include "read/formats/optimized_binary.h"
#include "read/formats/pprof_writer.h"

namespace skewless::formats {
namespace {

constexpr std::uint64_t kEnoughSamplesForGo = 1000;

// Gives for each of the profile's stacks its id in `go`.
std::vector<profile::StackId> add_go_stacks(const profile::Profile& profile, const OptimizedBinary& binary,
                                            profile::Profile& go) {
  for (profile::Location& location : go.locations)
    std::erase_if(location.lines, [&](const profile::SourceLine& line) {
      const std::string& file = profile.files[line.file];
      return !binary.holds(location) || !(file.ends_with(".go") || file.ends_with(".s"));
    });
  PathTree known;
  std::vector<profile::StackId> ids{0};
  for (const profile::Stack& stack : std::span(profile.stacks).subspan(1)) {
    const profile::StackId caller = ids[stack.caller];
    if (go.locations[stack.location].lines.empty()) {
      ids.push_back(caller);
      continue;
    }
    const PathTree::Child child = known.child(caller, stack.location);
    if (child.is_new) go.stacks.push_back({caller, stack.location});
    ids.push_back(child.node);
  }
  return ids;
}

}  // namespace

std::string write_go_pgo(const profile::Profile& profile, const Options& options, const Sink& sink) {
  const auto suits = [&](const profile::Location& location) {
    const profile::SourceLine& line = location.lines.front();
    return profile.files[line.file].ends_with(".go") && profile.functions[line.function].start_line != 0;
  };
  const OptimizedBinary binary = choose_binary(profile, options, suits, kEnoughSamplesForGo);
  if (std::ranges::none_of(profile.locations,
                           [&](const profile::Location& each) { return binary.holds(each) && suits(each); }))
    fail(
        "cannot write a profile for Go: the recording has no first lines of Go functions in {}. Record, with this "
        "version of skewless, a program that Go 1.20 or later has built.",
        binary.module.path);

  // The file is meant to be committed, so it has nothing of the host or its processes.
  profile::Profile go{.account = profile.account,
                      .libraries = profile.libraries,
                      .files = profile.files,
                      .functions = profile.functions,
                      .locations = profile.locations};
  for (profile::Library& library : go.libraries) library.path = library.name;
  const std::vector<profile::StackId> stacks = add_go_stacks(profile, binary, go);
  std::map<profile::StackId, std::uint64_t> periods;
  for (const profile::Tally& tally : profile.tallies)
    if (!tally.waiting && stacks[tally.stack] != 0) periods[stacks[tally.stack]] += tally.periods;

  std::vector<std::string> names(go.functions.size());
  std::ranges::transform(go.functions, names.begin(), &profile::Function::name);
  gzip(sink, [&](const Sink& compressed) {
    PprofWriter writer(go, names, compressed);
    writer.set_types({{"samples", "count"}, {"cpu", "nanoseconds"}}, {"cpu", "nanoseconds"});
    for (const auto& [stack, count] : periods)
      writer.add_sample(writer.locations_of(stack), {count, count * static_cast<std::uint64_t>(profile.period())}, {});
    writer.finish();
  });
  return binary.warning;
}

}  // namespace skewless::formats
