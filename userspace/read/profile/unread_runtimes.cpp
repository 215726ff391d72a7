#include "read/profile/unread_runtimes.h"

#include <fmt/core.h>

#include <map>

#include "core/jit/runtime_files.h"

namespace skewless::profile {
namespace {

using RuntimeNames = jit::RuntimeFile::Names;

const jit::RuntimeFile* runtime_in(const Library& library) {
  return library.kind == recording::ModuleKind::file ? jit::runtime_of_file(library.name) : nullptr;
}

// Whether most of the generated code is without a name.
bool lacks_jit_names(const Profile& profile) {
  std::int64_t unnamed = 0;
  for (const Location& location : profile.locations)
    if (location.library != kNoLibrary && profile.libraries[location.library].kind == recording::ModuleKind::jit)
      unnamed += location.status == recording::SymbolStatus::named ? -1 : 1;
  return unnamed > 0;
}

}  // namespace

bool is_unread_interpreter(const Library& library) {
  const jit::RuntimeFile* runtime = runtime_in(library);
  return runtime != nullptr && runtime->names == RuntimeNames::never;
}

bool jit_option_can_help(const Profile& profile) {
  return std::ranges::any_of(profile.libraries, [](const Library& library) {
    const jit::RuntimeFile* runtime = runtime_in(library);
    return runtime != nullptr && runtime->heeds_jit_option();
  });
}

std::vector<std::string> describe_unread_runtimes(const Profile& profile) {
  std::vector<const jit::RuntimeFile*> of_library;
  for (const Library& library : profile.libraries) {
    const jit::RuntimeFile* runtime = runtime_in(library);
    const bool is_unread =
        runtime != nullptr && (runtime->names == RuntimeNames::never ||
                               (runtime->names == RuntimeNames::with_jit_option && lacks_jit_names(profile)));
    of_library.push_back(is_unread ? runtime : nullptr);
  }
  if (std::ranges::all_of(of_library, std::logical_not{})) return {};

  // A process counts whole: stacks in generated code need not have a frame in the runtime's file.
  std::map<ProcessId, const jit::RuntimeFile*> of_process;
  std::map<ProcessId, std::uint64_t> periods;
  std::uint64_t total = 0;
  for (const Tally& tally : profile.tallies) {
    const ProcessId process = profile.threads[tally.thread].process;
    periods[process] += tally.waiting ? 0 : tally.periods;
    total += tally.waiting ? 0 : tally.periods;
    const jit::RuntimeFile*& runtime = of_process[process];
    for (StackId stack = tally.stack; stack != 0 && runtime == nullptr; stack = profile.stacks[stack].caller)
      if (const LibraryId library = profile.locations[profile.stacks[stack].location].library; library != kNoLibrary)
        runtime = of_library[library];
  }
  std::map<std::pair<std::string_view, RuntimeNames>, std::uint64_t> shares;
  for (const auto& [process, runtime] : of_process)
    if (runtime != nullptr) shares[{runtime->name, runtime->names}] += periods[process];

  std::vector<std::string> sentences;
  for (const auto& [runtime, share] : shares) {
    if (5 * share <= total) continue;
    sentences.push_back(
        runtime.second == RuntimeNames::never
            ? fmt::format("{} scripts cannot be read, so their stacks have only the interpreter's native frames.",
                          runtime.first)
            : fmt::format("{} names its functions only if it is started under 'skewless record --jit', or with the "
                          "settings in docs/reference/runtimes.md.",
                          runtime.first));
  }
  return sentences;
}

}  // namespace skewless::profile
