#include "read/profile/intervals.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/text.h"
#include "core/recording/reader.h"
#include "read/profile/marker_pairs.h"

namespace skewless::profile {

class Intervals::Reader {
 public:
  Reader(const Catalog& catalog, const Filters& filters, const TaskIds& shown, Intervals& result)
      : result_(result),
        shown_(shown),
        kept_(filters.kept_time(catalog.capture.start)),
        pairs_([this](recording::ThreadId thread, const TimedMarker& marker) {
          if (marker.phase == recording::MarkerPhase::interval)
            add(result_.all_, {.thread = thread, .text = marker.text}, marker.start, marker.end);
        }) {}

  void operator()(const recording::Marker& marker) {
    using enum recording::MarkerPhase;
    if (marker.phase == instant) return;
    const auto [name, is_new] = printable_names_.try_emplace(marker.name);
    if (is_new) result_.names_.insert(name->second = printable(marker.name));
    const Nanos duration = std::max<Nanos>(marker.duration, 0);
    if (marker.phase == interval && name->second == recording::kOutgoingMarker)
      add(result_.outgoing_, marker, marker.time, marker.time + duration);
    if (name->second != result_.name_) return;
    if (marker.phase == interval) return add(result_.all_, marker, marker.time, marker.time + duration);
    const Nanos start = marker.time - (marker.phase == end ? duration : 0);
    pairs_.add(marker.thread, {.phase = marker.phase, .start = start, .end = marker.time, .text = marker.text});
  }

  void operator()(const recording::TaskRun& run) {
    std::vector<std::pair<std::string, std::string>> key;
    key.reserve(run.labels.size());
    for (const recording::Label& label : run.labels) key.emplace_back(printable(label.key), printable(label.value));
    const auto [labels, is_new] = label_ids_.try_emplace(key, next_id(result_.labels_));
    if (is_new) {
      result_.labels_.emplace_back();
      for (const auto& [name, value] : key) result_.labels_.back().push_back({name, value});
    }
    result_.runs_[result_.threads_.at(run.thread)].push_back({run.time, run.task, labels->second});
  }

  void operator()(const auto&) {}

 private:
  void add(std::vector<Interval>& to, const recording::Marker& marker, Nanos start, Nanos end) {
    if (!shown_.threads.contains(marker.thread) || end < kept_.from || start >= kept_.until) return;
    const auto [text, is_new] = text_ids_.try_emplace(marker.text, next_id(result_.texts_));
    if (is_new) result_.texts_.push_back(printable(marker.text));
    const Nanos read = &to == &result_.outgoing_ ? end + std::clamp<Nanos>(marker.reply_queued, 0, 3600 * kSecond)
                                                 : start + std::clamp<Nanos>(marker.queued, 0, end - start);
    to.push_back(
        {start, read, end, result_.threads_.at(marker.thread), marker.first_thread != 0, marker.task, text->second});
  }

