#include "read/profile/timeline.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "core/base/files.h"

namespace skewless::profile {
namespace {

constexpr std::size_t kSpillAboveBytes = kMiB / 2;

template <typename Plain>
Plain take_plain(std::string_view& bytes) {
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

struct MarkerHead {
  Nanos start;
  Nanos end;
  StackId stack;
  recording::MarkerPhase phase;
};

[[noreturn]] void fail_to_spill() {
  fail("cannot keep the samples in a temporary file: {}. Set TMPDIR to a folder that has room.", reason(errno));
}

}  // namespace

void Timeline::add(ThreadId thread, const TimedMarker& marker) {
  std::string event(bytes_of(MarkerHead{marker.start, marker.end, marker.stack, marker.phase}));
  // Printable text holds no NUL.
  for (const std::string* text : {&marker.name, &marker.category, &marker.text})
    event.append(text->c_str(), text->size() + 1);
  append(Track::markers, thread, event);
}

void Timeline::samples(ThreadId thread, Nanos period, std::uint64_t waiting_stride,
                       const std::function<void(const TimedSample&)>& visit) const {
  std::uint64_t to_skip = 0;  // periods of waiting
  Reorder<TimedSample> ordered([&](const TimedSample& sample) {
    TimedSample part = sample;
    part.periods = 1;
    part.cost_ns /= sample.periods;
    if (sample.waiting && to_skip > 0) {
      part.periods = static_cast<std::uint32_t>(std::min<std::uint64_t>(to_skip, sample.periods));
      to_skip -= part.periods;
    } else {
      visit(part);
      if (sample.waiting) to_skip = waiting_stride - 1;
    }
    if (sample.periods > part.periods)
      ordered.add({sample.time + part.periods * period, sample.stack, sample.periods - part.periods,
                   sample.cost_ns - part.cost_ns, sample.waiting});
  });
  read_in_order(Track::samples, thread, ordered);
}

template <typename Item>
void Timeline::read_in_order(Track track, std::uint32_t id, Reorder<Item>& ordered) const {
  read(track, id, [&](std::string_view& bytes) {
    ordered.add(take_plain<Item>(bytes));
    ordered.release_excess();
  });
  ordered.release_all();
}

void Timeline::weighted_samples(ThreadId thread, const std::function<void(const TimedSample&)>& visit) const {
  Reorder<TimedSample> ordered(visit);
  read_in_order(Track::samples, thread, ordered);
}

void Timeline::costs(ProcessId process, const std::function<void(const TimedCost&)>& visit) const {
  Reorder<TimedCost> ordered(visit);
  read_in_order(Track::costs, process, ordered);
}

void Timeline::memory(ProcessId process, const std::function<void(const TimedMemory&)>& visit) const {
  read(Track::memory, process, [&](std::string_view& bytes) { visit(take_plain<TimedMemory>(bytes)); });
}

void Timeline::blocks(ThreadId thread, const std::function<void(const TimedBlock&)>& visit) const {
  read(Track::blocks, thread, [&](std::string_view& bytes) { visit(take_plain<TimedBlock>(bytes)); });
}

void Timeline::markers(ThreadId thread, const std::function<void(const TimedMarker&)>& visit) const {
  read(Track::markers, thread, [&](std::string_view& bytes) {
    const auto head = take_plain<MarkerHead>(bytes);
    TimedMarker marker{.phase = head.phase, .start = head.start, .end = head.end, .stack = head.stack};
    for (std::string* text : {&marker.name, &marker.category, &marker.text}) {
      *text = bytes.substr(0, bytes.find('\0'));
      bytes.remove_prefix(text->size() + 1);
    }
    visit(marker);
  });
}

void Timeline::append(Track track, std::uint32_t id, std::string_view event) {
  streams_[pair_key(static_cast<std::uint32_t>(track), id)].buffered += event;
  buffered_bytes_ += event.size();
  if (buffered_bytes_ > kSpillAboveBytes) spill();
}

void Timeline::spill() {
  if (!file_) file_ = temporary_file();
  if (!file_) fail_to_spill();
  for (auto& [key, stream] : streams_) {
    if (stream.buffered.empty()) continue;
    if (!write_all(file_.get(), stream.buffered)) fail_to_spill();
    stream.spilled.push_back({file_size_, stream.buffered.size()});
    file_size_ += stream.buffered.size();
    std::string().swap(stream.buffered);
  }
  buffered_bytes_ = 0;
}

void Timeline::read(Track track, std::uint32_t id, const std::function<void(std::string_view&)>& take) const {
  const auto found = streams_.find(pair_key(static_cast<std::uint32_t>(track), id));
  if (found == streams_.end()) return;
  const auto take_all = [&](std::string_view bytes) {
    while (!bytes.empty()) take(bytes);
  };
  for (const Extent& extent : found->second.spilled) {
    const std::string bytes = read_at(file_.get(), extent.offset, extent.size);
    if (bytes.size() != extent.size) fail_to_spill();
    take_all(bytes);
  }
  take_all(found->second.buffered);
}

}  // namespace skewless::profile
