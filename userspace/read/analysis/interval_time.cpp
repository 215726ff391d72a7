#include "read/analysis/interval_time.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <tuple>

#include "core/base/strings.h"
#include "read/analysis/idle_waits.h"

namespace skewless::analysis {
namespace interval_uses {
namespace {

using profile::Interval;
using profile::TaskId;
using profile::TimeSpan;

constexpr std::uint32_t kNone = ~0U;
constexpr std::size_t kMostTypical = 20'000;

double overlap(TimeSpan a, TimeSpan b) { return static_cast<double>(a.within(b).length()); }

// Some time of one interval.
struct Piece {
  Activity activity{};
  double ns = 0;
  profile::StackId stack = 0;   // that ran, or was preempted
  std::uint32_t tally = kNone;  // of waiting
  const Interval* call = nullptr;
};

// The intervals that one thread ended, and what it did meanwhile.
struct Server {
  struct Event {
    Nanos time;
    const Interval* interval;
    bool is_end;
  };
  std::vector<Event> events;               // their reads and ends, in order
  std::vector<const Interval*> intervals;  // by their start
  std::vector<Nanos> latest_end;           // of those so far
  bool is_event_loop = false;
  bool blocks_for_replies = false;

  void settle() {
    std::ranges::stable_sort(events, {}, &Event::time);
    std::ranges::stable_sort(intervals, {}, &Interval::start);
    for (const Interval* interval : intervals)
      latest_end.push_back(std::max(interval->end, latest_end.empty() ? 0 : latest_end.back()));
  }

  // Of those that cover the span. Nothing in an event loop tells whose work something is, but what takes long can only
  // belong to a request that takes as long.
  const Interval* shortest_around(TimeSpan span) const {
    constexpr std::size_t kMostTried = 1000;
    const Interval* best = nullptr;
    auto i = static_cast<std::size_t>(std::ranges::upper_bound(intervals, span.from, {}, &Interval::start) -
                                      intervals.begin());
    for (std::size_t tried = 0; i-- > 0 && latest_end[i] >= span.until && tried < kMostTried; ++tried) {
      const Interval* each = intervals[i];
      if (best != nullptr && span.until - each->start >= best->duration()) break;
      if (each->read <= span.from && each->end >= span.until &&
          (best == nullptr || each->duration() < best->duration()))
        best = each;
    }
    return best;
  }

  // Whether a later one was both read and answered before this one ended, which shows that the thread was free.
  bool overtook(const Interval& interval) const {
    for (auto event = std::ranges::upper_bound(events, interval.read, {}, &Event::time);
         event != events.end() && event->time < interval.end; ++event)
      if (event->is_end && event->interval->start > interval.read) return true;
    return false;
  }

  struct Stretch {
    const Interval* owner;
    Nanos length;
  };
  // The time between two events. Work follows the read of its request, or else leads to its reply.
  Stretch stretch_at(Nanos time) const {
    const auto next = std::ranges::upper_bound(events, time, {}, &Event::time);
    if (next == events.end()) return {nullptr, 0};
    const Event* last = next != events.begin() ? &next[-1] : nullptr;
    const Nanos length = next->time - (last != nullptr ? last->time : 0);
    if (next->is_end && next->interval->read <= time) return {next->interval, length};
    return {last != nullptr && !last->is_end ? last->interval : nullptr, length};
  }
};

// Cuts an interval into pieces that add up to its duration.
class Cutter {
 public:
  explicit Cutter(const profile::Profile& profile)
      : causes(wait_causes(profile)),
        profile_(profile),
        waits_(profile.waits),
        intervals_(*profile.intervals),
        period_(static_cast<double>(profile.period())),
        are_requests_(intervals_.name() == recording::kRequestMarker),
        idle_(idle_waits(profile, causes)),
        servers_(waits_.tasks.size()) {
    if (!are_requests_) return;
    find_servers();
    for (const Interval& call : intervals_.outgoing()) {
      const Server& server = servers_[call.thread];
      if (!server.is_event_loop || server.blocks_for_replies) continue;
      if (const Interval* owner = server.shortest_around({call.start, call.end})) calls_[owner].push_back(&call);
    }
    const bool has_goroutines = std::ranges::any_of(intervals_.all(), &Interval::goroutine);
    for (const profile::TimedTaskWait& wait : waits_.task_waits)
      if (idle_[wait.tally] != Idle::yes)
        goroutine_waits_[goroutine(waits_.tallies[wait.tally].task, has_goroutines ? wait.task : 0)].push_back(&wait);
    for (auto& [goroutine, waits] : goroutine_waits_) std::ranges::sort(waits, {}, &profile::TimedTaskWait::end);
    for (TaskId thread = 0; thread < waits_.tasks.size(); ++thread)
      for (const profile::TimedRun& run : waits_.tasks[thread].runs)
        if (const std::uint64_t id = intervals_.run_at(thread, run.time).goroutine; id != 0)
          goroutine_runs_[goroutine(thread, id)].push_back(run);
    for (auto& [goroutine, runs] : goroutine_runs_) std::ranges::sort(runs, {}, &profile::TimedRun::time);
    if (has_goroutines) find_preempted_goroutines();
  }

