#include "capture/features/heap/watcher.h"

#include <set>

#include "abi/heap_probes.h"
#include "core/base/clock.h"
#include "core/base/high_priority.h"

namespace skewless::capture {
namespace {

using Phase = BurstBudget::Phase;

constexpr Nanos kShortestLook = kMillisecond;
constexpr Nanos kLongestLook = 20 * kMillisecond;

}  // namespace

Watcher::Watcher(Setup setup)
    : setup_(std::move(setup)),
      budget_(setup_.rules),
      spent_by_cpu_(setup_.spent_by_cpu()),
      accounted_until_(now()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watcher::add(Key key, Pid pid, FileProbes probes) {
  const std::lock_guard lock(mutex_);
  requests_.push_back({key, pid, std::move(probes)});
  changed_.notify_all();
}

void Watcher::remove(Key key) { add(key, 0, {}); }

void Watcher::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return requests_.empty() && !is_serving_; });
}

std::vector<Watcher::Change> Watcher::take_changes(Nanos until) {
  const std::lock_guard lock(mutex_);
  const auto later = std::ranges::find_if(changes_, [&](const Change& each) { return each.end > until; });
  std::vector<Change> taken(changes_.begin(), later);
  changes_.erase(changes_.begin(), later);
  return taken;
}

Watcher::Cost Watcher::cost() {
  const std::lock_guard lock(mutex_);
  return cost_;
}

void Watcher::post(const Change& change) {
  const std::lock_guard lock(mutex_);
  changes_.push_back(change);
}

void Watcher::run(const std::stop_token& stop) {
  HighPriority priority;
  priority.take();
  for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
    std::vector<Request> requests = std::exchange(requests_, {});
    is_serving_ = true;
    lock.unlock();
    for (Request& request : requests) serve(request);
    account();
    follow_phase();
    lock.lock();
    is_serving_ = false;
    changed_.notify_all();
    const Nanos look =
        std::clamp(budget_.safe_time(), phase_ == Phase::resting ? kLongestLook : kShortestLook, kLongestLook);
    changed_.wait_for(lock, stop, std::chrono::nanoseconds(look), [this] { return !requests_.empty(); });
  }
  for (auto& [key, watched] : watched_)
    for (const bool frees : {false, true}) detach(key, watched, frees);
  close_links();
}

void Watcher::serve(Request& request) {
  Watched& watched = watched_[request.key];
  watched.pid = request.pid;
  if (request.pid != 0) return watched.files.push_back(std::move(request.probes));
  for (const bool frees : {false, true}) detach(request.key, watched, frees);
  watched_.erase(request.key);
}

void Watcher::account() {
  const Nanos time = now();
  const Nanos elapsed = std::max<Nanos>(time - std::exchange(accounted_until_, time), 1);
  std::vector<Nanos> lately = std::exchange(spent_by_cpu_, setup_.spent_by_cpu());
  std::ranges::transform(spent_by_cpu_, lately, lately.begin(), std::minus{});
  const Nanos spent = std::min(contention_.delay_by(lately), elapsed);
  spent_ += spent;
  rate_ = static_cast<double>(spent) / static_cast<double>(elapsed);
  const bool was_sampling = phase_ == Phase::sampling;
  budget_.advance(elapsed, spent);
  const std::lock_guard lock(mutex_);
  cost_.time_sampling += was_sampling ? elapsed : 0;
  cost_.spent_sampling += was_sampling ? spent : 0;
  cost_.has_paused |= budget_.phase() != Phase::sampling;
}

std::vector<Pid> Watcher::pids() const {
  std::vector<Pid> all;
  all.reserve(watched_.size());
  for (const auto& [key, watched] : watched_) all.push_back(watched.pid);
  return all;
}

