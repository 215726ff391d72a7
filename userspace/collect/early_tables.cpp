#include "collect/early_tables.h"

#include "runtimes/interpreters.h"

namespace skewless::collect {

std::vector<std::shared_ptr<process::MappedFile>> build_early_tables(const std::vector<Pid>& pids,
                                                                     process::FileCache& files,
                                                                     tables::TableStore& tables) {
  std::vector<std::shared_ptr<process::MappedFile>> machines;
  for (const Pid pid : pids) {
    for (const process::Mapping& mapping : process::read_executable_mappings(pid, 0)) {
      if (!runtimes::Interpreters::is_likely_virtual_machine(mapping.backing->path)) continue;
      const std::optional<process::Origin> origin = process::read_origin(pid, {});
      if (origin) files.open({.pid = pid, .origin = *origin}, mapping);
      if (mapping.backing->file) tables.request(machines.emplace_back(mapping.backing->file));
    }
  }
  tables.wait_for_builders(2 * kSecond);
  return machines;
}

}  // namespace skewless::collect
