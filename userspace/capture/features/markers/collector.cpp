#include "capture/features/markers/collector.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <skewless/stats.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <charconv>

#include "core/base/files.h"

namespace skewless::markers {
namespace {

constexpr std::string_view kMemoryPath = "/memfd:" SKEWLESS_MARKER_MEMORY_NAME;
constexpr std::string_view kThreadPath = "/memfd:" SKEWLESS_MARKER_THREAD_NAME;
constexpr std::uint64_t kWorkPerDrain = 32768;
constexpr std::uint64_t kWorkThatMakesBusy = 8192;
constexpr std::size_t kMaxSources = 8192;
constexpr std::size_t kMaxNotices = 8;

FileKey key_of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return {status.st_dev, status.st_ino};
}

std::string mapping_link(Pid tid, Address start, Address end) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, start, end);
}

// The kernel gave the path without links, so one that is there now was planted.
Fd open_without_links(const std::string& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const Fd handle(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  return handle ? open_regular(path_of_fd(handle.get())) : Fd();
}

// Visits the sources in turn from where the last drain stopped, so that none can starve the others.
template <typename Source, typename Drain>
void drain_round_robin(std::map<FileKey, Source>& sources, FileKey& cursor, Tally& tally, const Drain& drain) {
  for (std::size_t left = sources.size(); left > 0; --left) {
    if (tally.work >= kWorkPerDrain) {
      tally.unfinished = true;
      return;
    }
    auto next = sources.upper_bound(cursor);
    if (next == sources.end()) next = sources.begin();
    cursor = next->first;
    if (!drain(next->second)) sources.erase(next);
  }
}

}  // namespace

Inbox& Collector::open_inbox() {
  if (!inbox_) inbox_.emplace();
  if (recording_) inbox_->open();
  return *inbox_;
}

void Collector::missing(Pid pid, const std::string& cause) {
  missed_.insert(pid);
  if (causes_.size() < kMaxNotices && causes_.insert(cause).second)
    notices_.push_back(fmt::format("the markers of process {} are missing: {}", pid, cause));
}

bool Collector::has_room(Pid pid) {
  if (memories_.size() + files_.size() < kMaxSources) return true;
  missing(pid, fmt::format("more than {} programs and libraries have markers at once. Profile fewer.", kMaxSources));
  return false;
}

void Collector::adopt(Pid pid, int fd, bool is_new) {
  if (!SharedMemory::is_sealed(fd)) return;
  const FileKey key = key_of(fd);
  if (memories_.contains(key) || !has_room(pid)) return;
  try {
    SharedMemory& memory = memories_.try_emplace(key, pid, fd).first->second;
    const bool ours = open_inbox().is_ours(memory.profiler());
    if ((!ours && Inbox::is_open(memory.profiler())) || !memory.lock())
      fail("another skewless is collecting them. Run one at a time to have them here.");
    if (!ours) memory.discard(thread_ids_);
    // It did not know of us, so it has not recorded until now.
    if (!ours && is_new) missed_.insert(pid);
    if (recording_) memory.start(inbox_->address());
  } catch (const Error& error) {
    memories_.erase(key);
    missing(pid, error.what());
  }
}

void Collector::receive() {
  if (!inbox_) return;
  inbox_->receive([this](Pid pid, int fd) {
    handed_over_.insert(key_of(fd).second);
    if (handed_over_.size() > kMaxSources) handed_over_.erase(handed_over_.begin());
    adopt(pid, fd, false);
  });
}

void Collector::find_memory(Pid pid, Pid tid, Address start, Address end, std::optional<ino_t> new_file) {
  // A program hands its memory over before it makes the mapping.
  receive();
  if (new_file && handed_over_.erase(*new_file) != 0) return;
  Fd file = open_regular(mapping_link(pid, start, end));
  if (!file && tid != pid) file = open_regular(mapping_link(tid, start, end));
  if (file && (!new_file || key_of(file.get()).second == new_file))
    adopt(pid, file.get(), new_file.has_value());
  else if (!file && errno == EPERM && (new_file || !launched_))
    missing(pid, "we may not open its memory. Run with sudo, or grant CAP_CHECKPOINT_RESTORE.");
  else if (new_file)
    missing(pid, "it could not hand them over, and ended before it was found. Let it run for 0.1 s.");
}

