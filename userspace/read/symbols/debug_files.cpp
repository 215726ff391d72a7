#include "read/symbols/debug_files.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/stat.h>

#include <sstream>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "core/elf/bytes.h"
#include "read/symbols/file_opener.h"

namespace skewless::symbols {
namespace {

constexpr std::uint64_t kLargestChecksummed = 16 * kGiB;
constexpr std::uint64_t kLargestMiniDebugInfo = 256 * kMiB;

std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }
std::string file_name_of(const std::string& path) { return std::string(base_name(path)); }

std::string build_id_path(const std::string& build_id) {
  return build_id.empty() ? "" : ".build-id/" + to_hex(build_id).insert(2, "/") + ".debug";
}

std::optional<FoundFile> map_found(Fd fd, const std::string& path) {
  auto elf = fd ? elf::ElfFile::map(fd.get()) : std::nullopt;
  if (!elf) return std::nullopt;
  return FoundFile{std::move(fd), std::move(*elf), path};
}

std::string_view section_bytes(const elf::ElfFile& file, std::string_view name) {
  const auto section = file.section(name);
  return section ? file.contents(*section) : std::string_view();
}

bool has_checksum(const FoundFile& file, std::uint32_t expected) {
  const std::uint64_t size = file_size(file.fd.get());
  if (size > kLargestChecksummed || (!has_dwarf(file.elf) && !file.elf.section(".symtab"))) return false;
  std::uint32_t sum = 0;
  for (std::uint64_t at = 0; at < size; at += kMiB) {
    const std::string block = read_at(file.fd.get(), at, kMiB);
    sum = libdeflate_crc32(sum, block.data(), block.size());
  }
  return sum == expected;
}

// A debug file has the program's build id too, but none of its code.
bool has_code(const elf::ElfFile& file) {
  const auto text = file.section(".text");
  return !text || text->header.sh_type != SHT_NOBITS;
}

}  // namespace

bool has_dwarf(const elf::ElfFile& file) {
  const auto info = file.section(".debug_info");
  return info ? info->header.sh_type != SHT_NOBITS : file.section(".zdebug_info").has_value();
}

std::optional<FoundFile> FileSearch::at(Place place, const std::string& name, const Test& wanted) const {
  auto file = map_found(open_(place, name), place == Place::server ? "" : name);
  return file && wanted(*file) ? std::move(file) : std::nullopt;
}

std::optional<FoundFile> FileSearch::in_symbol_directories(const std::vector<std::string>& names,
                                                           const Test& wanted) const {
  if (options_.symbol_directories.empty()) return std::nullopt;
  for (const std::string& directory : options_.symbol_directories)
    for (const std::string& name : names)
      if (auto file = at(Place::symbol_directory, fmt::format("{}/{}", directory, name), wanted)) return file;
  // Under any other name.
  const Fd list = open_(Place::symbol_list, "");
  std::istringstream paths(read_at(list.get(), 0, file_size(list.get())));
  for (std::string path; std::getline(paths, path, '\0');)
    if (auto file = at(Place::symbol_directory, path, wanted)) return file;
  return std::nullopt;
}

std::optional<FoundFile> FileSearch::installed(const std::string& build_id, const Test& wanted) const {
  if (build_id.empty()) return std::nullopt;
  const std::string path = "/usr/lib/debug/" + build_id_path(build_id);
  if (auto file = at(Place::target, path, wanted)) return file;
  return job_.held.root >= 0 ? at(Place::host, path, wanted) : std::nullopt;
}

