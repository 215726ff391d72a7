#include "capture/features/markers/marker_file.h"

#include <algorithm>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"

namespace skewless::markers {
namespace {

constexpr std::size_t kFileBytesPerDrain = 256 * kKiB;
constexpr std::size_t kMaxLineBytes = 4 * kKiB;

}  // namespace

MarkerFile::MarkerFile(Pid pid, Pid tid, Fd file)
    : pid_(pid), tid_(tid), clock_offset_(clock_offset_of(pid)), file_(std::move(file)) {}

// Also marker-PID-TID.txt.
bool MarkerFile::is_name_of_one(std::string_view path) {
  std::string_view name = base_name(path);
  if (!take_prefix(name, {"marker-"})) return false;
  const std::size_t digits = name.find_first_not_of("0123456789-");
  if (digits == 0 || digits == std::string_view::npos) return false;
  return name.substr(digits) == ".txt" || name.substr(digits) == ".txt (deleted)";
}

void MarkerFile::stop() { end_ = std::min(end_, file_size(file_.get())); }

void MarkerFile::resume() {
  if (!ended_) end_ = kMaxBytes;
}

void MarkerFile::process_ended() {
  stop();
  ended_ = true;
}

bool MarkerFile::drain(const Deliver& deliver, Nanos since, Tally& tally) {
  const FileOffset size = std::min(end_, file_size(file_.get()));
  if (size < offset_ && end_ == kMaxBytes) offset_ = 0;  // it was begun again
  const std::string block = read_at(file_.get(), offset_, std::min(size - std::min(size, offset_), kFileBytesPerDrain));
  const Nanos time = now() + clock_offset_;
  std::string_view rest = block;
  RawMarker event;
  for (std::size_t length = 0; (length = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(length + 1)) {
    ++tally.work;
    std::string_view line = rest.substr(0, length);
    take_prefix(line, {kByteOrderMark});
    if (std::exchange(in_long_line_, false) || line.empty() || line == "\r") continue;
    // performance.measure() lets a page choose both times.
    if (length > kMaxLineBytes || !parse_line(line, event) ||
        event.marker.time + event.marker.duration > time + kSecond) {
      ++tally.lost;
    } else if (event.marker.time + event.marker.duration >= since + clock_offset_) {
      event.marker.time -= clock_offset_;
      event.pid = pid_;
      event.tid = tid_;
      deliver(event);
    }
  }
  const bool more = block.size() == kFileBytesPerDrain;
  if (rest.size() > kMaxLineBytes || (ended_ && !more && !rest.empty())) {
    if (!std::exchange(in_long_line_, true)) ++tally.lost;
    rest = {};
  }
  offset_ += block.size() - rest.size();
  tally.unfinished |= more;
  return more || !ended_;
}

}  // namespace skewless::markers