  const std::vector<Piece>& cut(const Interval& interval) {
    pieces_.clear();
    interval.goroutine != 0 ? cut_goroutines(interval) : cut_threads(interval);
    return pieces_;
  }

  const std::vector<WaitCause> causes;

 private:
  using Goroutine = std::pair<std::uint32_t, std::uint64_t>;  // its program and id
  Goroutine goroutine(TaskId thread, std::uint64_t id) const { return {waits_.tasks[thread].program, id}; }

  bool is_loops_own(std::uint32_t tally) const {
    return are_requests_ && causes[tally].awaited == Awaited::any_event && causes[tally].kind == WaitKind::poll;
  }

  void find_servers() {
    for (const Interval& interval : intervals_.all()) {
      if (interval.goroutine != 0) continue;
      Server& server = servers_[interval.thread];
      server.intervals.push_back(&interval);
      if (!interval.handed_over) server.events.push_back({interval.read, &interval, false});
      server.events.push_back({interval.end, &interval, true});
    }
    for (Server& server : servers_) {
      server.settle();
      server.is_event_loop = std::ranges::adjacent_find(server.events, [](const auto& first, const auto& second) {
                               return !first.is_end && !second.is_end;
                             }) != server.events.end();
    }
    for (std::uint32_t i = 0; i < causes.size(); ++i) {
      const profile::WaitTally& tally = waits_.tallies[i];
      if (tally.of_task) continue;
      servers_[tally.task].is_event_loop |= is_loops_own(i);
      servers_[tally.task].blocks_for_replies |= causes[i].awaited == Awaited::connection && !tally.for_client &&
                                                 causes[i].kind != WaitKind::pipe && idle_[i] == Idle::no;
    }
  }

  // A goroutine whose thread has lost its CPU still looks as if it ran. It is that of the thread's last sample, unless
  // the thread has blocked since.
  void find_preempted_goroutines() {
    for (TaskId thread = 0; thread < waits_.tasks.size(); ++thread) {
      Nanos awake_since = 0;
      for (const profile::TimedWait& wait : waits_.tasks[thread].waits) {
        if (waits_.tallies[wait.tally].blocks) {
          awake_since = wait.end;
          continue;
        }
        const auto runs = within(waits_.tasks[thread].runs, {std::min(awake_since, wait.start), wait.start});
        if (const std::uint64_t id = runs.empty() ? 0 : intervals_.run_at(thread, runs.back().time).goroutine; id != 0)
          preemptions_[goroutine(thread, id)].push_back(&wait);
      }
    }
    for (auto& [goroutine, waits] : preemptions_) std::ranges::sort(waits, {}, &profile::TimedWait::end);
  }

  static std::span<const profile::TimedRun> within(const std::vector<profile::TimedRun>& runs, TimeSpan span) {
    return {std::ranges::lower_bound(runs, span.from, {}, &profile::TimedRun::time),
            std::ranges::lower_bound(runs, span.until, {}, &profile::TimedRun::time)};
  }

  void add(const Piece& piece, double& left) {
    if (piece.ns > 0) pieces_.push_back(piece);
    left -= piece.ns;
  }

