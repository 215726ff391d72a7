#include "read/analysis/interval_cutter.h"

#include <algorithm>
#include <map>

#include "read/analysis/event_loops.h"

namespace skewless::analysis {
namespace {

double overlap_ns(profile::TimeSpan a, profile::TimeSpan b) { return static_cast<double>(a.within(b).length()); }

std::span<const profile::TimedRun> runs_within(const std::vector<profile::TimedRun>& runs, profile::TimeSpan span) {
  return {std::ranges::lower_bound(runs, span.from, {}, &profile::TimedRun::time),
          std::ranges::lower_bound(runs, span.until, {}, &profile::TimedRun::time)};
}

// By tally, whether its stack has a function whose name holds `part`.
std::vector<bool> waits_under(const profile::Profile& profile, std::string_view part) {
  std::vector<bool> found;
  found.reserve(profile.waits.tallies.size());
  for (const profile::WaitTally& tally : profile.waits.tallies)
    found.push_back(passes_through(profile, tally.walked, part));
  return found;
}

class Cutter {
 public:
  Cutter(const profile::Profile& profile, const std::vector<WaitCause>& causes) : profile_(profile), causes_(causes) {
    if (!are_requests_) return;
    find_servers();
    calls_ = calls_by_request(profile, servers_);
    yielding_work_ = find_yielding_work(profile, sites_, servers_);
    const bool has_goroutines = std::ranges::any_of(intervals_.all(), &profile::Interval::goroutine);
    for (const profile::TimedTaskWait& wait : waits_.task_waits)
      if (idle_[wait.tally] != Idle::yes)
        goroutine_waits_[goroutine(waits_.tallies[wait.tally].task, has_goroutines ? wait.task : 0)].push_back(&wait);
    for (auto& [goroutine, waits] : goroutine_waits_) std::ranges::sort(waits, {}, &profile::TimedTaskWait::end);
    for (profile::TaskId thread = 0; thread < waits_.tasks.size(); ++thread)
      for (const profile::TimedRun& run : waits_.tasks[thread].runs)
        if (const std::uint64_t id = intervals_.run_at(thread, run.time).goroutine; id != 0)
          goroutine_runs_[goroutine(thread, id)].push_back(run);
    for (auto& [goroutine, runs] : goroutine_runs_) std::ranges::sort(runs, {}, &profile::TimedRun::time);
    if (has_goroutines) find_preempted_goroutines();
  }

  const std::vector<IntervalPiece>& operator()(const profile::Interval& interval) {
    pieces_.clear();
    interval.goroutine != 0 ? cut_goroutines(interval) : cut_threads(interval);
    return pieces_;
  }

 private:
  using Goroutine = std::pair<std::uint32_t, std::uint64_t>;  // its program and id
  Goroutine goroutine(profile::TaskId thread, std::uint64_t id) const { return {waits_.tasks[thread].program, id}; }

  bool is_loops_own(std::uint32_t tally) const {
    return are_requests_ && causes_[tally].awaited == Awaited::any_event && causes_[tally].kind == WaitKind::poll;
  }

  void find_servers() {
    for (const profile::Interval& interval : intervals_.all())
      if (interval.goroutine == 0) servers_[interval.thread].add(interval);
    for (ServingThread& server : servers_) server.settle();
    for (std::uint32_t i = 0; i < causes_.size(); ++i) {
      const profile::WaitTally& tally = waits_.tallies[i];
      if (tally.of_task) continue;
      servers_[tally.task].is_event_loop |= is_loops_own(i);
      servers_[tally.task].blocks_for_replies |= causes_[i].awaited == Awaited::connection && !tally.for_client &&
                                                 causes_[i].kind != WaitKind::pipe && idle_[i] == Idle::no;
    }
  }

