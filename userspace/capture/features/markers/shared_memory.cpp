#include "capture/features/markers/shared_memory.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "capture/kernel/shared_memory.h"
#include "core/base/clock.h"
#include "core/base/files.h"

namespace skewless::markers {
namespace {

using kernel::load_acquire;
using kernel::store_release;

static_assert(sizeof(skewless_marker_memory) == SKEWLESS_MARKER_MEMORY_BYTES);

// The kernel's record of a thread's announcement can trail its markers.
constexpr Nanos kPatienceForThreadId = 300 * kMillisecond;
// More than a process can lose between two drains, and too few to overflow a sum.
constexpr std::uint64_t kMaxLostAtOnce = std::uint64_t{1} << 36;
constexpr std::size_t kBytesPerUnitOfWork = 64;
constexpr std::size_t kOpenChunksBeforeSweep = 64;

struct flock write_lock(off_t byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

}  // namespace

bool SharedMemory::is_sealed(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && file_size(fd) == sizeof(skewless_marker_memory);
}

SharedMemory::SharedMemory(Pid pid, int fd)
    : pid_(pid),
      clock_offset_(clock_offset_of(pid)),
      // A lock belongs to an open file, so we need one of our own.
      file_(check(open(path_of_fd(fd).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK), "open its marker memory")),
      memory_("map its marker memory", sizeof(skewless_marker_memory), PROT_READ | PROT_WRITE, MAP_SHARED,
              file_.get()) {
  madvise(memory_.data(), memory_.size(), MADV_DONTFORK);
  if (load_acquire(head().version) != SKEWLESS_MARKER_VERSION)
    fail("it was built with another version of skewless/marker.h. Build it with this one.");
  own_pid_ = static_cast<Pid>(load_acquire(head().pid));
}

SharedMemory::~SharedMemory() {
  if (recording_) stop();
}

skewless_marker_address SharedMemory::profiler() const { return head().profiler; }

bool SharedMemory::lock() {
  struct flock lock = write_lock(SKEWLESS_MARKER_PROFILER_LOCK);
  return fcntl(file_.get(), F_OFD_SETLK, &lock) == 0;
}

bool SharedMemory::program_holds_it() const {
  struct flock lock = write_lock(SKEWLESS_MARKER_PROGRAM_LOCK);
  return fcntl(file_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void SharedMemory::start(const skewless_marker_address& profiler) {
  head().profiler = profiler;
  store_release(head().nested, own_pid_ != pid_);
  store_release(head().recording, 1);
  recording_ = true;
}

void SharedMemory::stop() {
  store_release(head().recording, 0);
  recording_ = false;
}

void SharedMemory::discard(ThreadIds& ids) {
  for (const std::uint32_t index : chunks_in_order()) {
    // A thread that is gone and has no id of ours leaves a chunk that nobody else would close.
    const auto tid = load_acquire(chunk(index).closed) != 0
                         ? std::nullopt
                         : ids.find(pid_, own_pid_, static_cast<Pid>(load_acquire(chunk(index).tid)));
    if (tid && thread_is_alive(pid_, *tid))
      progress_[index] = {.tid = *tid, .read_bytes = load_acquire(chunk(index).used)};
    else
      release(index);
  }
  lost_seen_ = load_acquire(head().lost);
}

// Claims made during the scan wait for the next one, or a thread's later chunk could be seen without its earlier one.
std::vector<std::uint32_t> SharedMemory::chunks_in_order() const {
  const std::uint64_t claims = load_acquire(head().claims);
  std::vector<std::pair<std::uint64_t, std::uint32_t>> claimed;
  for (std::uint32_t word = 0; claims != 0 && word < std::size(head().in_use); ++word) {
    for (std::uint64_t bits = load_acquire(head().in_use[word]); bits != 0; bits &= bits - 1) {
      const std::uint32_t index = word * 64 + static_cast<std::uint32_t>(std::countr_zero(bits));
      const std::uint64_t claim = load_acquire(chunk(index).claim);
      if (claim != 0 && claim <= claims) claimed.emplace_back(claim, index);
    }
  }
  std::ranges::sort(claimed);
  std::vector<std::uint32_t> indexes(claimed.size());
  std::ranges::transform(claimed, indexes.begin(), [](const auto& each) { return each.second; });
  return indexes;
}

bool SharedMemory::drain(const Deliver& deliver, const Window& window, ThreadIds& ids, std::uint64_t limit,
                         Tally& tally) {
  const bool alive = program_holds_it();  // asked first: what it wrote before it let go is read below
  const std::uint64_t lost = load_acquire(head().lost);
  tally.lost += std::min(lost - lost_seen_, kMaxLostAtOnce);
  lost_seen_ = lost;
  if (alive && progress_.size() >= sweep_at_ + kOpenChunksBeforeSweep) close_chunks_of_dead_threads();
  bool waiting = false;
  for (const std::uint32_t index : chunks_in_order()) {
    if (tally.work >= limit) {
      tally.unfinished = true;
      return true;
    }
    waiting |= !read_chunk(index, deliver, window, ids, tally);
  }
  tally.unfinished |= waiting && !recording_;
  return alive || waiting;
}

// False while its thread's id is awaited.
bool SharedMemory::read_chunk(std::uint32_t index, const Deliver& deliver, const Window& window, ThreadIds& ids,
                              Tally& tally) {
  skewless_marker_chunk& shared = chunk(index);
  Progress& progress = progress_[index];
  const bool closed = load_acquire(shared.closed) != 0;  // before `used`, which is final from then on
  const std::uint32_t used = std::min<std::uint32_t>(load_acquire(shared.used), sizeof shared.data);
  if (used > progress.read_bytes) {
    const Nanos time = now();
    if (progress.tid == 0)
      progress.tid = ids.find(pid_, own_pid_, static_cast<Pid>(load_acquire(shared.tid))).value_or(0);
    if (progress.tid == 0 && progress.first_seen == 0) progress.first_seen = time;
    if (progress.tid == 0 && time - progress.first_seen < kPatienceForThreadId) return false;

    std::array<char, sizeof shared.data> copy;
    std::memcpy(copy.data(), shared.data, used);
    std::size_t offset = std::exchange(progress.read_bytes, used);
    tally.work += (used - offset) / kBytesPerUnitOfWork;
    RawMarker event;
    while (parse_record({copy.data(), used}, offset, event)) {
      ++tally.work;
      event.pid = pid_;
      event.tid = progress.tid;
      if (event.tid == 0 || event.marker.time < window.opened + clock_offset_ ||
          event.marker.time > time + clock_offset_) {
        ++tally.lost;
        continue;
      }
      event.marker.time -= clock_offset_;
      if (event.marker.time >= window.resumed) deliver(event);
    }
    if (offset != used) ++tally.lost;
  }
  // Once stopped we free nothing, so that no program can keep us draining.
  if (closed && recording_) release(index);
  return true;
}

// Threads do nothing as they end, since a library's handler could outlive the library.
void SharedMemory::close_chunks_of_dead_threads() {
  sweep_at_ = 0;
  for (const auto& [index, progress] : progress_) {
    if (progress.tid != 0 && !thread_is_alive(pid_, progress.tid))
      store_release(chunk(index).closed, 1);
    else
      sweep_at_ += 2;
  }
  sweep_at_ = std::min<std::size_t>(sweep_at_, SKEWLESS_MARKER_CHUNKS * 3 / 4);
}

void SharedMemory::release(std::uint32_t index) {
  progress_.erase(index);
  store_release(chunk(index).claim, 0);
  store_release(chunk(index).used, 0);
  store_release(chunk(index).closed, 0);
  std::atomic_ref(head().in_use[index / 64]).fetch_and(~(std::uint64_t{1} << index % 64), std::memory_order_release);
  std::atomic_ref(head().claimed).fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace skewless::markers
