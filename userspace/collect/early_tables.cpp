#include "collect/early_tables.h"

#include <algorithm>

#include "runtimes/interpreters.h"

namespace skewless::collect {
namespace {

// Those that a machine's threads start in, such as libc and libuv, are smaller.
constexpr std::uint64_t kLargestOtherFile = 4 * kMiB;

bool is_machine(const process::Mapping& mapping) {
  return runtimes::Interpreters::is_likely_virtual_machine(mapping.backing->path);
}

}  // namespace

std::vector<std::shared_ptr<process::MappedFile>> build_early_tables(const std::vector<Pid>& pids,
                                                                     process::FileCache& files,
                                                                     tables::TableStore& tables) {
  std::vector<std::shared_ptr<process::MappedFile>> opened;
  for (const Pid pid : pids) {
    const std::vector<process::Mapping> mappings = process::read_executable_mappings(pid, 0);
    const auto origin = std::ranges::any_of(mappings, is_machine) ? process::read_origin(pid, {}) : std::nullopt;
    if (!origin) continue;
    for (const process::Mapping& mapping : mappings) {
      files.open({.pid = pid, .origin = *origin}, mapping);
      const auto& file = mapping.backing->file;
      if (file && (is_machine(mapping) || file->size <= kLargestOtherFile)) tables.request(opened.emplace_back(file));
    }
  }
  tables.wait_for_builders(2 * kSecond);
  tables.load_built();
  return opened;
}

}  // namespace skewless::collect
