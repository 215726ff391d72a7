#include "read/report/text_writer.h"

#include <fmt/format.h>

#include <numeric>
#include <sstream>
#include <utility>

namespace skewless::report {
namespace {

// In columns, as fmt pads: it knows that some characters take two.
std::size_t width_of(std::string_view text) {
  const std::size_t ample = 2 * text.size();
  return ample - (fmt::formatted_size("{:{}}", text, ample) - text.size());
}

std::string cut_to(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::size_t characters = width - 1;
  while (width_of(fmt::format("{:.{}}", text, characters)) >= width) --characters;
  return fmt::format("{:.{}}…", text, characters);
}

}  // namespace

std::string TextWriter::styled(std::string_view text, std::string_view code) const {
  return style_.colour ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
}

void TextWriter::heading(std::string_view text) const { sink_(styled(cut_to(text, style_.columns), "1") + "\n"); }

void TextWriter::table(std::string_view title, const Table& table, std::size_t left_out) const {
  std::string text;
  for (const std::string& line : table.lines(style_.columns)) text += (text.empty() ? styled(line, "2") : line) + "\n";
  left_out += table.left_out();
  if (left_out > 0) text += styled(fmt::format("  and {} more (--top N)", left_out), "2") + "\n";
  sink_("\n");
  heading(title);
  sink_(text);
}

void TextWriter::topic(std::string_view topic, std::string_view text) const {
  constexpr std::size_t kIndent = 12;
  const std::size_t room = std::max(style_.columns, 2 * kIndent) - kIndent;
  std::istringstream words{std::string(text)};
  std::string line;
  const auto end_line = [&] {
    sink_(fmt::format("  {:<{}}{}\n", std::exchange(topic, ""), kIndent - 2, cut_to(std::exchange(line, ""), room)));
  };
  for (std::string word; words >> word;) {
    if (!line.empty() && cuts_lines() && width_of(line) + 1 + width_of(word) > room) end_line();
    line += (line.empty() ? "" : " ") + word;
  }
  end_line();
}

std::vector<std::size_t> Table::column_widths(std::size_t room) const {
  std::vector<std::size_t> widths(rows_.front().size());
  for (const std::vector<std::string>& row : rows_)
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  std::size_t used = std::accumulate(widths.begin(), widths.end(), 2 * widths.size());
  // The last column is the one that matters, so it gets twice the room of another.
  const auto claim = [&](std::size_t column) { return widths[column] * (column + 1 == widths.size() ? 1 : 2); };
  for (; used > room; --used) {
    std::size_t widest = numbers_;
    for (std::size_t column = numbers_; column < widths.size(); ++column)
      if (claim(column) > claim(widest)) widest = column;
    if (widths[widest] <= 2) break;
    --widths[widest];
  }
  return widths;
}

std::vector<std::string> Table::lines(std::size_t columns) const {
  const std::vector<std::size_t> widths = column_widths(columns);
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : rows_) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string cell = cut_to(row[column], widths[column]);
      if (column < numbers_)
        line += fmt::format("  {:>{}}", cell, widths[column]);
      else
        line += fmt::format("  {:<{}}", cell, column + 1 == widths.size() ? 0 : widths[column]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace skewless::report
