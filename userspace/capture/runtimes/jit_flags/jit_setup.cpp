#include "capture/runtimes/jit_flags/jit_setup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "abi/registers.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/jit/formats.h"
#include "core/jit/labels.h"
#include "core/jit/runtime_files.h"

namespace skewless::runtimes {
namespace {

using recording::Language;

constexpr std::size_t kMostWorkingDirectories = 1000;
constexpr std::size_t kMapBytesExamined = 128 * kKiB;

// Changes variables, and remembers what it added.
class Settings {
 public:
  explicit Settings(Environment& environment) : environment_(environment) {}

  std::string value(const std::string& variable) const {
    const auto found = environment_.find(variable);
    return found != environment_.end() ? found->second : "";
  }
  bool is_set(const std::string& variable) const { return !value(variable).empty(); }
  bool mentions(const std::string& variable, std::string_view option) const {
    std::string text = value(variable);
    std::ranges::replace(text, '_', '-');  // Node takes either
    return text.find(option) != std::string::npos;
  }

  // False if the user has a value of their own.
  bool set(const std::string& variable, const std::string& text) {
    if (is_set(variable)) return false;
    prepend(variable, text);
    return true;
  }
  // The user's options come last, where they win.
  void prepend(const std::string& variable, const std::string& options) {
    environment_[variable] = is_set(variable) ? options + " " + value(variable) : options;
    added_ += fmt::format("{}{}={}", added_.empty() ? "" : " ", variable, shell_words({&options, 1}));
  }
  const std::string& added() const { return added_; }

 private:
  Environment& environment_;
  std::string added_;
};

std::string working_directory_of(const std::string& process) {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/" + process + "/cwd", error);
}

}  // namespace

JitSetup::JitSetup(Environment& environment, const std::optional<User>& user, bool with_bpf)
    : user_(user), start_unix_(read_clock(CLOCK_REALTIME_COARSE)), working_directories_{working_directory_of("self")} {
  Settings settings(environment);

  // The readers of virtual machines know x86-64 alone.
  const bool reads_frames = with_bpf && SKL_ARM64 == 0;

  if (!reads_frames) settings.prepend("NODE_OPTIONS", "--interpreted-frames-native-stack");
  // Only a perf map names WebAssembly and regular expressions, or anything in a version that we do not know.
  if (!settings.mentions("NODE_OPTIONS", "--perf-basic-prof") && !settings.mentions("NODE_OPTIONS", "--perf-prof")) {
    settings.prepend("NODE_OPTIONS", "--perf-basic-prof");
    caused_.insert(Language::javascript);
  }

  if (!settings.mentions("JAVA_TOOL_OPTIONS", "DumpPerfMapAtExit") &&
      !settings.mentions("JDK_JAVA_OPTIONS", "DumpPerfMapAtExit"))
    caused_.insert(Language::java);
  if (!reads_frames) settings.prepend("JAVA_TOOL_OPTIONS", "-XX:+PreserveFramePointer");
  // The map costs nothing until the exit, and names the code of a version that we do not know. A JVM before 17 would
  // refuse to start over an option that it does not know.
  settings.prepend("JAVA_TOOL_OPTIONS",
                   "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");

  if (!settings.is_set("COMPlus_PerfMapEnabled") && settings.set("DOTNET_PerfMapEnabled", "3"))
    caused_.insert(Language::dotnet);
  // .NET 10 stops writing a jitdump at its first block of stubs, unless it reports them singly. A perf map is better
  // off with the blocks, which cover more of the stubs' code.
  const bool jitdump_alone =
      settings.value("DOTNET_PerfMapEnabled") == "2" || settings.value("COMPlus_PerfMapEnabled") == "2";
  if (jitdump_alone && !settings.is_set("COMPlus_PerfMapStubGranularity"))
    settings.set("DOTNET_PerfMapStubGranularity", "2");

  // This turns on frame pointers too.
  if (!settings.mentions("ERL_AFLAGS", "+JPperf") && !settings.mentions("ERL_FLAGS", "+JPperf") &&
      !settings.mentions("ERL_ZFLAGS", "+JPperf")) {
    settings.prepend("ERL_AFLAGS", "+JPperf true");
    caused_.insert(Language::erlang);
  }

  if (!settings.is_set("PERF_SPEW_DIR")) {
    const ActAs as_user(user_);
    std::string directory = "/tmp/skewless-jit-XXXXXX";
    if (mkdtemp(directory.data()) != nullptr) settings.set("PERF_SPEW_DIR", spew_directory_ = directory);
  }
  if (settings.is_set("PERF_SPEW_DIR")) settings.set("IONPERF", "func");
  settings.set("JIT_OPTION_enableICFramePointers", "true");
  settings.set("JIT_OPTION_emitInterpreterEntryTrampoline", "true");

  added_ = settings.added();
}

void JitSetup::process_seen(Pid pid_in_namespace) {
  pids_.insert(pid_in_namespace);
  if (working_directories_.size() < kMostWorkingDirectories)
    working_directories_.insert(working_directory_of(std::to_string(pid_in_namespace)));
}

bool JitSetup::is_new_file(const std::string& path) const {
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) return false;
  const statx_timestamp made = (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_mtime;
  return S_ISREG(status.stx_mode) && made.tv_sec * kSecond + made.tv_nsec >= start_unix_;
}

// A program may write a perf map of its own accord; its labels tell whose it is.
void JitSetup::remove_perf_map(Pid pid) const {
  const std::string path = fmt::format("/tmp/perf-{}.map", pid);
  if (!is_new_file(path)) return;
  std::optional<Language> ours;
  jit::PerfMapParser().parse(read_at(open_regular(path).get(), 0, kMapBytesExamined), [&](const jit::JitEntry& entry) {
    if (ours) return;
    const jit::JitLabel label = jit::parse_jit_label(entry.label);
    if (caused_.contains(label.runtime)) ours = label.runtime;
  });
  if (ours) unlink(path.c_str());
  const std::string jitdump = fmt::format("/tmp/jit-{}.dump", pid);
  if (ours == Language::erlang && is_new_file(jitdump)) unlink(jitdump.c_str());
}

void JitSetup::remove_v8_logs(const std::string& directory) const {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    Pid pid = 0;
    if (std::sscanf(name.c_str(), "isolate-%*p-%d", &pid) == 1 && name.ends_with("-v8.log") && pids_.contains(pid) &&
        is_new_file(entry->path()))
      unlink(entry->path().c_str());
  }
}

