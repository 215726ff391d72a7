// Reading about processes in /proc. Anything may be gone by the time it is read.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/fd.h"
#include "core/base/user.h"
#include "core/process/address_space.h"

namespace skewless::process {

// The kernel puts this after the path of a file or cgroup that has been removed.
inline constexpr std::string_view kDeletedMark = " (deleted)";

// The numbered entries of a directory such as /proc.
std::vector<Pid> list_ids(const std::string& directory);
std::vector<Pid> list_threads(Pid pid);
// The processes that a thread has forked.
std::vector<Pid> list_children(Pid pid, Pid tid);

struct TaskStatus {
  std::string name;
  Pid parent = 0;
  bool exited = false;  // as the first thread has, if it left before the others
};
std::optional<TaskStatus> read_task(Pid pid, Pid tid);

// From arguments that each end in a NUL. If the last does not, they were cut, and it is made to end in "...". The
// secrets among our own options are left out.
std::vector<std::string> split_command(std::string_view arguments);

// The process that a thread belongs to, or 0.
Pid process_of_thread(Pid tid);

// Since a thread began. All 0 if it is gone.
struct SchedulerTimes {
  Nanos running = 0;
  Nanos runnable = 0;  // and without a CPU
};
SchedulerTimes read_scheduler_times(Pid pid, Pid tid);

// The machine's runnable threads, the calling one too, for each CPU that it may use.
double runnable_per_cpu();

// These take any running thread of the process: the first one shows nothing once it has exited.
std::vector<Mapping> read_executable_mappings(Pid tid, Nanos since);
std::vector<Mapping> read_file_mappings(Pid tid);  // executable or not
std::vector<std::string> read_command(Pid tid);
struct Resident {
  std::uint64_t bytes;
  std::uint64_t private_bytes;  // without files and shared memory
};
std::optional<Resident> read_resident(Pid tid);
// Reads memory without stopping or tracing the process.
std::string read_memory(Pid tid, Address start, std::size_t size);

// From where, and as whom, a process sees files.
struct Origin {
  std::optional<User> user;
  std::shared_ptr<Fd> root;  // null if it is ours
  Pid pid_in_namespace = 0;

  int root_fd() const { return root ? root->get() : -1; }
};
// Where the root directory is the one in `likely`, the two share a descriptor.
std::optional<Origin> read_origin(Pid tid, const Origin& likely);

}  // namespace skewless::process
