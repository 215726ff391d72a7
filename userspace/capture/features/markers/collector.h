// Collects markers from the programs being profiled: those of skewless/marker.h, and Firefox's marker files.
// It records from its creation. One thread uses it. Until a target has markers it holds one socket at most.
#pragma once

#include <map>
#include <set>

#include "capture/features/markers/inbox.h"
#include "capture/features/markers/marker_file.h"
#include "capture/features/markers/shared_memory.h"
#include "core/base/clock.h"
#include "core/base/command.h"

namespace skewless::markers {

using FileKey = std::pair<dev_t, ino_t>;

class Collector {
 public:
  // Call it before the command is forked.
  void prepare_launch(Environment& environment, const std::optional<User>& user);

  // A program announces its markers with an executable mapping that holds no code. Pass each to mapped(), as it
  // appears, on attaching and after a pause. Repeats do no harm. `tid` made the mapping, or is the thread whose
  // /proc/TID/maps shows it. `new_file` is its inode, if it has only just been mapped.
  static bool is_marker_mapping(std::string_view path);
  void mapped(Pid pid, Pid tid, std::string_view path, Address start, Address end, std::optional<ino_t> new_file);
  void process_ended(Pid pid);  // also at exec

  // False before a pause and at the end; then drain, and again while busy(), for what was marked until now.
  void set_recording(bool recording);

  // Delivers a bounded number of markers, and gives how many were lost since the last call. A marker may come after
  // its process has ended: its time tells which process of that pid it belongs to.
  std::uint64_t drain(const Deliver& deliver);
  bool busy() const { return busy_; }  // drain again soon

  // How many processes have had markers missed, or may have, since the last call.
  std::uint64_t take_missed() { return std::exchange(missed_, {}).size(); }
  // Sentences about markers that could not be reached. Each comes once.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }

 private:
  Inbox& open_inbox();
  void missing(Pid pid, const std::string& cause);
  bool has_room(Pid pid);
  void adopt(Pid pid, int fd, bool is_new);
  void find_memory(Pid pid, Pid tid, Address start, Address end, std::optional<ino_t> new_file);
  void receive();
  Fd open_marker_file(Pid pid, Pid tid, std::string_view path, Address start, Address end);

  Window window_{.opened = now(), .resumed = window_.opened};
  bool recording_ = true;
  bool busy_ = false;
  bool launched_ = false;
  std::optional<User> launched_as_;
  std::optional<Inbox> inbox_;
  ThreadIds thread_ids_;
  std::map<FileKey, SharedMemory> memories_;
  std::map<FileKey, MarkerFile> files_;
  FileKey last_memory_;
  FileKey last_file_;
  std::set<ino_t> handed_over_;  // until their mappings are seen
  std::set<Pid> missed_;
  std::set<std::string> causes_;
  std::vector<std::string> notices_;
};

}  // namespace skewless::markers
