#include "core/jit/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/target_files.h"

namespace skewless::jit {
namespace {

constexpr std::size_t kJitWindow = 128 * kKiB;
constexpr std::size_t kLargestLineTable = 256 * kKiB;
constexpr std::size_t kMarkBytes = 64;

// On our clock. The kernel stamps files by its tick, so the write was at this time or up to a tick later.
Nanos modified_at(const struct stat& status) { return to_nanos(status.st_mtim) - (read_clock(CLOCK_REALTIME) - now()); }
constexpr Nanos kLongestTick = 10 * kMillisecond;

// On our clock; 0 if the process is gone.
Nanos process_start(Pid pid) {
  const Nanos age = age_of_process(pid);
  return age != 0 ? now() - age : 0;
}

std::string read_window(int file, FileOffset offset, std::uint64_t size) {
  return offset < size ? read_at(file, offset, std::min<std::uint64_t>(kJitWindow, size - offset)) : std::string();
}

}  // namespace

bool belongs_to_target(int file, const std::optional<User>& user) {
  struct stat status {};
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_uid == 0 || status.st_uid == (user ? user->uid : geteuid()));
}

PerfMapFile::PerfMapFile(const JitProcess& process, ReadMark predecessor)
    : path_(fmt::format("/tmp/perf-{}.map", process.pid_in_namespace)),
      root_(fcntl(process.root, F_DUPFD_CLOEXEC, 0)),
      has_root_(process.root >= 0),
      user_(process.user),
      start_(process.start != 0 ? process.start : process_start(process.pid)),
      mark_(std::move(predecessor)),
      entry_time_(process.start) {}

ReadMark PerfMapFile::mark_at(FileOffset offset) const {
  const std::size_t length = std::min<FileOffset>(offset, kMarkBytes);
  return {offset, read_at(file_.get(), offset - length, length)};
}

bool PerfMapFile::open_file() {
  if (has_root_ && !root_) return false;
  Fd file = open_as_target(path_, root_.get(), user_);
  struct stat status {};
  if (!file || !belongs_to_target(file.get(), user_) || fstat(file.get(), &status) != 0) return false;
  file_ = std::move(file);
  // Some runtimes append to a stale file, so what it holds is passed over and the file is still followed.
  if (modified_at(status) + kLongestTick < start_) mark_ = mark_at(static_cast<FileOffset>(status.st_size));
  return true;
}

std::optional<PerfMapFile::Window> PerfMapFile::next_window() {
  struct stat status {};
  if ((!file_ && (end_ || !open_file())) || fstat(file_.get(), &status) != 0) return std::nullopt;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const Nanos modified = to_nanos(status.st_mtim);
  if (size == seen_size_ && modified == seen_modified_) {
    if (status.st_nlink == 0) file_ = Fd();  // another may take its place
    return std::nullopt;
  }
  Window window{.start = mark_at(mark_.offset).before == mark_.before ? mark_ : ReadMark{}};
  window.bytes = read_window(file_.get(), window.start.offset, size);
  window.is_last = window.start.offset + window.bytes.size() >= size;
  window.read_time = now();
  fstat(file_.get(), &status);
  window.written_by = std::min(window.read_time, modified_at(status) + kLongestTick);
  if (window.is_last) {
    seen_size_ = size;
    seen_modified_ = modified;
  }
  return window;
}

std::size_t PerfMapFile::read(Nanos now, const JitVisitor& visit) {
  if (!window_) window_ = next_window();
  if (!window_) {
    entry_time_ = std::max(entry_time_, now);
    return 0;
  }
  // The latest lines may be those of the next image, after an exec of which we have yet to hear.
  if (end_ ? window_->written_by > *end_ : window_->written_by > now && window_->is_last) return 0;
  const Window window = *std::exchange(window_, std::nullopt);
  if (window.start.offset != mark_.offset) parser_ = {};
  const std::size_t used = parser_.parse(window.bytes, [&](JitEntry entry) {
    entry.time = ++entry_time_;  // of two lines for one address, the later wins
    entry.latest_time = latest_time_ = std::max({entry_time_, latest_time_ + 1, window.written_by});
    visit(entry);
  });
  mark_ = window.mark_after(used);
  if (window.is_last) entry_time_ = std::max(entry_time_, std::min(now, window.read_time));
  return window.bytes.size();
}

ReadMark PerfMapFile::Window::mark_after(std::size_t used) const {
  const std::string before = start.before + bytes.substr(0, used);
  return {start.offset + used, before.substr(before.size() - std::min(before.size(), kMarkBytes))};
}

ReadMark PerfMapFile::end(Nanos when, bool by_exec) {
  struct stat status {};
  if (!file_ || (!by_exec && fstat(file_.get(), &status) == 0 && status.st_nlink == 0)) open_file();
  // Another process takes more than a tick to get the pid, but another image is there at once.
  end_ = by_exec ? when : when + kLongestTick;
  if (!window_) window_ = next_window();
  const bool is_own = window_ && window_->written_by <= *end_;
  const ReadMark own = is_own ? window_->mark_after(window_->bytes.size()) : mark_;
  // Lines that were added within a tick of the exec could be either's, so they are neither's.
  const bool is_passed_over =
      fstat(file_.get(), &status) == 0 && modified_at(status) <= when && mark_at(own.offset).before == own.before;
  return is_passed_over ? mark_at(static_cast<FileOffset>(status.st_size)) : own;
}

JitdumpFile::JitdumpFile(Fd file) : file_(std::move(file)) {
  // Nothing in the file tells who wrote it, but LLVM gives each a folder of its own.
  std::error_code gone;
  const std::filesystem::path path = std::filesystem::read_symlink(path_of_fd(fd()), gone);
  from_llvm_ = path.parent_path().filename().string().starts_with("llvm-IR-jit-");
}

std::size_t JitdumpFile::read(Nanos now, Nanos clock_offset, const JitVisitor& visit) {
  const FileOffset before = parser_.position();
  const std::string window = parser_.damaged() ? "" : read_window(fd(), before, file_size(fd()));
  const Nanos latest = skewless::now() + clock_offset;
  parser_.parse(window, [&](JitEntry entry) {
    const bool is_possible = entry.time && *entry.time > clock_offset && *entry.time <= latest;
    entry.time = is_possible ? *entry.time - clock_offset : ++entry_time_;
    visit(entry);
  });
  if (parser_.position() != before) return window.size();
  entry_time_ = std::max(entry_time_, now);
  return 0;
}

void JitdumpFile::add_lines(FileOffset line_table, bool from_v8, recording::JitCode& code) const {
  const std::size_t size = jitdump_record_size(read_at(fd(), line_table, 8));
  if (size <= kLargestLineTable) read_jitdump_lines(read_at(fd(), line_table, size), from_v8 || from_llvm_, code);
}

}  // namespace skewless::jit