  // A goroutine whose thread has lost its CPU still looks as if it ran. It is that of the thread's last sample, unless
  // the thread has blocked since.
  void find_preempted_goroutines() {
    for (profile::TaskId thread = 0; thread < waits_.tasks.size(); ++thread) {
      Nanos awake_since = 0;
      for (const profile::TimedWait& wait : waits_.tasks[thread].waits) {
        if (waits_.tallies[wait.tally].blocks) {
          awake_since = wait.end;
          continue;
        }
        const auto runs = runs_within(waits_.tasks[thread].runs, {std::min(awake_since, wait.start), wait.start});
        if (const std::uint64_t id = runs.empty() ? 0 : intervals_.run_at(thread, runs.back().time).goroutine; id != 0)
          preemptions_[goroutine(thread, id)].push_back(&wait);
      }
    }
    for (auto& [goroutine, waits] : preemptions_) std::ranges::sort(waits, {}, &profile::TimedWait::end);
  }

  void add(const IntervalPiece& piece, double& left) {
    if (piece.ns > 0) pieces_.push_back(piece);
    left -= piece.ns;
  }

  IntervalPiece unread_part(profile::TimeSpan span) const {
    return {Activity::unread, overlap_ns(span, span) - overlap_ns(span, read_)};
  }

  // A look at a goroutine stands for far more time than a sample does, so the looks only share out what is left.
  void cut_goroutines(const profile::Interval& interval) {
    const Goroutine own = goroutine(interval.thread, interval.goroutine);
    const profile::TimeSpan served{interval.read, interval.end};
    auto left = static_cast<double>(interval.duration());
    add({Activity::in_socket, static_cast<double>(interval.read - interval.start)}, left);
    add(unread_part(served), left);
    for (const profile::TimedRun& run : runs_within(goroutine_runs_[own], served))
      add({Activity::running, run.periods * period_, run.stack}, left);
    const auto& preemptions = preemptions_[own];
    for (auto wait = std::ranges::upper_bound(preemptions, served.from, {}, &profile::TimedWait::end);
         wait != preemptions.end() && (*wait)->start < served.until; ++wait) {
      const profile::WaitTally& tally = waits_.tallies[(*wait)->tally];
      const double ns = (*wait)->runnable_scale * overlap_ns({(*wait)->start, (*wait)->end}, served);
      add({tally.throttled ? Activity::throttled : Activity::for_cpu, std::clamp(left, 0.0, ns), tally.stack}, left);
    }
    const std::size_t first = pieces_.size();
    double unseen = 0;
    const auto& waits = goroutine_waits_[own];
    for (auto wait = std::ranges::upper_bound(waits, served.from, {}, &profile::TimedTaskWait::end);
         left > 0 && wait != waits.end() && (*wait)->start < served.until; ++wait) {
      const double ns = overlap_ns({(*wait)->start, (*wait)->end}, served);
      const std::uint32_t tally = (*wait)->tally;
      add(waits_.tallies[tally].blocks ? IntervalPiece{Activity::waiting, ns, 0, tally}
                                       : IntervalPiece{Activity::for_thread, ns},
          unseen);
    }
    for (IntervalPiece& piece : std::span(pieces_).subspan(first)) piece.ns *= left / -unseen;
    if (first == pieces_.size()) pieces_.push_back({Activity::unsampled, left});
  }

  // A long stretch of work is another request's, which held this one up.
  bool is_yielding(const profile::Interval& interval, const profile::TimedRun& run) const {
    return run.time >= interval.read && yielding_work_.contains(&run) &&
           4 * servers_[interval.thread].stretch_at(run.time).length < interval.duration();
  }

  double yielding_ns(const profile::Interval& interval) const {
    double ns = 0;
    for (const profile::TimedRun& run : runs_within(waits_.tasks[interval.thread].runs, {interval.read, interval.end}))
      ns += is_yielding(interval, run) ? run.periods * period_ : 0;
    return ns;
  }

