// Runs two commands in turns until it is clear whether the second is slower, and then finds out where.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/overhead/summary.h"
#include "read/analysis/comparison.h"
#include "read/report/text_writer.h"

namespace skewless::gate {

using overhead::Measure;  // cpu or wall

struct Request {
  std::string before;  // shell text
  std::string after;
  std::string prepare;
  double limit_percent = 0;
  Measure measure = Measure::cpu;
  Nanos max_time = 0;
  std::size_t warmup_rounds = 1;
  analysis::By by = analysis::By::self;
  bool always_records = false;  // even if nothing has changed
};

// Seconds, round by round.
struct Times {
  std::vector<double> before;
  std::vector<double> after;
  analysis::Verdict verdict;
};

// The verdict rests on runs without a profiler. The functions come from further, recorded ones.
class Result {
 public:
  // Throws if a command fails.
  Result(const Request& asked, const std::function<void(std::string_view)>& show_progress);
  Result(const Result&) = delete;

  const Times& times(Measure measure) const { return measure == Measure::cpu ? cpu : wall; }
  const Times& judged() const { return times(request.measure); }
  std::size_t rounds() const { return cpu.before.size(); }
  std::size_t recorded_rounds() const { return recorded_before_.size(); }
  // The --max-time that would settle an unclear verdict.
  std::optional<double> seconds_needed() const;
  // How much of the change the listed changes in self time make up, if there clearly is one.
  std::optional<double> share_explained() const;

  const Request& request;
  Times cpu;
  Times wall;
  int signal = 0;  // that interrupted it; there may then be no rounds
  std::optional<analysis::Comparison> comparison;
  analysis::Diff functions;  // if there is a comparison
  analysis::Diff by_self;
  std::vector<std::string> warnings;

 private:
  void time_rounds(const std::function<void(std::string_view)>& show_progress);
  void record_rounds(const std::function<void(std::string_view)>& show_progress);

  Nanos began_;
  double seconds_per_round_ = 0;
  std::vector<profile::Profile> recorded_before_;
  std::vector<profile::Profile> recorded_after_;
};

// A function is listed if it has changed by this much of its time.
inline constexpr double kLeastListedPercent = 5;
// The functions are tested after so many recorded rounds, until they explain the change.
inline constexpr std::array<std::size_t, 3> kLooks{10, 20, 40};
inline constexpr double kFalseAlarmRateOfLook = analysis::kFalseAlarmRate / kLooks.size();

// One or two sentences: the outcome and, if it is unclear, what it would take.
std::string verdict_text(const Result& result);

void write_text(const Result& result, const report::TextWriter& out);
// For a pull request's comment. It leaves out the commands, which may hold secrets.
std::string as_markdown(const Result& result);
std::string as_json(const Result& result);

}  // namespace skewless::gate
