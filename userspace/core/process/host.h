// The machine that the processes run on: its clock, its /proc and its files.
#pragma once

#include "core/base/clock.h"
#include "core/base/target_files.h"
#include "core/process/cgroups.h"
#include "core/process/copied_code.h"
#include "core/process/file_cache.h"

namespace skewless::process {

// As it stands it is this machine, now. A perf.data and a replay put their own answers in its place.
class Host {
 public:
  // A perf map is known by a pid alone, so one from another machine would be another program's.
  enum class Kind : std::uint8_t { live, recorded_here, recorded_elsewhere };

  virtual ~Host() = default;
  virtual Kind kind() const { return Kind::live; }
  virtual Nanos now() const { return skewless::now(); }

  // These are as in procfs.h, cgroups.h and copied_code.h.
  virtual std::optional<TaskStatus> task(Pid pid, Pid tid) const { return read_task(pid, tid); }
  virtual Nanos age(Pid pid) const { return kind() == Kind::live ? age_of_process(pid) : 0; }
  virtual std::vector<Pid> threads(Pid pid) const { return list_threads(pid); }
  virtual std::vector<Mapping> mappings(Pid tid, Nanos since) const { return read_executable_mappings(tid, since); }
  virtual std::string memory(Pid tid, Address start, std::size_t size) const {
    return kind() == Kind::live ? read_memory(tid, start, size) : "";
  }
  virtual std::optional<Origin> origin(Pid tid, const Origin& likely) const { return read_origin(tid, likely); }
  virtual CgroupPath cgroup(Pid tid) const { return kind() == Kind::live ? read_cgroup(tid) : CgroupPath{}; }
  virtual std::vector<Mapping> without_copied_code(const Process& process, const Mapping& fresh) const {
    return process::without_copied_code(process, fresh);
  }

  // Fills in `mapping.backing->file`, once.
  virtual void open(const Process& process, const Mapping& mapping) { files.open(process, mapping); }

  FileCache files;
  Cgroups cgroups;
};

}  // namespace skewless::process