std::optional<FoundFile> FileSearch::program() const {
  const recording::Module& module = job_.module;
  if (module.kind == recording::ModuleKind::vdso) {
    auto elf = elf::ElfFile::from_memory(module.image);
    if (!elf) return std::nullopt;
    return FoundFile{Fd(), std::move(*elf), module.path};
  }
  const auto is_the_one = [&](const FoundFile& file) {
    if (!module.build_id.empty()) return file.elf.build_id() == module.build_id && has_code(file.elf);
    struct stat status {};
    return fstat(file.fd.get(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) == module.size &&
           to_nanos(status.st_mtim) == module.modified_unix;
  };
  // Even a held file may have been overwritten in place since it ran.
  if (auto file = at(Place::held, module.path, is_the_one)) return file;
  if (auto file = at(Place::target, module.path, is_the_one)) return file;
  return in_symbol_directories({file_name_of(module.path), module.path}, is_the_one);
}

std::optional<FoundFile> FileSearch::namesake() const {
  const std::string& path = job_.module.path;
  return in_symbol_directories({file_name_of(path), path}, [](const FoundFile& file) { return has_code(file.elf); });
}

std::optional<FoundFile> FileSearch::debug_file(const elf::ElfFile* program) const {
  const std::string& path = job_.module.path;
  const std::string& build_id = job_.module.build_id;
  const std::string_view link = program != nullptr ? section_bytes(*program, ".gnu_debuglink") : std::string_view();
  const std::string linked(elf::string_at(link, 0));
  const auto checksum = elf::load<std::uint32_t>(link, linked.size() / 4 * 4 + 4);
  if (build_id.empty() && linked.empty()) return std::nullopt;

  const auto has_linked_name = [&](const FoundFile& file) {
    return !linked.empty() && base_name(file.path) == base_name(linked);
  };
  const auto same_build = [&](const FoundFile& file) {
    const std::string its_id = file.elf.build_id();
    if (!build_id.empty() && !its_id.empty()) return its_id == build_id;
    return has_linked_name(file) && has_checksum(file, checksum);
  };
  const auto search = [&](const Test& wanted) -> std::optional<FoundFile> {
    const std::string name = file_name_of(path);
    if (auto file = in_symbol_directories(
            {build_id_path(build_id), linked, name + ".debug", name, path + ".debug", path}, wanted))
      return file;
    if (auto file = installed(build_id, wanted)) return file;
    const std::string directory = directory_of(path);
    const std::string beside = linked.empty() ? name + ".debug" : linked;
    for (const std::string& place : {directory, directory + ".debug/", "/usr/lib/debug" + directory})
      if (auto file = at(Place::target, place + beside, wanted)) return file;
    return at(Place::server, build_id, wanted);
  };

  // A file with symbols alone will do, if there is none with DWARF.
  std::optional<FoundFile> symbols_only;
  std::string other_build;
  auto found = search([&](const FoundFile& file) {
    if (!same_build(file)) {
      if (has_linked_name(file) && file.path != path) other_build = file.path;
      return false;
    }
    if (has_dwarf(file.elf)) return true;
    if (!symbols_only && file.elf.section(".symtab")) symbols_only = map_found(Fd(dup(file.fd.get())), file.path);
    return false;
  });
  if (!found && !symbols_only && !other_build.empty())
    options_.warn(fmt::format("{} is not used: it is from another build than {}.", other_build, path));
  return found ? std::move(found) : std::move(symbols_only);
}

std::optional<FoundFile> FileSearch::shared_file(const FoundFile& debug) const {
  const std::string_view link = section_bytes(debug.elf, ".gnu_debugaltlink");
  const std::string path(elf::string_at(link, 0));
  const std::string build_id(elf::bytes_from(link, path.size() + 1));
  if (build_id.empty()) return std::nullopt;
  // It is an object file, whose build id is in no segment.
  const auto wanted = [&](const FoundFile& file) {
    return section_bytes(file.elf, ".note.gnu.build-id").ends_with(build_id);
  };
  if (auto file = in_symbol_directories({build_id_path(build_id), file_name_of(path)}, wanted)) return file;
  if (auto file = installed(build_id, wanted)) return file;
  const std::string full_path = path.starts_with('/') ? path : directory_of(debug.path) + path;
  for (const Place place : {Place::target, Place::host})
    if (auto file = at(place, full_path, wanted)) return file;
  return at(Place::server, build_id, wanted);
}

void FileSearch::split_file(const std::string& name, const std::string& build_directory,
                            const std::function<bool(FoundFile)>& accept) const {
  for (const std::string& path :
       {name.starts_with('/') ? name : fmt::format("{}/{}", build_directory, name),
        directory_of(job_.module.path) + name, directory_of(job_.module.path) + file_name_of(name)})
    if (auto file = map_found(open_(Place::target, path), path); file && accept(std::move(*file))) return;
  for (const std::string& directory : options_.symbol_directories) {
    const std::string path = fmt::format("{}/{}", directory, file_name_of(name));
    if (auto file = map_found(open_(Place::symbol_directory, path), path); file && accept(std::move(*file))) return;
  }
}

std::optional<FoundFile> find_program(const SymbolizeJob& job, const SymbolizeOptions& options, ProgramSearch search) {
  FileOpener opener(options);
  const auto open = [&](Place place, const std::string& name) { return opener.open(job, place, name); };
  return (FileSearch(job, options, open).*search)();
}

std::optional<elf::ElfFile> mini_debug_info(const elf::ElfFile& program) {
  const std::string_view packed = section_bytes(program, ".gnu_debugdata");
  lzma_stream stream = LZMA_STREAM_INIT;
  if (packed.empty() || lzma_stream_decoder(&stream, kLargestMiniDebugInfo, 0) != LZMA_OK) return std::nullopt;
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string image;
  lzma_ret result = LZMA_OK;
  while (result == LZMA_OK && image.size() < kLargestMiniDebugInfo) {
    image.resize(std::max<std::size_t>(2 * image.size(), 64 * kKiB));
    stream.next_out = reinterpret_cast<std::uint8_t*>(image.data()) + stream.total_out;
    stream.avail_out = image.size() - stream.total_out;
    result = lzma_code(&stream, LZMA_FINISH);
  }
  image.resize(stream.total_out);
  lzma_end(&stream);
  return result == LZMA_STREAM_END ? elf::ElfFile::from_memory(std::move(image)) : std::nullopt;
}

}  // namespace skewless::symbols