  void cut_threads(const profile::Interval& interval) {
    const ServingThread& server = servers_[interval.thread];
    const profile::Task& thread = waits_.tasks[interval.thread];
    const auto whole = profile::TimeSpan{interval.start, interval.end}.within(read_);
    const bool was_overtaken = server.is_event_loop && server.overtook(interval);
    const bool yields = was_overtaken && yielding_ns(interval) >= static_cast<double>(interval.duration()) / 10;
    // Then the loop was free for it, had it had anything to do.
    const bool overtaken = was_overtaken && !yields;
    auto queued = static_cast<double>(interval.read - interval.start);
    auto served = static_cast<double>(interval.end - interval.read);
    add(unread_part({interval.read, interval.end}), served);

    // While it awaits a reply, nothing else holds it up.
    profile::Spans awaits_reply;
    if (const auto calls = calls_.find(&interval); calls != calls_.end()) {
      std::ranges::sort(calls->second, std::greater{}, &profile::Interval::duration);
      for (std::uint32_t i = 0; i < calls->second.size(); ++i)
        awaits_reply.add({calls->second[i]->start, calls->second[i]->end, i});
      awaits_reply.settle();
      for (const profile::RankedSpan& span : awaits_reply.overlapping(whole))
        add({.activity = Activity::for_reply,
             .ns = overlap_ns({span.from, span.until}, whole),
             .call = calls->second[span.rank],
             .is_inferred = true},
            served);
    }
    const auto length = [&](profile::TimeSpan part, profile::TimeSpan phase) {
      const profile::TimeSpan both = part.within(phase).within(whole);
      return both.length() > 0 ? static_cast<double>(both.length() - awaits_reply.length_within(both)) : 0;
    };
    // Of a loop that was free now and then, only a long stretch of other work can have been in the way.
    enum class Work : std::uint8_t { own, others, beside };
    const auto work_at = [&](Nanos time) {
      if (time < interval.read) return Work::others;
      if (!server.is_event_loop && !interval.handed_over) return Work::own;
      const auto [owner, stretch, is_whole_request] = server.stretch_at(time);
      if (owner == &interval) return Work::own;
      return overtaken && 10 * stretch < interval.duration() ? Work::beside : Work::others;
    };

    for (const profile::TimedRun& run : runs_within(thread.runs, whole)) {
      const Work work = work_at(run.time);
      if (work == Work::beside || awaits_reply.at(run.time) != nullptr) continue;
      const bool is_its_turn = yields && work != Work::own && is_yielding(interval, run);
      add({.activity = work == Work::own || is_its_turn ? Activity::running : Activity::behind_running,
           .ns = run.periods * period_,
           .stack = run.stack,
           .is_inferred = is_its_turn},
          run.time < interval.read ? queued : served);
    }
    for (auto wait = std::ranges::upper_bound(thread.waits, whole.from, {}, &profile::TimedWait::end);
         wait != thread.waits.end() && wait->start < whole.until; ++wait) {
      for (const bool was_read : {false, true}) {
        const profile::TimeSpan phase = was_read ? profile::TimeSpan{interval.read, interval.end}
                                                 : profile::TimeSpan{interval.start, interval.read};
        double& left = was_read ? served : queued;
        const double blocked = wait->blocked_scale * length({wait->start, wait->woken}, phase);
        const Work work = work_at(std::max(wait->start, phase.from));
        const bool is_idle = is_loops_own(wait->tally) || (are_requests_ && idle_[wait->tally] != Idle::no);
        if (was_read && of_idle_carrier_[wait->tally]) {
          add({Activity::unmounted, blocked}, left);
        } else if (was_read && is_loops_own(wait->tally) && !interval.handed_over) {
          if (!overtaken) add({Activity::awaiting, blocked, 0, wait->tally}, left);
        } else if (was_read && interval.handed_over && wait->start < interval.read && is_idle) {
          add({Activity::for_thread, blocked}, left);
        } else if (work == Work::own || (work == Work::others && !is_idle)) {
          add({work == Work::own ? Activity::waiting : Activity::behind_waiting, blocked, 0, wait->tally}, left);
        }
        const profile::WaitTally& tally = waits_.tallies[wait->tally];
        if (work != Work::beside)
          add({tally.throttled ? Activity::throttled : Activity::for_cpu,
               wait->runnable_scale * length({wait->woken, wait->end}, phase), tally.blocks ? 0 : tally.stack},
              left);
      }
    }
    // Samples may add up to more than the whole, so these may be negative. That evens out over many intervals.
    pieces_.push_back({Activity::in_socket, queued});
    pieces_.push_back(overtaken ? IntervalPiece{Activity::awaiting, served, 0, resuming_wait(interval)}
                                : IntervalPiece{Activity::unsampled, served});
    name_await(interval);
  }

