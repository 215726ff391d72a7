// What the runs of an experiment show.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/overhead/experiment.h"

namespace skewless::overhead {

enum class Measure : std::uint8_t { wall, cpu, score };
inline constexpr std::array kMeasures{Measure::wall, Measure::cpu, Measure::score};
const char* name_of(Measure measure);   // in options, JSON and CSV
const char* title_of(Measure measure);  // for people

// In percent of the baseline, with positive meaning worse. A measure that does not apply is absent.
using Overheads = std::map<Measure, Interval>;
std::optional<Interval> overhead_in(const Overheads& overheads, Measure measure);

// Medians over the runs.
struct Typical {
  double wall_seconds = 0;
  double cpu_seconds = 0;
  double cpu_use_percent = 0;  // of one core
  std::optional<double> score;
  double start_ms = 0;  // these three are beyond the baseline's, which are the cost of measuring
  double finish_ms = 0;
  double profiler_cpu_ms = 0;
  double profiler_memory_bytes = 0;
  std::optional<double> estimated_percent;
};

struct Finding {
  std::string name;
  Overheads overheads;
  Interval cpu_points;  // added CPU use, in percent of one core
  Typical typical;
  std::vector<Run> runs;
};

struct Summary {
  Plan plan;
  Ending ending{};
  Finding baseline;  // has no overheads
  std::vector<Finding> configurations;
  std::vector<std::string> warnings;

  std::size_t rounds() const { return baseline.runs.size(); }
};

// Needs kFewestRounds.
Summary summarize(const Plan& plan, const Runs& runs);

bool has_reached_precision(const Plan& plan, const Runs& runs);

// Whether the watched process has a thread that cannot use more CPU time than it does.
bool is_saturated(const Summary& summary);
// A sentence for each interval that lies wholly above the limit.
std::vector<std::string> breaches(const Summary& summary, double limit_percent);

// "+1.20% (+0.80 to +1.61)"
std::string to_text(const Interval& interval, std::string_view unit = "%");

}  // namespace skewless::overhead
