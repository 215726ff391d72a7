#include "read/analysis/interval_time.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <set>
#include <tuple>

#include "read/analysis/interval_cutter.h"

namespace skewless::analysis {
namespace {

constexpr profile::FunctionId kNoFunction = ~0U;
constexpr std::size_t kMostTypical = 20'000;

// Sums pieces by what a reader would call one cause.
class Uses {
 public:
  // `running` has the time of each stack in the slow intervals.
  Uses(const profile::Profile& profile, const std::vector<WaitCause>& causes,
       const std::unordered_map<profile::StackId, double>& running)
      : profile_(profile), intervals_(*profile.intervals), causes_(causes), sites_(profile) {
    for (const auto& [stack, ns] : running) {
      const std::vector<profile::FunctionId> functions = own_functions(stack);
      for (const profile::FunctionId function : std::set(functions.begin(), functions.end())) totals_[function] += ns;
      all_running_ns_ += ns;
    }
  }

  void add_typical(const IntervalPiece& piece, double share) {
    sums_[index_of(piece)].use.typical_ns += share * piece.ns;
  }

  // Gives the use that has the most beyond the typical.
  std::size_t add_slow(const profile::Interval& interval, const std::vector<IntervalPiece>& pieces, double share) {
    std::map<std::size_t, double> own;
    for (const IntervalPiece& piece : pieces) {
      const std::size_t index = index_of(piece);
      Sum& sum = sums_[index];
      own[index] += piece.ns;
      sum.use.slow_ns += share * piece.ns;
      sum.use.is_inferred |= piece.is_inferred;
      if (piece.stack != 0) sum.stacks[piece.stack] += share * piece.ns;
      if (piece.tally != IntervalPiece::kNoTally) sum.wakers.add(causes_[piece.tally], share * piece.ns);
    }
    for (const auto& [index, ns] : own) {
      sums_[index].use.intervals += ns > 0 ? 1 : 0;
      if (ns > 0) add_reply(interval, sums_[index], share * ns);
    }
    return std::ranges::max_element(own, {},
                                    [&](const auto& entry) { return entry.second - sums_[entry.first].use.typical_ns; })
        ->first;
  }

  void finish(IntervalTime& result) {
    compare_timers();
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
    std::map<std::tuple<profile::FunctionId, std::uint32_t, std::optional<profile::FunctionId>>, Replier> repliers;
    double replied_ns = 0;  // the whole of which those have shares
  };

  // Only slow requests have the stack of their reply, so a use is not split by its repliers.
  void add_reply(const profile::Interval& interval, Sum& sum, double ns) {
    using enum Activity;
    if (std::ranges::count(std::array{awaiting, until_timer, for_reply, unmounted}, sum.use.activity) == 0) return;
    const profile::StackId reply = profile_.waits.tasks[interval.thread].reply_at(interval.end);
    sum.replied_ns += ns;
    if (reply == 0 && intervals_.name() == recording::kRequestMarker) sum.use.share_without_reply += ns;
    const std::vector<profile::SourceLine> lines = sites_.application_lines(reply);
    if (lines.empty()) return;
    const Replier replier{lines[0], lines.size() > 1 ? std::optional(lines[1].function) : std::nullopt};
    sum.repliers.try_emplace({lines[0].function, lines[0].line, replier.caller}, replier).first->second.share += ns;
  }

  // Typical requests seldom have the stack that would show their timers, so what they await beyond the slow ones may
  // be that.
  void compare_timers() {
    const auto activity_of = [](const Sum& sum) { return sum.use.activity; };
    const auto unknown = std::ranges::find(sums_, Activity::awaiting, activity_of);
    const auto timers = std::ranges::find(sums_, Activity::until_timer, activity_of);
    if (unknown == sums_.end() || timers == sums_.end()) return;
    const double ns = std::max(0.0, std::min(-unknown->use.extra_ns(), timers->use.extra_ns()));
    unknown->use.typical_ns -= ns;
    timers->use.typical_ns += ns;
  }

