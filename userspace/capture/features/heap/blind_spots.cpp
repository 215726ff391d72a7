#include "capture/features/heap/blind_spots.h"

#include <filesystem>

#include "abi/heap.h"
#include "core/base/strings.h"
#include "core/elf/find_symbol.h"

namespace skewless::capture {
namespace {

// The dynamic linker maps the library before any other.
constexpr Nanos kLongestLoading = 500 * kMillisecond;
constexpr std::size_t kMostProgramsNamed = 8;
constexpr std::size_t kMostProgramsRemembered = 4096;

constexpr std::string_view kNotLoaded =
    "was started without the library of --heap in LD_PRELOAD, or may not load it, as a set-user-id program may not. "
    "Probes watch it instead, from its first second on. To see all of it, whatever starts it must keep LD_PRELOAD and "
    "SKEWLESS_HEAP_INTERVAL.";

struct Obstacle {
  std::string finding;  // the rest of a sentence about the program
  bool is_for_probes = false;
  bool is_static_go = false;
};

Obstacle obstacle_in(int file) {
  const std::optional<elf::ElfFile> program = elf::ElfFile::open(file);
  if (!program) return {};
  const auto missed = [](std::string_view cause) -> Obstacle {
    return {
        fmt::format("{}, so --heap sees only the programs that it runs. '-e page-faults' shows where it first "
                    "uses memory, but not what it keeps.",
                    cause)};
  };
  const auto probed = [](std::string_view cause) -> Obstacle {
    return {fmt::format("{}, so --heap watches it with probes, which miss its first tenth of a second.", cause), true};
  };
  if (program->header().e_ident[EI_CLASS] != ELFCLASS64) return missed("is a 32-bit program");
  // The dynamic linker, when it is run by name, has no interpreter either.
  if (program->segment(PT_INTERP) == nullptr && program->dynamic_value(DT_SONAME) == 0) {
    if (elf::find_symbol(*program, "malloc")) return probed("is statically linked");
    // Its own heap is watched as a managed one.
    if (program->section(".gopclntab")) return {.is_static_go = true};
    return missed("is statically linked and has no symbols");
  }
  for (const char* name : {"malloc", "_rjem_malloc", "je_malloc", "mi_malloc"})
    if (elf::find_symbol(*program, name)) return probed("has its own malloc");
  return {};
}

class BlindSpots final : public pipeline::Hooks {
 public:
  BlindSpots(const BpfParts& parts, ProbedHeaps& probed)
      : pipeline_(parts.pipeline), library_(base_name(parts.settings.heap_library)), probed_(probed) {}

  void add(const process::Process& process, std::uint64_t change) {
    const process::Mapping* program = program_of(process);
    if (change == SKL_HEAP_SHADOWED) probed_.take_over(process);
    tell(program != nullptr ? program->backing->path : process.name,
         change == SKL_HEAP_SHADOWED
             ? "has another malloc before that of --heap, and is watched with probes instead, which cost more. In "
               "LD_PRELOAD, put an allocator after what is there already."
             : "frees blocks in a way that --heap does not see, so its live and peak bytes are too high. Its allocated "
               "bytes are right.");
  }

  void mapped(const process::Process& process, const process::Mapping& mapping) override {
    if (mapping.backing->is_program) inspect(process, mapping);
    if (base_name(mapping.backing->path) == library_) starting_.erase(process.id);
  }

  // It began while we did not watch.
  void target_found(const process::Process& process) override {
    const process::Mapping* program = program_of(process);
    // Until its exec, the command is a copy of us.
    std::error_code gone;
    if (program == nullptr || program->backing->path == std::filesystem::read_symlink("/proc/self/exe", gone)) return;
    inspect(process, *program);
    for (const auto& [start, mapping] : process.memory.current())
      if (base_name(mapping.backing->path) == library_) starting_.erase(process.id);
  }

  void ended(const process::Process& process) override {
    if (const auto starting = starting_.extract(process.id)) tell(starting.mapped().program, kNotLoaded);
  }

  void adjust(Nanos time) override {
    std::erase_if(starting_, [&](const auto& entry) {
      const bool is_late = time - entry.second.since > kLongestLoading;
      if (!is_late) return false;
      tell(entry.second.program, kNotLoaded);
      probed_.take_over(*entry.second.process);
      return true;
    });
  }

  void end_recording() override { adjust(now()); }

 private:
  struct Starting {
    const process::Process* process = nullptr;
    std::string program;
    Nanos since = 0;
  };

  void tell(const std::string& program, std::string_view finding) {
    if (told_.size() > kMostProgramsNamed || !told_.insert(program).second) return;
    pipeline_.tell_for_good(told_.size() > kMostProgramsNamed
                                ? "--heap misses the allocations of more programs than these."
                                : fmt::format("{} {}", program, finding));
  }

  void inspect(const process::Process& process, const process::Mapping& program) {
    if (library_.empty()) return;
    const std::string& path = program.backing->path;
    if (inspected_.size() == kMostProgramsRemembered) inspected_.clear();
    const auto [found, is_new] = inspected_.try_emplace(path);
    if (is_new) found->second = obstacle_in(open_mapped_file(process, program).get());
    const Obstacle& obstacle = found->second;
    if (obstacle.is_for_probes) probed_.take_over(process);
    if (obstacle.finding.empty() && !obstacle.is_static_go) starting_[process.id] = {&process, path, now()};
    if (!obstacle.finding.empty() && !probed_.watches_from_start(process)) tell(path, obstacle.finding);
  }

  pipeline::Pipeline& pipeline_;
  const std::string library_;  // its file's name. Without one, nothing is launched.
  ProbedHeaps& probed_;
  std::map<std::uint32_t, Starting> starting_;  // the processes that have yet to load it
  std::map<std::string, Obstacle> inspected_;
  std::set<std::string> told_;
};

}  // namespace

ReportFinding add_blind_spots(const BpfParts& parts, ProbedHeaps& probed) {
  auto spots = std::make_unique<BlindSpots>(parts, probed);
  ReportFinding report = std::bind_front(&BlindSpots::add, spots.get());
  parts.pipeline.add(std::move(spots));
  return report;
}

}  // namespace skewless::capture
