#include "read/formats/optimized_binary.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/strings.h"
#include "read/symbols/compiled_functions.h"

namespace skewless::formats {
namespace {

[[noreturn]] void fail_as_another_build(const profile::Profile& profile, const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) fail("cannot read --binary {}: {}.", path, reason(errno));
  const auto namesake = std::ranges::find(profile.libraries, base_name(path), &profile::Library::name);
  if (namesake == profile.libraries.end())
    fail(
        "{} is not the one that ran: the recording has no sample in it. 'skewless report --by library' lists those "
        "that did.",
        path);
  fail("{} is not the one that ran: that was another build{}. Give that build, or record this one.", path,
       namesake->build_id.empty() ? "" : ", with the build id " + namesake->build_id);
}

}  // namespace

OptimizedBinary choose_binary(const profile::Profile& profile, const Options& options,
                              const std::function<bool(const profile::Location&)>& suits, std::uint64_t enough) {
  if (profile.unit() == profile::Unit::bytes) fail_usage("a compiler's profile is of CPU time, and not of the heap.");
  std::vector<std::uint64_t> periods(profile.libraries.size());
  std::vector<std::pair<bool, std::uint64_t>> merits(profile.libraries.size());
  for (const profile::Tally& tally : profile.tallies) {
    const profile::Location& location = profile.locations[profile.stacks[tally.stack].location];
    if (location.library == profile::kNoLibrary ||
        profile.libraries[location.library].kind != recording::ModuleKind::file)
      continue;
    merits[location.library].second = periods[location.library] += tally.periods;
    merits[location.library].first |= suits(location);
  }
  if (std::ranges::count(periods, 0) == std::ssize(periods))
    fail("cannot write a compiler's profile: no sample lies in a program's file. Record the program while it is busy.");

  auto chosen = static_cast<std::size_t>(std::ranges::max_element(merits) - merits.begin());
  const std::string path = options.binary.empty() ? "" : std::filesystem::absolute(options.binary).string();
  if (!path.empty()) {
    for (chosen = 0; chosen < periods.size(); ++chosen)
      if (periods[chosen] > 0 && symbols::is_file_of(path, profile.source.modules[chosen])) break;
    if (chosen == periods.size()) fail_as_another_build(profile, options.binary);
  }
  OptimizedBinary binary{profile.source.modules[chosen]};
  if (!path.empty()) {
    binary.module.path = path;
    binary.module.uid = 0;  // the path is the user's choice, and not the recorded process's
  }
  for (std::size_t id = 0; id < periods.size(); ++id) {
    const std::string& build_id = profile.libraries[id].build_id;
    binary.is_library.push_back(id == chosen || (!build_id.empty() && build_id == profile.libraries[chosen].build_id));
    if (binary.is_library.back()) binary.samples += periods[id] / profile.account.event.per_sample;
  }
  if (binary.samples < enough)
    binary.warning = fmt::format(
        "warning: {} has only {} samples, too few to tell cold code from code that was missed. A compiler needs about "
        "{}: "
        "record for longer, raise -F, or give more recordings.",
        profile.libraries[chosen].name, binary.samples, enough);
  return binary;
}

}  // namespace skewless::formats