  // A look at a goroutine stands for far more time than a sample does, so the looks only share out what is left.
  void cut_goroutines(const Interval& interval) {
    const Goroutine own = goroutine(interval.thread, interval.goroutine);
    const TimeSpan served{interval.read, interval.end};
    auto left = static_cast<double>(interval.duration());
    add({Activity::in_socket, static_cast<double>(interval.read - interval.start)}, left);
    for (const profile::TimedRun& run : within(goroutine_runs_[own], served))
      add({Activity::running, run.periods * period_, run.stack}, left);
    const auto& preemptions = preemptions_[own];
    for (auto wait = std::ranges::upper_bound(preemptions, served.from, {}, &profile::TimedWait::end);
         wait != preemptions.end() && (*wait)->start < served.until; ++wait) {
      const profile::WaitTally& tally = waits_.tallies[(*wait)->tally];
      const double ns = (*wait)->runnable_scale * overlap({(*wait)->start, (*wait)->end}, served);
      add({tally.throttled ? Activity::throttled : Activity::for_cpu, std::clamp(left, 0.0, ns), tally.stack}, left);
    }
    const std::size_t first = pieces_.size();
    double unseen = 0;
    const auto& waits = goroutine_waits_[own];
    for (auto wait = std::ranges::upper_bound(waits, served.from, {}, &profile::TimedTaskWait::end);
         left > 0 && wait != waits.end() && (*wait)->start < served.until; ++wait) {
      const double ns = overlap({(*wait)->start, (*wait)->end}, served);
      const std::uint32_t tally = (*wait)->tally;
      add(waits_.tallies[tally].blocks ? Piece{Activity::waiting, ns, 0, tally} : Piece{Activity::for_thread, ns},
          unseen);
    }
    for (Piece& piece : std::span(pieces_).subspan(first)) piece.ns *= left / -unseen;
    if (first == pieces_.size()) pieces_.push_back({Activity::unsampled, left});
  }

