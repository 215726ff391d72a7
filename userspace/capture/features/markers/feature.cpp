#include "capture/features/markers/feature.h"

namespace skewless::markers {
namespace {

class MarkerHooks final : public pipeline::Hooks {
 public:
  MarkerHooks(pipeline::Pipeline& pipeline, Collector& collector) : pipeline_(pipeline), collector_(collector) {}

  void start(Nanos time) override {
    drained_until_ = time;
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
    const process::Backing& backing = *mapping.backing;
    if (!process.known_target || !Collector::is_marker_mapping(backing.path)) return;
    collector_.mapped(process.pid, backing.mapper != 0 ? backing.mapper : process.running_tid(), backing.path,
                      mapping.start, mapping.end);
  }
  void target_found(const process::Process& process) override {
    for (const auto& [start, mapping] : process.memory.current()) mapped(process, mapping);
  }
  void ended(const process::Process& process) override { collector_.process_ended(process.pid); }

 private:
  void drain() {
    const Nanos since = std::exchange(drained_until_, now());
    const std::uint64_t lost = collector_.drain([this](RawMarker& raw) {
      for (Address& return_address : raw.stack) --return_address;
      const auto& thread = pipeline_.sampled_thread(raw.pid, raw.tid, raw.marker.time);
      pipeline_.recorder.add_marker(std::move(raw.marker), *thread, {raw.stack});
    });
    pipeline_.recorder.add_loss({recording::LossKind::markers, since, drained_until_, lost});
    for (std::string& notice : collector_.take_notices()) pipeline_.tell(std::move(notice));
  }

  pipeline::Pipeline& pipeline_;
  Collector& collector_;
  Nanos drained_until_ = 0;
};

}  // namespace

void add_markers(pipeline::Pipeline& pipeline, Collector& collector) {
  pipeline.add(std::make_unique<MarkerHooks>(pipeline, collector));
}

}  // namespace skewless::markers
