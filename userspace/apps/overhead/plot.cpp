// The intervals as an SVG: a row for each measure of each configuration, on one axis.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "apps/overhead/formats.h"
#include "core/base/text.h"

namespace skewless::overhead {
namespace {

constexpr int kPlotWidth = 900;
constexpr int kAxisLeft = 130;
constexpr int kAxisRight = 660;
constexpr int kRowHeight = 22;
constexpr int kMargin = 16;

struct PlotRow {
  std::string label;
  std::optional<Interval> interval;  // none: a configuration's heading
};

struct Axis {
  double low = 0;
  double high = 0;
  double step = 0;

  double x(double value) const { return kAxisLeft + (value - low) / (high - low) * (kAxisRight - kAxisLeft); }
};

std::vector<PlotRow> rows_of(const Summary& summary) {
  std::vector<PlotRow> rows;
  for (const Finding& finding : summary.configurations) {
    rows.push_back({finding.name});
    if (summary.plan.pid != 0) {
      rows.push_back({"CPU use", finding.cpu_points});
      continue;
    }
    for (const auto& [measure, overhead] : finding.overheads) rows.push_back({title_of(measure), overhead});
  }
  return rows;
}

// Holds zero and every interval, in steps of 1, 2 or 5 times a power of ten.
Axis axis_for(const std::vector<PlotRow>& rows) {
  double low = 0;
  double high = 0.01;
  for (const PlotRow& row : rows) {
    if (!row.interval) continue;
    low = std::min(low, row.interval->low);
    high = std::max(high, row.interval->high);
  }
  const double rough = (high - low) / 7;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
  return {std::floor(low / step) * step, std::ceil(high / step) * step, step};
}

std::string svg_label(double x, int y, std::string_view raw, std::string_view attributes = "") {
  std::string text;
  for (const char c : printable(raw))
    text += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return fmt::format("<text x='{:.1f}' y='{}' {}>{}</text>\n", x, y + 4, attributes, text);
}

std::string svg_line(double x1, int y1, double x2, int y2, std::string_view colour, int width) {
  return fmt::format("<line x1='{:.1f}' y1='{}' x2='{:.1f}' y2='{}' stroke='{}' stroke-width='{}'/>\n", x1, y1, x2, y2,
                     colour, width);
}

}  // namespace

std::string as_svg(const Summary& summary) {
  const std::vector<PlotRow> rows = rows_of(summary);
  const Axis axis = axis_for(rows);
  const char* unit = summary.plan.pid != 0 ? " points" : "%";
  const int top = kMargin + kRowHeight;
  const int bottom = top + static_cast<int>(rows.size() + 1) * kRowHeight;

  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n",
      kPlotWidth, bottom + 2 * kRowHeight + kMargin);
  svg += svg_label(kMargin, kMargin, headline(summary, summary.plan.shares_arguments), "font-size='15'");
  for (long tick = std::lround(axis.low / axis.step); tick <= std::lround(axis.high / axis.step); ++tick) {
    const double value = static_cast<double>(tick) * axis.step;
    svg += svg_line(axis.x(value), top, axis.x(value), bottom, tick == 0 ? "#888" : "#e8e8e8", 1);
    svg += svg_label(axis.x(value), bottom + kRowHeight / 2, fmt::format("{:g}", value), "text-anchor='middle'");
  }
  svg += svg_label((kAxisLeft + kAxisRight) / 2.0, bottom + kRowHeight * 3 / 2,
                   fmt::format("{}, with 95% intervals; grey is not distinguishable from noise",
                               summary.plan.pid != 0 ? "added percent of a core" : "percent worse than the baseline"),
                   "text-anchor='middle' fill='#555'");
  int y = top;
  for (const PlotRow& row : rows) {
    y += kRowHeight;
    if (!row.interval) {
      svg += svg_label(kMargin, y, row.label, "font-weight='bold'");
      continue;
    }
    const char* colour = row.interval->includes_zero() ? "#999" : "#1764ab";
    svg += svg_label(2 * kMargin, y, row.label);
    svg += svg_line(axis.x(row.interval->low), y, axis.x(row.interval->high), y, colour, 3);
    svg += fmt::format("<circle cx='{:.1f}' cy='{}' r='5' fill='{}'/>\n", axis.x(row.interval->value), y, colour);
    svg += svg_label(kAxisRight + kMargin, y, to_text(*row.interval, unit));
  }
  return svg + "</svg>\n";
}

}  // namespace skewless::overhead
