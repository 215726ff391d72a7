// Running the baseline and every configuration in shuffled rounds.
#include <algorithm>
#include <numeric>
#include <random>

#include "apps/overhead/child.h"
#include "apps/overhead/experiment.h"
#include "apps/overhead/summary.h"
#include "core/base/clock.h"

namespace skewless::overhead {
namespace {

class RoundRunner {
 public:
  RoundRunner(const Plan& plan, const std::function<void(std::string_view)>& show_progress)
      : plan_(plan), show_progress_(show_progress), run_trial_(begin_trials(plan)) {}

  Ending run_all(Runs& runs) {
    // The estimate of a round's length leaves out the warm-up, which may be far slower.
    for (std::size_t number = 1; number <= plan_.warmup_rounds; ++number) {
      const std::vector<Run> round = run_round(fmt::format("warm-up {}", number));
      if (!is_time_spent()) continue;
      if (!plan_.may_end_after_one) break;
      add(round, runs);
      return Ending::max_time;
    }
    const Nanos measuring_since = now();
    for (;;) {
      const std::string of_all = plan_.rounds == 0 ? "" : fmt::format(" of {}", plan_.rounds);
      add(run_round(fmt::format("round {}{}", runs.rounds() + 1, of_all)), runs);
      if (const auto ending = ending_after(runs, (now() - measuring_since) / std::ssize(runs.baseline))) return *ending;
    }
  }

 private:
  static void add(const std::vector<Run>& round, Runs& runs) {
    for (std::size_t index = 0; index < runs.configurations.size(); ++index)
      runs.configurations[index].push_back(round[index]);
    runs.baseline.push_back(round.back());
  }

  bool is_time_spent() const { return plan_.max_time != 0 && now() - began_ > plan_.max_time; }

  // A run of each configuration, and last that of the baseline.
  std::vector<Run> run_round(const std::string& title) {
    std::vector<std::size_t> order(plan_.configurations.size() + 1);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    std::vector<Run> round(order.size());
    for (std::size_t position = 0; position < order.size(); ++position) {
      const std::size_t index = order[position];
      const Configuration& configuration =
          index < plan_.configurations.size() ? plan_.configurations[index] : plan_.baseline;
      show_progress_(fmt::format("{}, {:.0f} s: {}", title, to_seconds(now() - began_), configuration.name));
      round[index] = run_trial_(configuration);
      round[index].position = position;
    }
    return round;
  }

  std::optional<Ending> ending_after(const Runs& runs, Nanos round_time) const {
    if (runs.rounds() < kFewestRounds)
      return plan_.may_end_after_one && is_time_spent() ? std::optional(Ending::max_time) : std::nullopt;
    if (runs.rounds() == plan_.rounds) return Ending::runs;
    if (plan_.rounds == 0 && (plan_.is_settled ? plan_.is_settled(runs) : has_reached_precision(plan_, runs)))
      return Ending::precision;
    if (plan_.max_time != 0 && now() + round_time - began_ > plan_.max_time) return Ending::max_time;
    return std::nullopt;
  }

  const Plan& plan_;
  const std::function<void(std::string_view)>& show_progress_;
  RunTrial run_trial_;
  std::mt19937 random_{std::random_device{}()};
  Nanos began_ = now();
};

}  // namespace

Runs run_rounds(const Plan& plan, const std::function<void(std::string_view)>& show_progress) {
  RoundRunner runner(plan, show_progress);
  Runs runs;
  runs.configurations.resize(plan.configurations.size());
  try {
    runs.ending = runner.run_all(runs);
  } catch (const Interrupted& interrupted) {
    runs.ending = Ending::interrupted;
    runs.signal = interrupted.signal;
  } catch (const Error&) {
    runs.ending = Ending::failed;
    runs.error = std::current_exception();
  }
  show_progress("");
  return runs;
}

}  // namespace skewless::overhead