  std::vector<profile::FunctionId> own_functions(profile::StackId stack) {
    CallSites::Site site = sites_.of(stack, std::numeric_limits<std::size_t>::max());
    site.callers.insert(site.callers.begin(), site.place.function);
    return std::move(site.callers);
  }

  // Work that is spread over many functions goes to the innermost caller that has a fair share of it.
  const CallSites::Site& site_of(profile::StackId stack) {
    constexpr double kFairShare = 0.2;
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

  std::size_t index_of(const IntervalPiece& piece) {
    TimeUse use{.activity = piece.activity};
    if (piece.activity == Activity::running || piece.activity == Activity::behind_running) {
      use.place = {.function = site_of(piece.stack).place.function};
    } else if (piece.tally != IntervalPiece::kNoTally && piece.activity != Activity::awaiting &&
               piece.activity != Activity::until_timer) {
      const WaitCause& cause = causes_[piece.tally];
      use = {piece.activity, cause.place, cause.under, cause.callers, cause.kind};
    } else if (piece.call != nullptr) {
      use.peer = intervals_.text(*piece.call);
    }
    const profile::SourceLine place = use.place.value_or(profile::SourceLine{kNoFunction});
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
    for (const auto& [key, replier] : sum.repliers) sum.use.repliers.emplace_back(replier).share /= sum.replied_ns;
    if (sum.replied_ns > 0) sum.use.share_without_reply /= sum.replied_ns;
    std::ranges::stable_sort(sum.use.repliers, std::greater{}, &Replier::share);
    sum.use.wakers = sum.wakers.chief_first();
    std::erase_if(sum.use.wakers, [](const Waker& waker) { return waker.total_ns <= 0; });
    return std::move(sum.use);
  }

  using Key = std::tuple<Activity, profile::FunctionId, std::uint32_t, std::optional<profile::FunctionId>,
                         std::optional<WaitKind>, std::string>;
  const profile::Profile& profile_;
  const profile::Intervals& intervals_;
  const std::vector<WaitCause>& causes_;
  std::unordered_map<profile::FunctionId, double> totals_;
  double all_running_ns_ = 0;
  CallSites sites_;
  std::unordered_map<profile::StackId, CallSites::Site> known_sites_;
  std::map<Key, std::size_t> indexes_;
  std::vector<Sum> sums_;
};

}  // namespace

std::string_view state_of(Activity activity) {
  switch (activity) {
    case Activity::running: return "running";
    case Activity::waiting:
    case Activity::for_reply:
    case Activity::unmounted:
    case Activity::until_timer:
    case Activity::awaiting: return "waiting";
    case Activity::unread:
    case Activity::unsampled: return "unknown";
    default: return "queued";
  }
}

IntervalTime interval_time(const profile::Profile& profile) {
  const std::vector<WaitCause> causes = wait_causes(profile);
  const IntervalCutter cut = interval_cutter(profile, causes);
  IntervalTime result;
  const std::span<const profile::Interval> all = profile.intervals->all(), slow = profile.intervals->chosen();
  const std::size_t first = std::max(slow.size(), all.size() / 4);
  const std::size_t count = std::max(all.size() - all.size() / 4, first) - first;
  const std::size_t taken = std::min(count, kMostTypical);
  std::unordered_map<profile::StackId, double> running;
  for (const profile::Interval& interval : slow)
    for (const IntervalPiece& piece : cut(interval))
      if (piece.stack != 0) running[piece.stack] += piece.ns;
  Uses uses(profile, causes, running);
  for (std::size_t i = 0; i < taken; ++i) {
    const profile::Interval& interval = all[first + i * count / taken];
    const double share = 1 / static_cast<double>(taken);
    result.typical_ns += share * static_cast<double>(interval.duration());
    for (const IntervalPiece& piece : cut(interval)) uses.add_typical(piece, share);
  }
  for (const profile::Interval& interval : slow) {
    const double share = 1 / static_cast<double>(slow.size());
    result.slow_ns += share * static_cast<double>(interval.duration());
    result.chief_use.push_back(uses.add_slow(interval, cut(interval), share));
  }
  uses.finish(result);
  return result;
}

}  // namespace skewless::analysis