  // The loop's own wait that led to this reply and to nothing before it. Its waker is what the request awaited.
  std::uint32_t resuming_wait(const profile::Interval& interval) const {
    const std::vector<profile::TimedWait>& waits = waits_.tasks[interval.thread].waits;
    auto wait = std::ranges::upper_bound(waits, interval.end, {}, &profile::TimedWait::end);
    while (wait != waits.begin() && wait[-1].end > interval.read && !waits_.tallies[wait[-1].tally].blocks) --wait;
    if (wait == waits.begin() || !is_loops_own(wait[-1].tally)) return IntervalPiece::kNoTally;
    return servers_[interval.thread].ends_next(interval, wait[-1].end) ? wait[-1].tally : IntervalPiece::kNoTally;
  }

  // Its task's waits share out the time for which the request was put aside.
  void name_await(const profile::Interval& interval) {
    const auto is_put_aside = [](const IntervalPiece& piece) { return piece.activity == Activity::awaiting; };
    const std::vector<TaskShare> shares =
        awaiting_task(profile_, sites_, goroutine_waits_[goroutine(interval.thread, 0)], interval);
    if (shares.empty()) {
      if (is_resumed_by_timer(profile_, interval))
        for (IntervalPiece& piece : pieces_)
          if (is_put_aside(piece)) piece.activity = Activity::until_timer;
      return;
    }
    double put_aside = 0;
    for (const IntervalPiece& piece : pieces_) put_aside += is_put_aside(piece) ? piece.ns : 0;
    std::erase_if(pieces_, is_put_aside);
    if (put_aside == 0) return;
    for (const auto& [tally, share] : shares)
      pieces_.push_back({.activity = Activity::waiting, .ns = share * put_aside, .tally = tally, .is_inferred = true});
  }

  const profile::Profile& profile_;
  const std::vector<WaitCause>& causes_;
  CallSites sites_{profile_};
  const profile::Waits& waits_ = profile_.waits;
  const profile::Intervals& intervals_ = *profile_.intervals;
  double period_ = static_cast<double>(profile_.period());
  profile::TimeSpan read_{profile_.start,
                          profile_.end < profile_.account.end ? profile_.end : profile::TimeSpan().until};
  // A program's own markers nest, and say by themselves whose work is whose.
  bool are_requests_ = intervals_.name() == recording::kRequestMarker;
  std::vector<Idle> idle_ = idle_waits(profile_, causes_);
  std::vector<bool> of_idle_carrier_ = waits_under(profile_, "ForkJoinPool.awaitWork");  // by tally, too
  std::vector<ServingThread> servers_ = std::vector<ServingThread>(waits_.tasks.size());
  CallsByRequest calls_;
  YieldingWork yielding_work_;
  std::map<Goroutine, std::vector<const profile::TimedTaskWait*>> goroutine_waits_;  // those of asyncio have the id 0
  std::map<Goroutine, std::vector<profile::TimedRun>> goroutine_runs_;
  std::map<Goroutine, std::vector<const profile::TimedWait*>> preemptions_;
  std::vector<IntervalPiece> pieces_;
};

}  // namespace

IntervalCutter interval_cutter(const profile::Profile& profile, const std::vector<WaitCause>& causes) {
  return Cutter(profile, causes);
}

}  // namespace skewless::analysis