  void cut_threads(const Interval& interval) {
    const Server& server = servers_[interval.thread];
    const profile::Task& thread = waits_.tasks[interval.thread];
    const TimeSpan whole{interval.start, interval.end};
    const bool overtaken = server.is_event_loop && server.overtook(interval);
    auto queued = static_cast<double>(interval.read - interval.start);
    auto served = static_cast<double>(interval.end - interval.read);

    // While it awaits a reply, nothing else holds it up.
    profile::Spans awaits_reply;
    if (const auto calls = calls_.find(&interval); calls != calls_.end()) {
      std::ranges::sort(calls->second, std::greater{}, &Interval::duration);
      for (std::uint32_t i = 0; i < calls->second.size(); ++i)
        awaits_reply.add({calls->second[i]->start, calls->second[i]->end, i});
      awaits_reply.settle();
      for (const profile::RankedSpan& span : awaits_reply.overlapping(whole))
        add({.activity = Activity::for_reply,
             .ns = overlap({span.from, span.until}, whole),
             .call = calls->second[span.rank]},
            served);
    }
    const auto length = [&](TimeSpan part, TimeSpan phase) {
      const TimeSpan both = part.within(phase);
      return both.length() > 0 ? static_cast<double>(both.length() - awaits_reply.length_within(both)) : 0;
    };
    // Of a loop that was free now and then, only a long stretch of other work can have been in the way.
    enum class Work : std::uint8_t { own, others, beside };
    const auto work_at = [&](Nanos time) {
      if (time < interval.read) return Work::others;
      if (!server.is_event_loop && !interval.handed_over) return Work::own;
      const auto [owner, stretch] = server.stretch_at(time);
      if (owner == &interval) return Work::own;
      return overtaken && 10 * stretch < interval.duration() ? Work::beside : Work::others;
    };

    for (const profile::TimedRun& run : within(thread.runs, whole)) {
      const Work work = work_at(run.time);
      if (work == Work::beside || awaits_reply.at(run.time) != nullptr) continue;
      add({work == Work::own ? Activity::running : Activity::behind_running, run.periods * period_, run.stack},
          run.time < interval.read ? queued : served);
    }
    for (auto wait = std::ranges::upper_bound(thread.waits, whole.from, {}, &profile::TimedWait::end);
         wait != thread.waits.end() && wait->start < whole.until; ++wait) {
      for (const bool was_read : {false, true}) {
        const TimeSpan phase =
            was_read ? TimeSpan{interval.read, interval.end} : TimeSpan{interval.start, interval.read};
        double& left = was_read ? served : queued;
        const double blocked = wait->blocked_scale * length({wait->start, wait->woken}, phase);
        const Work work = work_at(std::max(wait->start, phase.from));
        const bool is_idle = is_loops_own(wait->tally) || (are_requests_ && idle_[wait->tally] != Idle::no);
        if (was_read && is_loops_own(wait->tally) && !interval.handed_over) {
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
    pieces_.push_back(overtaken ? Piece{Activity::awaiting, served, 0, resuming_wait(interval)}
                                : Piece{Activity::unsampled, served});
    name_await(interval);
  }

  // The loop's own wait that led to this reply and to nothing before it. Its waker is what the request awaited.
  std::uint32_t resuming_wait(const Interval& interval) const {
    const std::vector<profile::TimedWait>& waits = waits_.tasks[interval.thread].waits;
    auto wait = std::ranges::upper_bound(waits, interval.end, {}, &profile::TimedWait::end);
    while (wait != waits.begin() && wait[-1].end > interval.read && !waits_.tallies[wait[-1].tally].blocks) --wait;
    if (wait == waits.begin() || !is_loops_own(wait[-1].tally)) return kNone;
    const std::vector<Server::Event>& events = servers_[interval.thread].events;
    const auto next = std::ranges::upper_bound(events, wait[-1].end, {}, &Server::Event::time);
    return next != events.end() && next->is_end && next->interval == &interval ? wait[-1].tally : kNone;
  }

  // A server's package begins a handler, which goes on into the user's code. A task that only has the package's code is
  // more likely an idle connection's, and one that the user's code began is awaited by none.
  bool is_like_handler(std::uint32_t tally) const {
    bool has_users_code = false, is_in_package = false;
    for (profile::StackId stack = waits_.tallies[tally].walked; stack != 0; stack = profile_.stacks[stack].caller) {
      const profile::SourceLine& line = profile_.top_lines(stack).front();
      const std::string& file = profile_.files[profile_.functions[line.function].file];
      is_in_package = contains(file, "-packages/");
      has_users_code |= !is_in_package && runtime_folder_of(file).empty();
    }
    return has_users_code && is_in_package;
  }

  // Nothing ties a request to its asyncio task, but a task that was suspended for much the same time is taken to be it.
  // Its waits share out the time for which the request was put aside.
  void name_await(const Interval& interval) {
    constexpr double kLeastMatch = 0.4;
    struct Candidate {
      std::vector<Piece> waits;
      double within = 0, outside = 0;
    };
    const TimeSpan served{interval.read, interval.end};
    std::map<std::uint64_t, Candidate> candidates;
    const auto& waits = goroutine_waits_[goroutine(interval.thread, 0)];
    for (auto each = std::ranges::upper_bound(waits, interval.read, {}, &profile::TimedTaskWait::end);
         each != waits.end() && (*each)->end < interval.end + 2 * interval.duration(); ++each) {
      const profile::TimedTaskWait& wait = **each;
      const double ns = overlap({wait.start, wait.end}, served);
      if (ns == 0 || !waits_.tallies[wait.tally].blocks) continue;
      Candidate& candidate = candidates[wait.task];
      candidate.waits.push_back({Activity::waiting, ns, 0, wait.tally});
      candidate.within += ns;
      candidate.outside += static_cast<double>(wait.end - wait.start) - ns;
    }
    const auto rank = [&](const auto& entry) {
      const double match = entry.second.within / (overlap(served, served) + entry.second.outside);
      return std::tuple(
          match > kLeastMatch,
          std::ranges::any_of(entry.second.waits, [&](const Piece& wait) { return is_like_handler(wait.tally); }),
          match);
    };
    const auto best = std::ranges::max_element(candidates, {}, rank);
    if (best == candidates.end() || !std::get<0>(rank(*best))) return;
    double put_aside = 0;
    for (const Piece& piece : pieces_) put_aside += piece.activity == Activity::awaiting ? piece.ns : 0;
    std::erase_if(pieces_, [](const Piece& piece) { return piece.activity == Activity::awaiting; });
    for (Piece piece : best->second.waits) {
      piece.ns *= put_aside / best->second.within;
      if (piece.ns != 0) pieces_.push_back(piece);
    }
  }

  const profile::Profile& profile_;
  const profile::Waits& waits_;
  const profile::Intervals& intervals_;
  double period_;
  bool are_requests_;  // a program's own markers nest, and say by themselves whose work is whose
  std::vector<Idle> idle_;
  std::vector<Server> servers_;
  std::unordered_map<const Interval*, std::vector<const Interval*>> calls_;
  std::map<Goroutine, std::vector<const profile::TimedTaskWait*>> goroutine_waits_;  // those of asyncio have the id 0
  std::map<Goroutine, std::vector<profile::TimedRun>> goroutine_runs_;
  std::map<Goroutine, std::vector<const profile::TimedWait*>> preemptions_;
  std::vector<Piece> pieces_;
};

// Sums pieces by what a reader would call one cause.
class Uses {
 public:
  Uses(const profile::Profile& profile, const std::vector<WaitCause>& causes)
      : profile_(profile), intervals_(*profile.intervals), causes_(causes), sites_(profile) {}

  // All the slow ones must be weighed before any is added.
  void weigh(const Piece& piece) {
    if (piece.stack != 0) running_[piece.stack] += piece.ns;
  }

  void add_typical(const Piece& piece, double share) { sums_[index_of(piece)].use.typical_ns += share * piece.ns; }

  // Gives the use that has the most beyond the typical.
  std::size_t add_slow(const std::vector<Piece>& pieces, double share) {
    std::map<std::size_t, double> own;
    for (const Piece& piece : pieces) {
      const std::size_t index = index_of(piece);
      Sum& sum = sums_[index];
      own[index] += piece.ns;
      sum.use.slow_ns += share * piece.ns;
      if (piece.stack != 0) sum.stacks[piece.stack] += share * piece.ns;
      if (piece.tally != kNone) sum.wakers.add(causes_[piece.tally], share * piece.ns);
    }
    for (const auto& [index, ns] : own) sums_[index].use.intervals += ns > 0 ? 1 : 0;
    return std::ranges::max_element(own, {},
                                    [&](const auto& entry) { return entry.second - sums_[entry.first].use.typical_ns; })
        ->first;
  }

  void finish(IntervalTime& result) {
    std::vector<std::size_t> order(sums_.size()), places(sums_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) { return sums_[index].use.extra_ns(); });
    for (const std::size_t index : order) {
      places[index] = result.uses.size();
      result.uses.push_back(finish(sums_[index]));
    }
    for (std::size_t& use : result.chief_use) use = places[use];
  }

 private:
  struct Sum {
    TimeUse use;
    std::map<profile::StackId, double> stacks;
    WakerSums wakers;
  };

  std::vector<profile::FunctionId> own_functions(profile::StackId stack) {
    CallSites::Site site = sites_.of(stack, std::numeric_limits<std::size_t>::max());
    site.callers.insert(site.callers.begin(), site.place.function);
    return std::move(site.callers);
  }

  // Work that is spread over many functions goes to the innermost caller that has a fair share of it.
  const CallSites::Site& site_of(profile::StackId stack) {
    constexpr double kFairShare = 0.2;
    for (const auto& [slow, ns] : std::exchange(running_, {})) {
      const std::vector<profile::FunctionId> functions = own_functions(slow);
      for (const profile::FunctionId function : std::set(functions.begin(), functions.end())) totals_[function] += ns;
      all_running_ns_ += ns;
    }
    const auto [found, is_new] = known_sites_.try_emplace(stack);
    if (!is_new) return found->second;
    const std::vector<profile::FunctionId> functions = own_functions(stack);
    const auto fair =
        std::ranges::find_if(functions, [&](auto id) { return totals_[id] >= kFairShare * all_running_ns_; });
    if (fair == functions.end()) return found->second = sites_.of(stack);
    for (;; stack = profile_.stacks[stack].caller) {
      const std::vector<profile::SourceLine>& lines = profile_.top_lines(stack);
      if (const auto line = std::ranges::find(lines, *fair, &profile::SourceLine::function); line != lines.end())
        return found->second = {.place = *line,
                                .callers = {fair + 1, fair + std::min<std::ptrdiff_t>(functions.end() - fair, 4)}};
    }
  }

  std::size_t index_of(const Piece& piece) {
    TimeUse use{.activity = piece.activity};
    if (piece.activity == Activity::running || piece.activity == Activity::behind_running) {
      use.place = {.function = site_of(piece.stack).place.function};
    } else if (piece.tally != kNone && piece.activity != Activity::awaiting) {
      const WaitCause& cause = causes_[piece.tally];
      use = {piece.activity, cause.place, cause.under, cause.callers, cause.kind};
    } else if (piece.call != nullptr) {
      use.peer = intervals_.text(*piece.call);
    }
    const profile::SourceLine place = use.place.value_or(profile::SourceLine{kNone});
    const auto [found, is_new] =
        indexes_.try_emplace({use.activity, place.function, place.line, use.under, use.kind, use.peer}, sums_.size());
    if (is_new) sums_.push_back({std::move(use)});
    return found->second;
  }

  TimeUse finish(Sum& sum) {
    std::map<profile::FunctionId, double> functions;
    std::map<std::pair<profile::FunctionId, std::uint32_t>, double> lines;
    for (const auto& [stack, ns] : sum.stacks) {
      const profile::SourceLine& place = site_of(stack).place;
      functions[place.function] += ns;
      lines[{place.function, place.line}] += ns;
    }
    const auto weight = [&](const auto& entry) {
      const profile::SourceLine& place = site_of(entry.first).place;
      return std::tuple(functions[place.function], lines[{place.function, place.line}], entry.second);
    };
    const auto chief = std::ranges::max_element(sum.stacks, {}, weight);
    if (chief != sum.stacks.end() && 2 * std::get<0>(weight(*chief)) > sum.use.slow_ns) {
      sum.use.place = site_of(chief->first).place;
      sum.use.callers = site_of(chief->first).callers;
    }
    sum.use.wakers = sum.wakers.chief_first();
    return std::move(sum.use);
  }

  using Key = std::tuple<Activity, profile::FunctionId, std::uint32_t, std::optional<profile::FunctionId>,
                         std::optional<WaitKind>, std::string>;
  const profile::Profile& profile_;
  const profile::Intervals& intervals_;
  const std::vector<WaitCause>& causes_;
  std::unordered_map<profile::StackId, double> running_;  // that has yet to go into the totals
  std::unordered_map<profile::FunctionId, double> totals_;
  double all_running_ns_ = 0;
  CallSites sites_;
  std::unordered_map<profile::StackId, CallSites::Site> known_sites_;
  std::map<Key, std::size_t> indexes_;
  std::vector<Sum> sums_;
};

}  // namespace
}  // namespace interval_uses

std::string_view state_of(Activity activity) {
  switch (activity) {
    case Activity::running: return "running";
    case Activity::waiting:
    case Activity::for_reply:
    case Activity::awaiting: return "waiting";
    case Activity::unsampled: return "unknown";
    default: return "queued";
  }
}

IntervalTime interval_time(const profile::Profile& profile) {
  using namespace interval_uses;
  Cutter cutter(profile);
  Uses uses(profile, cutter.causes);
  IntervalTime result;
  const std::span<const profile::Interval> all = profile.intervals->all(), slow = profile.intervals->chosen();
  const std::size_t first = std::max(slow.size(), all.size() / 4);
  const std::size_t count = std::max(all.size() - all.size() / 4, first) - first;
  const std::size_t taken = std::min(count, kMostTypical);
  for (const profile::Interval& interval : slow)
    for (const Piece& piece : cutter.cut(interval)) uses.weigh(piece);
  for (std::size_t i = 0; i < taken; ++i) {
    const profile::Interval& interval = all[first + i * count / taken];
    const double share = 1 / static_cast<double>(taken);
    result.typical_ns += share * static_cast<double>(interval.duration());
    for (const Piece& piece : cutter.cut(interval)) uses.add_typical(piece, share);
  }
  for (const profile::Interval& interval : slow) {
    const double share = 1 / static_cast<double>(slow.size());
    result.slow_ns += share * static_cast<double>(interval.duration());
    result.chief_use.push_back(uses.add_slow(cutter.cut(interval), share));
  }
  uses.finish(result);
  return result;
}

}  // namespace skewless::analysis
