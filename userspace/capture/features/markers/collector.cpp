#include "capture/features/markers/collector.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <skewless/stats.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <charconv>
#include <map>
#include <set>

#include "capture/features/markers/inbox.h"
#include "capture/features/markers/marker_file.h"
#include "capture/features/markers/shared_memory.h"
#include "core/base/clock.h"
#include "core/base/files.h"

namespace skewless::markers {
namespace {

constexpr std::string_view kMemoryPath = "/memfd:" SKEWLESS_MARKER_MEMORY_NAME;
constexpr std::string_view kThreadPath = "/memfd:" SKEWLESS_MARKER_THREAD_NAME;
constexpr std::uint64_t kWorkPerDrain = 32768;
constexpr std::uint64_t kWorkThatMakesBusy = 8192;
constexpr std::size_t kMaxSources = 8192;
constexpr std::size_t kMaxNotices = 8;

using FileKey = std::pair<dev_t, ino_t>;

FileKey key_of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return {status.st_dev, status.st_ino};
}

Fd open_mapping(Pid tid, Address start, Address end) {
  return open_regular(fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, start, end));
}

// The kernel gave the path without links, so one that is there now was planted.
Fd open_without_links(const std::string& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const Fd handle(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  return handle ? open_regular(path_of_fd(handle.get())) : Fd();
}

// Visits the sources in turn from where the last drain stopped, so that none can starve the others.
template <typename Source, typename Drain>
void drain_in_turn(std::map<FileKey, Source>& sources, FileKey& cursor, Tally& tally, const Drain& drain) {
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

struct Collector::State {
  Window window{.opened = now(), .resumed = window.opened};
  bool recording = true;
  bool busy = false;
  bool launched = false;
  std::optional<User> launched_as;
  std::optional<Inbox> inbox;
  ThreadIds thread_ids;
  std::map<FileKey, SharedMemory> memories;
  std::map<FileKey, MarkerFile> files;
  FileKey last_memory;
  FileKey last_file;
  std::set<std::string> causes;
  std::vector<std::string> notices;

  Inbox& open_inbox() {
    if (!inbox) inbox.emplace();
    if (recording) inbox->open();
    return *inbox;
  }

  void missing(Pid pid, const std::string& cause) {
    if (causes.size() < kMaxNotices && causes.insert(cause).second)
      notices.push_back(fmt::format("the markers of process {} are missing: {}", pid, cause));
  }

  bool has_room(Pid pid) {
    if (memories.size() + files.size() < kMaxSources) return true;
    missing(pid, fmt::format("more than {} programs and libraries have markers at once. Profile fewer.", kMaxSources));
    return false;
  }

  void adopt(Pid pid, int fd) {
    if (!SharedMemory::is_sealed(fd)) return;
    const FileKey key = key_of(fd);
    if (memories.contains(key) || !has_room(pid)) return;
    try {
      SharedMemory& memory = memories.try_emplace(key, pid, fd).first->second;
      const bool ours = open_inbox().is_ours(memory.profiler());
      if ((!ours && Inbox::is_open(memory.profiler())) || !memory.lock())
        fail("another skewless is collecting them. Run one at a time to have them here.");
      if (!ours) memory.discard(thread_ids);
      if (recording) memory.start(inbox->address());
    } catch (const Error& error) {
      memories.erase(key);
      missing(pid, error.what());
    }
  }

  void receive() {
    if (inbox) inbox->receive([this](Pid pid, int fd) { adopt(pid, fd); });
  }

  Fd open_marker_file(Pid pid, Pid tid, std::string_view path, Address start, Address end) {
    // Not through the mapping if that address now holds another file.
    std::string target(path.size() + 16, '\0');
    const auto link = fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, start, end);
    if (readlink(link.c_str(), target.data(), target.size()) > 0 && target.starts_with(path))
      if (Fd file = open_mapping(tid, start, end)) return file;
    const std::optional<User> user = user_of_process(pid);
    if (!user && !launched) return {};
    const ActAs as_user(user ? user : launched_as);
    const Fd root(open(fmt::format("/proc/{}/root", tid).c_str(), O_PATH | O_CLOEXEC));
    return root ? open_regular(std::string(path), root.get()) : open_without_links(std::string(path));
  }
};

Collector::Collector() : state_(std::make_unique<State>()) {}
Collector::~Collector() = default;

void Collector::prepare_launch(Environment& environment, const std::optional<User>& user) {
  state_->launched = true;
  state_->launched_as = user;
  std::string& setting = environment[SKEWLESS_MARKER_VARIABLE];
  if (setting == "off") return;
  const skewless_marker_address& address = state_->open_inbox().address();
  setting.assign(reinterpret_cast<const char*>(&address), sizeof address);
}

bool Collector::is_marker_mapping(std::string_view path) {
  return path.starts_with(kMemoryPath) || path.starts_with(kThreadPath) || MarkerFile::is_name_of_one(path);
}

void Collector::mapped(Pid pid, Pid tid, std::string_view path, Address start, Address end) {
  State& state = *state_;
  if (path.starts_with(kThreadPath)) {
    Pid own_tid = 0;
    std::from_chars(path.data() + kThreadPath.size(), path.data() + path.size(), own_tid, 16);
    state.thread_ids.announced(pid, own_tid, tid);
  } else if (path.starts_with(kMemoryPath)) {
    Fd file = open_mapping(pid, start, end);
    if (!file && tid != pid) file = open_mapping(tid, start, end);
    if (file)
      state.adopt(pid, file.get());
    else if (errno == EPERM && !state.launched)
      state.missing(pid, "we may not open its memory. Run with sudo, or grant CAP_CHECKPOINT_RESTORE.");
  } else if (state.has_room(pid)) {
    try {
      Fd file = state.open_marker_file(pid, tid, path, start, end);
      if (!file) fail("its marker file is gone or unreadable. Keep the file until the capture ends.");
      const FileKey key = key_of(file.get());
      MarkerFile& added = state.files.try_emplace(key, pid, tid, std::move(file)).first->second;
      if (!state.recording) added.stop();
    } catch (const Error& error) {
      state.missing(pid, error.what());
    }
  }
}

// Shared memory needs no telling: its lock shows when the program has let go.
void Collector::process_ended(Pid pid) {
  for (auto& [key, file] : state_->files)
    if (file.pid() == pid) file.process_ended();
}

void Collector::set_recording(bool recording) {
  State& state = *state_;
  if (recording == state.recording) return;
  state.receive();
  state.recording = recording;
  state.busy = !recording;
  if (!recording) {
    if (state.inbox) state.inbox->close();
    for (auto& [key, memory] : state.memories) memory.stop();
    for (auto& [key, file] : state.files) file.stop();
    return;
  }
  state.window.resumed = now();
  if (state.inbox) state.inbox->open();
  for (auto& [key, memory] : state.memories) {
    memory.discard(state.thread_ids);
    memory.start(state.inbox->address());
  }
  for (auto& [key, file] : state.files) file.resume();
}

std::uint64_t Collector::drain(const Deliver& deliver) {
  SKEWLESS_STATS("collect markers");
  State& state = *state_;
  state.receive();
  state.thread_ids.expire(now());
  Tally from_memory;
  drain_in_turn(state.memories, state.last_memory, from_memory, [&](SharedMemory& memory) {
    return memory.drain(deliver, state.window, state.thread_ids, kWorkPerDrain, from_memory);
  });
  Tally from_files;
  drain_in_turn(state.files, state.last_file, from_files,
                [&](MarkerFile& file) { return file.drain(deliver, state.window.resumed, from_files); });
  state.busy =
      from_memory.unfinished || from_files.unfinished || (state.recording && from_memory.work >= kWorkThatMakesBusy);
  return from_memory.lost + from_files.lost;
}

bool Collector::busy() const { return state_->busy; }

std::vector<std::string> Collector::take_notices() { return std::exchange(state_->notices, {}); }

}  // namespace skewless::markers
