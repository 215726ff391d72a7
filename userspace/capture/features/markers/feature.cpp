#include "capture/features/markers/feature.h"

namespace skewless::markers {
namespace {

class MarkerHooks final : public pipeline::Hooks {
 public:
  MarkerHooks(pipeline::Pipeline& pipeline, Collector& collector, bool is_windowed)
      : pipeline_(pipeline), collector_(collector), is_windowed_(is_windowed) {}

  void start(Nanos time) override {
    drained_until_ = time;
    open_.clear();
    collector_.set_recording(true);
  }
  bool is_busy() const override { return collector_.busy(); }
  void drained(Nanos, Nanos) override {
    if (collector_.busy()) drain();
  }
  void adjust(Nanos) override { drain(); }
  void end_segment(Nanos, Nanos) override { drain(); }
  void stopped() override { collector_.set_recording(false); }
  void settle(Nanos) override {
    do drain();
    while (collector_.busy());
  }

  void mapped(const process::Process& process, const process::Mapping& mapping) override {
    look_at(process, mapping, mapping.backing->mapper != 0);
  }
  void target_found(const process::Process& process) override {
    for (const auto& [start, mapping] : process.memory.current()) look_at(process, mapping, false);
  }
  void begin_segment(Nanos) override { ++segment_; }
  void thread_forgotten(const process::Thread& thread) override {
    open_.erase(open_.lower_bound({thread.id, ""}), open_.lower_bound({thread.id + 1, ""}));
  }
  void ended(const process::Process& process) override { collector_.process_ended(process.pid); }

 private:
  struct Begin {
    Nanos time;
    std::uint32_t segment;
  };

  void look_at(const process::Process& process, const process::Mapping& mapping, bool is_new) {
    const process::Backing& backing = *mapping.backing;
    if (!process.known_target || !Collector::is_marker_mapping(backing.path)) return;
    collector_.mapped(process.pid, backing.mapper != 0 ? backing.mapper : process.running_tid(), backing.path,
                      mapping.start, mapping.end, is_new ? std::optional(backing.inode) : std::nullopt);
  }

  // The longest intervals are the likeliest to begin before a window, so their ends get the duration.
  void follow(const process::Thread& thread, recording::Marker& marker) {
    // A program that begins and never ends must not fill the memory.
    constexpr std::size_t kMostOpen = 1 << 16;
    if (marker.phase == recording::MarkerPhase::begin) {
      if (open_.size() == kMostOpen) open_.clear();
      open_.emplace(std::pair(thread.id, marker.name), Begin{marker.time, segment_});
    } else if (marker.phase == recording::MarkerPhase::end) {
      auto [first, latest] = open_.equal_range({thread.id, marker.name});
      if (first == latest) return;
      --latest;
      if (latest->second.segment != segment_) marker.duration = marker.time - latest->second.time;
      open_.erase(latest);
    }
  }

  void drain() {
    const Nanos since = std::exchange(drained_until_, now());
    const std::uint64_t lost = collector_.drain([this](RawMarker& raw) {
      for (Address& return_address : raw.stack) --return_address;
      const auto& thread = pipeline_.sampled_thread(raw.pid, raw.tid, raw.marker.time);
      if (is_windowed_) follow(*thread, raw.marker);
      pipeline_.recorder.add_marker(std::move(raw.marker), *thread, {raw.stack});
    });
    pipeline_.recorder.add_loss({recording::LossKind::markers, since, drained_until_, lost});
    pipeline_.recorder.add_loss({recording::LossKind::marker_sources, since, drained_until_, collector_.take_missed()});
    for (std::string& notice : collector_.take_notices()) pipeline_.tell(std::move(notice));
  }

  pipeline::Pipeline& pipeline_;
  Collector& collector_;
  const bool is_windowed_;
  Nanos drained_until_ = 0;
  std::uint32_t segment_ = 0;
  std::multimap<std::pair<std::uint32_t, std::string>, Begin> open_;  // by thread and name, the latest last
};

}  // namespace

void add_markers(pipeline::Pipeline& pipeline, Collector& collector, bool is_windowed) {
  pipeline.add(std::make_unique<MarkerHooks>(pipeline, collector, is_windowed));
}

}  // namespace skewless::markers