// No block is sampled unless its free would be seen.
void Watcher::follow_phase() {
  const Phase phase = budget_.phase();
  const bool was_sampling = phase_ == Phase::sampling;
  if (!was_sampling && phase == Phase::sampling) contention_.begin(pids());
  const bool is_new = std::exchange(phase_, phase) != phase && setup_.entered;
  if (is_new && phase != Phase::sampling) setup_.entered(phase);
  for (auto& [key, watched] : watched_)
    if (phase != Phase::sampling) detach(key, watched, false);
  for (auto& [key, watched] : watched_) {
    if (phase == Phase::resting)
      detach(key, watched, true);
    else
      attach(key, watched, true);
  }
  if (is_new && phase == Phase::sampling) setup_.entered(phase);
  for (auto& [key, watched] : watched_)
    if (phase == Phase::sampling) attach(key, watched, false);
  if (sweeps_ && phase != Phase::resting && accounted_until_ - swept_ >= kSecond) sweep();
  close_links();
  // A watch that never pauses is measured once a second.
  if (was_sampling && (phase != Phase::sampling || accounted_until_ - contention_.began() >= kSecond))
    contention_.end(pids());
}

// As a probe goes, the kernel takes its breakpoint from every process in which no other link wants it. A perf event's
// is taken at its first hit in such a process anyway.
void Watcher::sweep() {
  swept_ = accounted_until_;
  skl_probe idle{};
  idle.role = SKL_PROBE_IDLE;
  std::set<const Fd*> files;
  for (const auto& [key, watched] : watched_)
    for (const FileProbes& file : watched.files) {
      if (!kernel::has_uprobe_sessions() || !files.insert(file.file.get()).second) continue;
      std::vector<kernel::Uprobe> probes;
      for (const auto* list : {&file.allocations, &file.frees})
        for (const kernel::Uprobe& probe : *list) probes.push_back({probe.offset, idle.cookie});
      std::ranges::move(kernel::attach_uprobes(setup_.program, file.file->get(), probes, watched.pid),
                        std::back_inserter(to_close_));
    }
}

void Watcher::attach(Key key, Watched& watched, bool frees) {
  Links& links = frees ? watched.frees : watched.allocations;
  for (; links.files < watched.files.size() && !watched.has_failed; ++links.files) {
    const FileProbes& file = watched.files[links.files];
    const std::vector<kernel::Uprobe>& probes = frees ? file.frees : file.allocations;
    if (probes.empty()) continue;
    const Nanos begun = now();
    std::vector<Fd> opened = kernel::attach_uprobes(setup_.program, file.file->get(), probes, watched.pid);
    if (opened.empty()) {
      post({.key = key, .error = errno});
      watched.has_failed = true;
      for (const bool each : {false, true}) detach(key, watched, each);
      return;
    }
    std::ranges::move(opened, std::back_inserter(links.open));
    if (links.since != 0) continue;
    links.spent_before = spent_;
    post({key, frees, links.since = begun});
  }
}

void Watcher::detach(Key key, Watched& watched, bool frees) {
  Links links = std::exchange(frees ? watched.frees : watched.allocations, {});
  if (links.since != 0) post({key, frees, links.since, now(), spent_ - links.spent_before});
  std::ranges::move(links.open, std::back_inserter(to_close_));
}

void Watcher::close_links() {
  closing_.remove_if(
      [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  if (to_close_.empty()) return;
  // A session's probes go at once, and only then does the kernel wait for those who may still be in them.
  if (kernel::has_uprobe_sessions()) {
    for (Fd& link : std::exchange(to_close_, {}))
      closing_.push_back(std::async(std::launch::async, [own = std::move(link)]() mutable {
        HighPriority priority;
        priority.take();
        own = {};
      }));
    return;
  }
  // A perf event loses its program first, so its last traps go uncounted. They are taken to go on as they were.
  const Nanos begun = now();
  for (Fd& link : std::exchange(to_close_, {})) link = {};
  const Nanos elapsed = now() - begun;
  if (phase_ == Phase::sampling) return;
  budget_.advance(elapsed, static_cast<Nanos>(rate_ * static_cast<double>(elapsed)));
  accounted_until_ += elapsed;
  spent_by_cpu_ = setup_.spent_by_cpu();
}

}  // namespace skewless::capture
