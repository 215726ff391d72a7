#include "core/process/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <iterator>

#include "abi/process_lives.h"
#include "core/base/files.h"

namespace skewless::process {
namespace {

// The last number on a line of /proc/PID/status.
Pid status_number(Pid tid, std::string_view label) {
  const std::string status = read_file(fmt::format("/proc/{}/status", tid)).value_or("");
  const std::size_t line = status.find(label);
  if (line == std::string::npos) return 0;
  return static_cast<Pid>(std::strtol(&status[status.rfind('\t', status.find('\n', line + 1))], nullptr, 10));
}

bool same_directory(int one, int other) {
  const auto identify = [](int fd) {
    struct statx status {};
    statx(fd, fd < 0 ? "/" : "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
    return std::pair(status.stx_mnt_id, status.stx_ino);
  };
  return identify(one) == identify(other);
}

std::vector<Mapping> read_mappings(Pid tid, Nanos since, bool only_executable) {
  std::vector<Mapping> mappings;
  std::ifstream maps(fmt::format("/proc/{}/maps", tid));
  for (std::string line; std::getline(maps, line);) {
    if (only_executable && line[line.find(' ') + 3] != 'x') continue;
    Mapping mapping{.since = since, .backing = std::make_shared<Backing>()};
    unsigned major = 0;
    unsigned minor = 0;
    int path = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping.start,
                    &mapping.end, &mapping.offset, &major, &minor, &mapping.backing->inode, &path) != 6)
      continue;
    mapping.backing->device = makedev(major, minor);
    mapping.backing->path = line.substr(static_cast<std::size_t>(path));
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

// A capture of the whole system has our own command line, and those of the sudo and the shell that started us.
void hide_push_secrets(std::vector<std::string>& command) {
  for (auto word = command.begin(); word != command.end(); ++word) {
    const std::size_t option = word->find("--push");
    if (option == std::string::npos) continue;
    const std::size_t end = std::min(word->find_first_of("= \t\n\\", option), word->size());
    const bool is_apart = end == word->size() && word + 1 != command.end();
    std::string& holder = is_apart ? word[1] : *word;
    const std::size_t value = is_apart ? 0 : std::min(end + 1, word->size());
    // An address has a password before its '@'.
    if (word->find("--push-header") != std::string::npos ||
        holder.find('@', holder.find("://", value)) != std::string::npos)
      holder.replace(value, std::string::npos, "[hidden]");
  }
}

}  // namespace

std::vector<Pid> list_ids(const std::string& directory) {
  std::vector<Pid> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const long id = std::strtol(entry->d_name, nullptr, 10); id > 0) ids.push_back(static_cast<Pid>(id));
  }
  return ids;
}

std::vector<Pid> list_threads(Pid pid) { return list_ids(fmt::format("/proc/{}/task", pid)); }

std::vector<Pid> list_children(Pid pid, Pid tid) {
  std::ifstream list(fmt::format("/proc/{}/task/{}/children", pid, tid));
  return {std::istream_iterator<Pid>(list), std::istream_iterator<Pid>()};
}

std::optional<TaskStatus> read_task(Pid pid, Pid tid) {
  // "TID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::string stat = read_file(fmt::format("/proc/{}/task/{}/stat", pid, tid)).value_or("");
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (close == std::string::npos || close + 4 >= stat.size()) return std::nullopt;
  return TaskStatus{.name = stat.substr(open + 1, close - open - 1),
                    .parent = static_cast<Pid>(std::strtol(&stat[close + 4], nullptr, 10)),
                    .exited = stat[close + 2] == 'Z' || stat[close + 2] == 'X'};
}

Pid process_of_thread(Pid tid) { return status_number(tid, "\nTgid:"); }

SchedulerTimes read_scheduler_times(Pid pid, Pid tid) {
  SchedulerTimes times;
  std::sscanf(read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)).value_or("").c_str(),
              "%" SCNd64 " %" SCNd64, &times.running, &times.runnable);
  return times;
}

double runnable_per_cpu() {
  int runnable = 0;
  std::sscanf(read_file("/proc/loadavg").value_or("").c_str(), "%*s %*s %*s %d", &runnable);
  cpu_set_t allowed{};
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? 1.0 * runnable / CPU_COUNT(&allowed) : 0;
}

std::vector<Mapping> read_executable_mappings(Pid tid, Nanos since) { return read_mappings(tid, since, true); }

std::vector<Mapping> read_file_mappings(Pid tid) {
  std::vector<Mapping> mappings = read_mappings(tid, 0, false);
  std::erase_if(mappings, [](const Mapping& mapping) { return mapping.backing->inode == 0; });
  return mappings;
}

std::vector<std::string> split_command(std::string_view arguments) {
  std::vector<std::string> command;
  for (std::size_t end = 0; (end = arguments.find('\0')) != std::string_view::npos; arguments.remove_prefix(end + 1))
    command.emplace_back(arguments.substr(0, end));
  if (!arguments.empty()) command.push_back(std::string(arguments) + "...");
  hide_push_secrets(command);
  return command;
}

std::vector<std::string> read_command(Pid tid) {
  const Fd file(open(fmt::format("/proc/{}/cmdline", tid).c_str(), O_RDONLY | O_CLOEXEC));
  std::string arguments = read_at(file.get(), 0, SKL_MAX_COMMAND_BYTES);
  if (arguments.size() == SKL_MAX_COMMAND_BYTES) return split_command(arguments);
  // A server that gives itself a title leaves no NUL after it, or many.
  arguments.erase(arguments.find_last_not_of('\0') + 1);
  return split_command(arguments.empty() ? arguments : arguments + '\0');
}

std::optional<Resident> read_resident(Pid tid) {
  const Fd statm(open(fmt::format("/proc/{}/statm", tid).c_str(), O_RDONLY | O_CLOEXEC));
  char text[128] = {};
  std::uint64_t pages = 0;
  std::uint64_t shared = 0;
  if (!statm || read(statm.get(), text, sizeof text - 1) <= 0 ||
      std::sscanf(text, "%*u %" SCNu64 " %" SCNu64, &pages, &shared) != 2 || pages == 0)
    return std::nullopt;
  const auto page = static_cast<std::uint64_t>(getpagesize());
  return Resident{pages * page, (pages - shared) * page};
}

std::string read_memory(Pid tid, Address start, std::size_t size) {
  const Fd memory(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDONLY | O_CLOEXEC));
  return read_at(memory.get(), start, size);
}

std::optional<Origin> read_origin(Pid tid, const Origin& likely) {
  Origin origin{.user = user_of_process(tid)};
  Fd root(open(fmt::format("/proc/{}/root", tid).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!origin.user || (!root && errno != EACCES)) return std::nullopt;
  if (!root || same_directory(root.get(), likely.root_fd()))
    origin.root = likely.root;
  else if (!same_directory(root.get(), -1))
    origin.root = std::make_shared<Fd>(std::move(root));
  origin.pid_in_namespace = status_number(tid, "\nNStgid:");
  return origin;
}

}  // namespace skewless::process
