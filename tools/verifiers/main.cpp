// Loads every kind of capture into one kernel's verifier. tools/check-verifiers runs it.
//
//   load_every_kind KERNEL BUILT OBJECTS
//
// KERNEL is a folder that library/build.py made. BUILT has the BPF objects of this build, and OBJECTS has those to load
// in their place.
#include <bpf/libbpf.h>
#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>

#include "capture/features/waits/wait_programs.h"
#include "capture/kernel/script_readers.h"
#include "core/base/files.h"
#include "kinds.h"
#include "other_kernel.h"

namespace skewless::verifiers {
namespace {

namespace fs = std::filesystem;

// The verifier gives up at 1,000,000, and one that is older than these may need several times what they do.
constexpr unsigned kMostInstructions = 50'000;
// It came with Linux 6.15, and waits are followed without it.
constexpr std::string_view kOptionalTracepoint = "sched_exit_tp";
constexpr std::size_t kLargestObject = 64 * kMiB;
constexpr std::string_view kSampler = "sampler.o";

using Object = std::unique_ptr<bpf_object, void (*)(bpf_object*)>;

Object open_object(const fs::path& path) {
  Object object(bpf_object__open(path.c_str()), bpf_object__close);
  if (!object) fail("cannot open {}: {}", path.string(), reason(errno));
  return object;
}

// The settings are written through this build's skeleton, which must fit the other object too.
void require_same_variables(const fs::path& built, const fs::path& other) {
  const auto sizes = [](const Object& object) {
    std::vector<__u32> found;
    for (bpf_map* map = nullptr; (map = bpf_object__next_map(object.get(), map)) != nullptr;)
      if (bpf_map__is_internal(map)) found.push_back(bpf_map__value_size(map));
    return found;
  };
  if (sizes(open_object(built)) != sizes(open_object(other)))
    fail("{} and {} differ in their global variables. Give every architecture the same.", built.string(),
         other.string());
}

class Check {
 public:
  Check(const fs::path& built, const fs::path& objects) {
    for (const fs::path& path : fs::directory_iterator(built)) {
      // The compiler's own output is NAME.debug.o.
      if (path.extension() != ".o" || path.stem().has_extension()) continue;
      const fs::path other = objects / path.filename();
      require_same_variables(path, other);
      const std::string& bytes = objects_[path.filename()] = read_file(path, kLargestObject).value();
      replace_object(bytes, read_file(other, kLargestObject).value());
      const Object object = open_object(other);
      for (bpf_program* program = nullptr; (program = bpf_object__next_program(object.get(), program)) != nullptr;)
        untried_.emplace(path.filename(), std::string(bpf_program__name(program)).substr(0, BPF_OBJ_NAME_LEN - 1));
    }
    if (!objects_.contains(std::string(kSampler))) fail("{} has no {}.", built.string(), kSampler);
  }

  void load(const Kind& kind) {
    kernel::TargetSet pids(kind.targets == Targets::with_children);
    // Any descriptor will do for a cgroup.
    const Fd cgroup(open("/", O_RDONLY | O_CLOEXEC));
    kernel::SamplerSettings settings = kind.settings;
    if (kind.with_waits) settings.features.emplace_back(capture::WaitPrograms::configure);
    if (kind.targets == Targets::cgroup)
      settings.cgroups = {cgroup.get()};
    else if (kind.targets != Targets::all)
      settings.pids = &pids;
    try {
      kernel::Sampler sampler(settings);
      sampler.follow_processes(true);
      sampler.ride_tick(settings.in_tick);
      if (kind.with_waits) capture::WaitPrograms(sampler.object()).attach({});
      judge(kind, kSampler);
      if (kind.with_readers) load_readers(kind, sampler);
    } catch (const Error& error) {
      if (judge(kind, kSampler)) report("{}: {}", kind.name, error.what());
    }
  }

  bool finish() {
    // A rejected program keeps the rest of its object from being tried.
    if (failures_ == 0)
      for (const auto& [object, program] : untried_)
        report("no kind loads {} of {}. Add one to tools/verifiers/kinds.cpp.", program, object);
    fmt::print("{} programs accepted, {} failures. The longest is {}, at {} verified instructions.\n", accepted_,
               failures_, longest_.second, longest_.first);
    return failures_ == 0;
  }

 private:
  template <typename... Arguments>
  void report(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    ++failures_;
    fmt::print("FAILED: {}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  void load_readers(const Kind& kind, kernel::Sampler& sampler) {
    kernel::ScriptReaders readers(sampler);
    for (std::uint32_t number = 0; const auto& [name, bytes] : objects_) {
      if (name == kSampler) continue;
      const bool loaded = readers.load(number++, bytes);
      if (judge(kind, name) && !loaded) report("{}: {} does not load.", kind.name, name);
    }
  }

  // False if that has reported a rejection, which explains whatever else went wrong.
  bool judge(const Kind& kind, std::string_view object) {
    const std::vector<Verdict> verdicts = take_verdicts();
    if (verdicts.empty()) report("{}: no program of {} reached the verifier.", kind.name, object);
    for (const Verdict& verdict : verdicts) {
      const std::string name = fmt::format("{} of {}", verdict.program, object);
      untried_.erase({std::string(object), verdict.program});
      longest_ = std::max(longest_, {verdict.instructions, name});
      if (!verdict.accepted)
        report("{}: {} is rejected.{}", kind.name, name, shown_.insert(name).second ? "\n" + verdict.log : "");
      else if (verdict.instructions == 0 || verdict.instructions > kMostInstructions)
        report("{}: {} takes {} verified instructions. Keep it within {}.", kind.name, name, verdict.instructions,
               kMostInstructions);
      else
        ++accepted_;
    }
    for (const std::string& tracepoint : take_refused_tracepoints())
      if (tracepoint != kOptionalTracepoint)
        report("{}: the tracepoint {} is missing, or has too few arguments.", kind.name, tracepoint);
    return std::ranges::all_of(verdicts, &Verdict::accepted);
  }

  std::map<std::string, std::string> objects_;
  std::set<std::pair<std::string, std::string>> untried_;
  std::set<std::string> shown_;
  std::pair<unsigned, std::string> longest_;
  int accepted_ = 0;
  int failures_ = 0;
};

}  // namespace
}  // namespace skewless::verifiers

int main(int argc, char** argv) try {
  using namespace skewless::verifiers;
  if (argc != 4) skewless::fail("usage: load_every_kind KERNEL BUILT OBJECTS");
  use_kernel(argv[1]);
  Check check(argv[2], argv[3]);
  for (const Kind& kind : kinds_of_capture()) check.load(kind);
  return check.finish() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