  Intervals& result_;
  const TaskIds& shown_;
  TimeSpan kept_;
  MarkerPairs pairs_;
  std::map<std::string, std::string> printable_names_;
  std::unordered_map<std::string, std::uint32_t> text_ids_;
  std::map<std::vector<std::pair<std::string, std::string>>, std::uint32_t> label_ids_{{{}, 0}};
};

std::vector<CrossingInterval> read_crossing_intervals(int fd, const std::string& name, const std::string& marker,
                                                      Nanos before) {
  using enum recording::MarkerPhase;
  std::vector<CrossingInterval> found;
  std::unordered_map<recording::ThreadId, Pid> tids;
  const auto add = [&](recording::ThreadId thread, std::uint64_t goroutine, TimeSpan span) {
    if (span.from < before && span.length() > 0) found.push_back({tids[thread], goroutine, span});
  };
  MarkerPairs pairs([&](recording::ThreadId thread, const TimedMarker& each) {
    add(thread, 0, {each.start, each.end});
  });
  const auto visit = [&](const recording::Record& record) {
    if (const auto* thread = std::get_if<recording::Thread>(&record)) tids[thread->id] = thread->tid;
    const auto* each = std::get_if<recording::Marker>(&record);
    if (each == nullptr || each->name != marker) return;
    if (each->phase == interval) return add(each->thread, each->task, {each->time, each->time + each->duration});
    pairs.add(each->thread, {.phase = each->phase, .start = each->time - each->duration, .end = each->time});
  };
  recording::read(fd, name, visit, recording::Parts::without_samples);
  return found;
}

std::vector<recording::Marker> crossing_markers(const Catalog& catalog, const LoadOptions& options) {
  std::unordered_map<Pid, recording::ThreadId> by_tid;
  for (const auto& [id, thread] : catalog.threads)
    if (thread.end == 0 && !options.crossing.empty()) by_tid[thread.tid] = id;
  std::vector<recording::Marker> markers;
  // Windows that overlap tell of an interval more than once.
  std::set<std::pair<Pid, Nanos>> seen;
  for (const CrossingInterval& each : options.crossing)
    if (const auto thread = by_tid.find(each.tid);
        thread != by_tid.end() && each.span.until > catalog.end && seen.emplace(each.tid, each.span.until).second)
      markers.push_back({.thread = thread->second,
                         .phase = recording::MarkerPhase::interval,
                         .time = each.span.from,
                         .duration = each.span.length(),
                         .name = options.filters.marker,
                         .task = each.goroutine});
  return markers;
}

std::shared_ptr<Intervals> Intervals::read(int fd, const std::string& name, const Catalog& catalog,
                                           const LoadOptions& options, const TaskIds& shown) {
  const Filters& filters = options.filters;
  if (filters.marker.empty() && filters.sample_labels.empty() && !catalog.has_sample_labels &&
      !(options.timeline && catalog.capture.off_cpu))
    return nullptr;
  auto result = std::make_shared<Intervals>();
  result->name_ = filters.marker.empty() ? std::string(recording::kRequestMarker) : printable(filters.marker);
  result->threads_ = shown.tasks;
  for (const auto& [id, thread] : catalog.threads) result->processes_.push_back(thread.process);
  result->running_.resize(catalog.threads.size());
  result->waiting_.resize(catalog.threads.size());
  result->runs_.resize(catalog.threads.size());

  Reader reader(catalog, filters, shown, *result);
  const recording::Visitor visitor{.record = [&](const recording::Record& record) { std::visit(reader, record); }};
  recording::read(fd, name, visitor, recording::Parts::without_samples, catalog.capture_bytes);

  for (const recording::Marker& marker : crossing_markers(catalog, options)) reader(marker);

  result->choose(filters);
  if (!filters.sample_labels.empty()) result->choose_labels(filters.sample_labels);
  return result;
}

void Intervals::choose(const Filters& filters) {
  filters_time_ = !filters.marker.empty();
  std::ranges::stable_sort(all_, std::greater{}, &Interval::duration);
  const auto count = static_cast<double>(all_.size());
  const Slowest slowest = filters.slowest.value_or(Slowest{count});
  chosen_ = static_cast<std::size_t>(
      std::min(count, std::ceil(slowest.is_percent ? count * slowest.amount / 100 : slowest.amount)));
  for (std::uint32_t rank = 0; rank < chosen_; ++rank) {
    const Interval& interval = all_[rank];
    (interval.goroutine != 0 ? goroutines_[{processes_[interval.thread], interval.goroutine}]
                             : waiting_[interval.thread])
        .add({interval.start, interval.end, rank});
  }
  for (auto& [goroutine, spans] : goroutines_) spans.settle();
  running_ = waiting_;
  add_goroutines_runs();
  for (Spans& spans : running_) spans.settle();
  for (Spans& spans : waiting_) spans.settle();
}

// Of several values for one key, any will do.
void Intervals::choose_labels(const std::vector<recording::Label>& wanted) {
  std::map<std::string, std::set<std::string>> values;
  for (const recording::Label& label : wanted) values[label.key].insert(label.value);
  std::set<std::string> present;
  for (const std::vector<recording::Label>& labels : labels_) {
    std::set<std::string> matched;
    for (const recording::Label& label : labels) {
      present.insert(label.key);
      if (const auto found = values.find(label.key); found != values.end() && found->second.contains(label.value))
        matched.insert(label.key);
    }
    wanted_labels_.push_back(matched.size() == values.size());
  }
  for (const auto& [key, each] : values)
    if (!present.contains(key)) missing_label_ = key;
}

void Intervals::check_filters(const std::string& path) const {
  if (filters_time_ && !names_.contains(name_))
    fail_usage("{} has no interval named '{}'{}{}.{}", path, name_, names_.empty() ? "" : ", only ",
               fmt::join(names_, ", "),
               name_ == recording::kRequestMarker ? " Record a server under load with --requests." : "");
  if (!missing_label_.empty())
    fail_usage("neither {} nor any of its samples has a label '{}'. Go's pprof labels are recorded with --off-cpu.",
               path, missing_label_);
}

void Intervals::add_goroutines_runs() {
  for (TaskId thread = 0; thread < runs_.size(); ++thread) {
    std::vector<GoroutineRun>& runs = runs_[thread];
    std::ranges::stable_sort(runs, {}, &GoroutineRun::from);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const auto found = goroutines_.find({processes_[thread], runs[i].goroutine});
      if (found == goroutines_.end()) continue;
      const TimeSpan run{runs[i].from, i + 1 < runs.size() ? runs[i + 1].from : TimeSpan().until};
      for (const RankedSpan& span : found->second.overlapping(run))
        running_[thread].add({std::max(span.from, run.from), std::min(span.until, run.until), span.rank});
    }
  }
}

