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

// By time and not by address: a hot loop has few addresses, and a runtime's unnamed stubs have many.
struct RuntimeUse {
  const jit::RuntimeFile* runtime = nullptr;
  std::uint64_t periods = 0;
  std::uint64_t in_named_code = 0;  // of the generated kind
  std::uint64_t in_unnamed_code = 0;
};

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
    const bool may_be_unread = runtime != nullptr && (runtime->names == RuntimeNames::never ||
                                                      runtime->names == RuntimeNames::with_jit_option);
    of_library.push_back(may_be_unread ? runtime : nullptr);
  }
  if (std::ranges::all_of(of_library, std::logical_not{})) return {};

  // A process counts whole: stacks in generated code need not have a frame in the runtime's file.
  std::map<ProcessId, RuntimeUse> uses;
  std::uint64_t total = 0;
  for (const Tally& tally : profile.tallies) {
    const std::uint64_t periods = tally.waiting ? 0 : tally.periods;
    RuntimeUse& use = uses[profile.threads[tally.thread].process];
    use.periods += periods;
    total += periods;
    for (StackId stack = tally.stack; stack != 0; stack = profile.stacks[stack].caller) {
      const Location& location = profile.locations[profile.stacks[stack].location];
      if (location.library == kNoLibrary) continue;
      if (use.runtime == nullptr) use.runtime = of_library[location.library];
      if (profile.libraries[location.library].kind == recording::ModuleKind::jit)
        (location.status == recording::SymbolStatus::named ? use.in_named_code : use.in_unnamed_code) += periods;
    }
  }
  std::map<std::pair<std::string_view, RuntimeNames>, std::uint64_t> shares;
  for (const auto& [process, use] : uses)
    if (use.runtime != nullptr &&
        (use.runtime->names == RuntimeNames::never || use.in_unnamed_code > use.in_named_code))
      shares[{use.runtime->name, use.runtime->names}] += use.periods;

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
