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
    "Its allocations are missing. "
    "Whatever starts it must keep LD_PRELOAD and SKEWLESS_HEAP_INTERVAL.";

// The rest of a sentence about the program, or nothing.
std::string obstacle_in(int file) {
  const std::optional<elf::ElfFile> program = file >= 0 ? elf::ElfFile::open(file) : std::nullopt;
  if (!program) return {};
  const auto missed = [](std::string_view cause, std::string_view what) {
    return fmt::format("{}, so --heap {}. '-e page-faults' shows where it first uses memory, but not what it keeps.",
                       cause, what);
  };
  constexpr std::string_view kCannotLoad = "cannot load its library there, and sees only the programs that it runs";
  if (program->header().e_ident[EI_CLASS] != ELFCLASS64) return missed("is a 32-bit program", kCannotLoad);
  // The dynamic linker, when it is run by name, has no interpreter either.
  if (program->segment(PT_INTERP) == nullptr && program->dynamic_value(DT_SONAME) == 0)
    return missed("is statically linked", kCannotLoad);
  if (elf::find_exported(*program, "malloc"))
    return missed("has its own malloc", "sees only what that takes from the kernel with mmap");
  if (program->section(".gopclntab"))
    return missed("is a Go program, whose runtime has its own heap", "sees only what C code allocates");
  return {};
}

// Programs are mapped below their libraries.
const process::Mapping* program_of(const process::Process& process) {
  for (const auto& [start, mapping] : process.memory.current())
    if (mapping.backing->inode != 0) return &mapping;
  return nullptr;
}

}  // namespace

BlindSpots::BlindSpots(pipeline::Pipeline& pipeline, const std::string& library)
    : pipeline_(pipeline), library_(base_name(library)) {}

void BlindSpots::tell(const std::string& program, std::string_view finding) {
  if (told_.size() > kMostProgramsNamed || !told_.insert(program).second) return;
  pipeline_.tell_for_good(told_.size() > kMostProgramsNamed
                              ? "--heap misses the allocations of more programs than these."
                              : fmt::format("{} {}", program, finding));
}

void BlindSpots::inspect(const process::Process& process, const process::Mapping& program) {
  const std::string& path = program.backing->path;
  if (inspected_.size() == kMostProgramsRemembered) inspected_.clear();
  if (inspected_.insert(path).second)
    if (const std::string obstacle = obstacle_in(open_mapped_file(process, program).get()); !obstacle.empty())
      tell(path, obstacle);
  starting_[process.id] = {path, now()};
}

void BlindSpots::mapped(const process::Process& process, const process::Mapping& mapping) {
  if (mapping.backing->is_program) inspect(process, mapping);
  if (base_name(mapping.backing->path) == library_) starting_.erase(process.id);
}

// It began while we did not watch.
void BlindSpots::target_found(const process::Process& process) {
  const process::Mapping* program = program_of(process);
  // Until its exec, the command is a copy of us.
  std::error_code gone;
  if (program == nullptr || program->backing->path == std::filesystem::read_symlink("/proc/self/exe", gone)) return;
  inspect(process, *program);
  for (const auto& [start, mapping] : process.memory.current())
    if (base_name(mapping.backing->path) == library_) starting_.erase(process.id);
}

void BlindSpots::ended(const process::Process& process) {
  if (const auto starting = starting_.extract(process.id)) tell(starting.mapped().program, kNotLoaded);
}

void BlindSpots::adjust(Nanos time) {
  std::erase_if(starting_, [&](const auto& entry) {
    const bool is_late = time - entry.second.since > kLongestLoading;
    if (is_late) tell(entry.second.program, kNotLoaded);
    return is_late;
  });
}

void BlindSpots::add(const process::Process& process, std::uint64_t change) {
  const process::Mapping* program = program_of(process);
  tell(program != nullptr ? program->backing->path : process.name,
       change == SKL_HEAP_SHADOWED
           ? "has another malloc before that of --heap, which sees only what that takes from the kernel with mmap. In "
             "LD_PRELOAD, put an allocator after what is there already."
           : "frees blocks in a way that --heap does not see, so its live and peak bytes are too high. Its allocated "
             "bytes are right.");
}

}  // namespace skewless::capture