void Intervals::count_labelled(recording::ThreadId thread, Nanos time, ThreadId shown, StackId stack,
                               std::uint64_t periods) {
  if (labels_.size() == 1) return;
  if (const std::uint32_t number = run_at(threads_.at(thread), time).labels; number != 0)
    labelled_[pair_key(shown, stack)][number] += periods;
}

const Intervals::LabelledPeriods* Intervals::labelled(const Tally& tally) const {
  const auto found = labelled_.find(pair_key(tally.thread, tally.stack));
  return found != labelled_.end() ? &found->second : nullptr;
}

const GoroutineRun& Intervals::run_at(TaskId thread, Nanos time) const {
  static const GoroutineRun none;
  const auto next = std::ranges::upper_bound(runs_[thread], time, {}, &GoroutineRun::from);
  return next == runs_[thread].begin() ? none : next[-1];
}

bool Intervals::keeps(recording::ThreadId recorded, Nanos time) const {
  if (!filters_time_ && wanted_labels_.empty()) return true;
  const TaskId thread = threads_.at(recorded);
  return (!filters_time_ || running_[thread].at(time) != nullptr) &&
         (wanted_labels_.empty() || wanted_labels_[run_at(thread, time).labels]);
}

std::vector<TimeSpan> Intervals::kept_parts(recording::ThreadId recorded, std::uint64_t goroutine,
                                            TimeSpan wait) const {
  if (!wanted_labels_.empty() || wait.from >= wait.until) return {};
  if (!filters_time_) return {wait};
  const TaskId thread = threads_.at(recorded);
  const auto own = goroutines_.find({processes_[thread], goroutine});
  std::vector<TimeSpan> parts;
  for (const RankedSpan& span : (own != goroutines_.end() ? own->second : waiting_[thread]).overlapping(wait))
    parts.push_back(span.within(wait));
  return parts;
}

}  // namespace skewless::profile