Fd Collector::open_marker_file(Pid pid, Pid tid, std::string_view path, Address start, Address end) {
  // Not through the mapping if that address now holds another file.
  std::string target(path.size() + 16, '\0');
  const std::string link = mapping_link(tid, start, end);
  if (readlink(link.c_str(), target.data(), target.size()) > 0 && target.starts_with(path))
    if (Fd file = open_regular(link)) return file;
  const std::optional<User> user = user_of_process(pid);
  if (!user && !launched_) return {};
  const ActAs as_user(user ? user : launched_as_);
  const Fd root(open(fmt::format("/proc/{}/root", tid).c_str(), O_PATH | O_CLOEXEC));
  return root ? open_regular(std::string(path), root.get()) : open_without_links(std::string(path));
}

void Collector::prepare_launch(Environment& environment, const std::optional<User>& user) {
  launched_ = true;
  launched_as_ = user;
  std::string& setting = environment[SKEWLESS_MARKER_VARIABLE];
  if (setting == "off") return;
  const skewless_marker_address& address = open_inbox().address();
  setting.assign(reinterpret_cast<const char*>(&address), sizeof address);
}

bool Collector::is_marker_mapping(std::string_view path) {
  return path.starts_with(kMemoryPath) || path.starts_with(kThreadPath) || MarkerFile::is_name_of_one(path);
}

void Collector::mapped(Pid pid, Pid tid, std::string_view path, Address start, Address end,
                       std::optional<ino_t> new_file) {
  if (path.starts_with(kThreadPath)) {
    Pid own_tid = 0;
    std::from_chars(path.data() + kThreadPath.size(), path.data() + path.size(), own_tid, 16);
    thread_ids_.announced(pid, own_tid, tid);
  } else if (path.starts_with(kMemoryPath)) {
    find_memory(pid, tid, start, end, new_file);
  } else if (has_room(pid)) {
    try {
      Fd file = open_marker_file(pid, tid, path, start, end);
      if (!file) fail("its marker file is gone or unreadable. Keep the file until the capture ends.");
      const FileKey key = key_of(file.get());
      MarkerFile& added = files_.try_emplace(key, pid, tid, std::move(file)).first->second;
      if (!recording_) added.stop();
    } catch (const Error& error) {
      missing(pid, error.what());
    }
  }
}

// Shared memory needs no telling: its lock shows when the program has let go.
void Collector::process_ended(Pid pid) {
  for (auto& [key, file] : files_)
    if (file.pid() == pid) file.process_ended();
}

void Collector::set_recording(bool recording) {
  if (recording == recording_) return;
  receive();
  recording_ = recording;
  busy_ = !recording;
  if (!recording) {
    if (inbox_) inbox_->close();
    for (auto& [key, memory] : memories_) memory.stop();
    for (auto& [key, file] : files_) file.stop();
    return;
  }
  window_.resumed = now();
  if (inbox_) inbox_->open();
  for (auto& [key, memory] : memories_) {
    memory.discard(thread_ids_);
    memory.start(inbox_->address());
  }
  for (auto& [key, file] : files_) file.resume();
}

std::uint64_t Collector::drain(const Deliver& deliver) {
  SKEWLESS_STATS("collect markers");
  receive();
  thread_ids_.expire(now());
  Tally from_memory;
  drain_round_robin(memories_, last_memory_, from_memory, [&](SharedMemory& memory) {
    return memory.drain(deliver, window_, thread_ids_, kWorkPerDrain, from_memory);
  });
  Tally from_files;
  drain_round_robin(files_, last_file_, from_files,
                    [&](MarkerFile& file) { return file.drain(deliver, window_.resumed, from_files); });
  busy_ = from_memory.unfinished || from_files.unfinished || (recording_ && from_memory.work >= kWorkThatMakesBusy);
  return from_memory.lost + from_files.lost;
}

}  // namespace skewless::markers
