#include "core/process/copied_code.h"

#include <algorithm>
#include <set>

#include "core/base/files.h"
#include "core/process/file_cache.h"

namespace skewless::process {
namespace {

// Huge pages and shared memory have an inode, in a file that has no name.
bool could_hold_copy(const Process& process, const Mapping& mapping) {
  const Backing& backing = *mapping.backing;
  if (backing.inode == 0) return backing.path != "[vdso]" && backing.path != "[vsyscall]";
  if (!backing.path.ends_with(kDeletedMark)) return false;
  // A library that takes the place of its earlier version can have nearly the same code.
  const Fd file = open_mapped_file(process, mapping);
  const auto elf = file ? elf::ElfFile::open(file.get()) : std::nullopt;
  return !elf || elf->header().e_type == ET_EXEC;
}

enum class Likeness : std::uint8_t { same, different, unknown };

// Compares a few places, most of which must be equal: breakpoints and probes change some bytes.
Likeness compare_with_file(const Process& process, const Mapping& original, int fd) {
  constexpr std::uint64_t kPlaces = 16;
  constexpr std::size_t kBytes = 64;
  int same = 0;
  int different = 0;
  for (std::uint64_t place = 0; place < kPlaces; ++place) {
    const Address address = original.start + (original.end - original.start) / kPlaces * place;
    const std::string copied = read_memory(process.running_tid(), address, kBytes);
    // Zeros are padding, or have yet to be filled.
    if (copied.find_first_not_of('\0') == std::string::npos) continue;
    ++(copied == read_at(fd, original.to_file(address), kBytes) ? same : different);
  }
  if (same + different == 0) return Likeness::unknown;
  return same > 2 * different ? Likeness::same : Likeness::different;
}

bool is_copied(const Process& process, const Mapping& old) {
  const auto& known = old.backing->file;
  const Fd opened = known && known->fd ? Fd() : open_mapped_file(process, old);
  const int fd = known && known->fd ? known->fd.get() : opened.get();
  if (fd < 0) return false;
  const Likeness likeness = compare_with_file(process, old, fd);
  // A library may have been unloaded and its addresses used again. The program itself cannot.
  return likeness == Likeness::same || (likeness == Likeness::unknown && old.backing->is_program);
}

void add_originals(const Process& process, const Mapping& neighbour, const Mapping& copy, std::vector<Mapping>& found) {
  const Fd file = open_mapped_file(process, neighbour);
  const auto elf = file ? elf::ElfFile::open(file.get()) : std::nullopt;
  if (!elf) return;
  for (Mapping& original : places_of_code(*elf, neighbour, copy)) {
    if (compare_with_file(process, original, file.get()) != Likeness::same) continue;
    original.backing = std::make_shared<Backing>(*neighbour.backing);
    original.backing->still_mapped = {neighbour.start, neighbour.end};
    found.push_back(std::move(original));
  }
}

}  // namespace

std::vector<Mapping> places_of_code(const elf::ElfFile& file, const Mapping& neighbour, const Mapping& copy) {
  const auto page = static_cast<std::uint64_t>(getpagesize());
  // Two segments can share a page of the file, so the neighbour may be either.
  constexpr std::size_t kMostBiases = 2;
  std::set<Address> biases;
  for (const GElf_Phdr& load : file.segments()) {
    if (load.p_type == PT_LOAD && load.p_offset / page * page <= neighbour.offset &&
        neighbour.offset < load.p_offset + load.p_filesz && biases.size() < kMostBiases)
      biases.insert(neighbour.start - neighbour.offset + load.p_offset - load.p_vaddr);
  }
  constexpr int kMostCodeSegments = 8;
  int code_segments = 0;
  std::vector<Mapping> places;
  for (const GElf_Phdr& load : file.segments()) {
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0 || ++code_segments > kMostCodeSegments) continue;
    for (const Address bias : biases) {
      const Address loaded = bias + load.p_vaddr;
      const Address start = std::max(copy.start, loaded / page * page);
      const Address end = std::min(copy.end, (loaded + load.p_filesz + page - 1) / page * page);
      if (start < end) places.push_back({start, end, load.p_offset + (start - loaded), copy.since});
    }
  }
  return places;
}

std::vector<Mapping> without_copied_code(const Process& process, const Mapping& fresh) {
  return process.memory.pieces_that_replace(fresh, [&](const Mapping& old) {
    return old.backing->inode != 0 && old.backing->inode != fresh.backing->inode && could_hold_copy(process, fresh) &&
           is_copied(process, old);
  });
}

std::vector<Mapping> find_originals(const Process& process, const std::vector<Mapping>& mappings) {
  // A JIT compiler can have thousands of mappings, and no segment of a file is further than this from the next.
  constexpr std::uint64_t kWidestHole = 8 * kMiB;
  std::vector<Mapping> found;
  std::optional<std::vector<Mapping>> files;
  for (const Mapping& copy : mappings) {
    if (!could_hold_copy(process, copy)) continue;
    if (!files) files = read_file_mappings(process.running_tid());
    const auto consider = [&](const Mapping& neighbour, std::uint64_t distance) {
      if (distance <= kWidestHole && neighbour.backing->inode != copy.backing->inode)
        add_originals(process, neighbour, copy, found);
    };
    const std::size_t earlier = found.size();
    const auto after = std::ranges::lower_bound(*files, copy.end, {}, &Mapping::start);
    if (after != files->end()) consider(*after, after->start - copy.end);
    const auto before = std::ranges::lower_bound(*files, copy.start, {}, &Mapping::start);
    if (found.size() == earlier && before != files->begin()) consider(before[-1], copy.start - before[-1].end);
  }
  return found;
}

}  // namespace skewless::process