JitSetup::~JitSetup() {
  try {
    const ActAs as_user(user_);
    for (const Pid pid : pids_) {
      remove_perf_map(pid);
      const std::string images = fmt::format("/tmp/perfinfo-{}.map", pid);
      if (caused_.contains(Language::dotnet) && is_new_file(images)) unlink(images.c_str());
    }
    if (caused_.contains(Language::javascript))
      for (const std::string& directory : working_directories_) remove_v8_logs(directory);
    std::error_code ignored;
    if (!spew_directory_.empty()) std::filesystem::remove_all(spew_directory_, ignored);
  } catch (const std::exception&) {
    // Files left in /tmp are no reason to lose a profile.
  }
}

std::string_view remedy_for_version(std::string_view runtime) {
  if (runtime.starts_with("Java")) return "Run it with -XX:+PreserveFramePointer, and record with --jit";
  if (runtime.starts_with("Node")) return "Run it with --interpreted-frames-native-stack, and record with --jit";
  return "See docs/languages.md";
}

std::string describe_runtimes(const std::vector<std::string>& file_names, bool has_unnamed_code) {
  std::set<std::string_view> seen;
  for (const std::string& name : file_names)
    if (const jit::RuntimeFile* runtime = jit::runtime_of_file(name); runtime != nullptr && runtime->heeds_jit_option())
      seen.insert(runtime->name);
  if (seen.empty()) return "--jit: no Node.js, Java, .NET, Erlang or Firefox was sampled.";
  const bool sandboxed = seen.contains("Firefox") && has_unnamed_code;
  return fmt::format("--jit: asked {} to name generated code{}.", fmt::join(seen, " and "),
                     sandboxed ? "; pages need MOZ_DISABLE_CONTENT_SANDBOX=1, so only if you trust them" : "");
}

}  // namespace skewless::runtimes
