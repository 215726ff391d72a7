#include "cli/table.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "base/files.h"

namespace skewless::cli {
namespace table_layout {
namespace {

constexpr std::size_t kUnlimited = std::size_t{1} << 30;

std::size_t terminal_columns() {
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0) return kUnlimited;
  return window.ws_col > 0 ? window.ws_col : 80;
}

std::string styled(std::string_view text, std::string_view code) {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  if (isatty(STDOUT_FILENO) == 0 || (no_color != nullptr && *no_color != '\0') ||
      (terminal != nullptr && std::string_view(terminal) == "dumb"))
    return std::string(text);
  return fmt::format("\033[{}m{}\033[0m", code, text);
}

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
}  // namespace table_layout

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) check(-1, "write to standard output");
}

void print_heading(std::string_view text) {
  using namespace table_layout;
  print(styled(cut_to(text, terminal_columns()), "1") + "\n");
}

void print_topic(std::string_view topic, std::string_view text) {
  using namespace table_layout;
  constexpr std::size_t kIndent = 12;
  const std::size_t room = std::max(terminal_columns(), 2 * kIndent) - kIndent;
  std::istringstream words{std::string(text)};
  std::string line;
  const auto end_line = [&] {
    print(fmt::format("  {:<{}}{}\n", std::exchange(topic, ""), kIndent - 2, cut_to(std::exchange(line, ""), room)));
  };
  for (std::string word; words >> word;) {
    if (!line.empty() && room < kUnlimited / 2 && width_of(line) + 1 + width_of(word) > room) end_line();
    line += (line.empty() ? "" : " ") + word;
  }
  end_line();
}

std::vector<std::size_t> Table::column_widths() const {
  using namespace table_layout;
  std::vector<std::size_t> widths(rows_.front().size());
  for (const std::vector<std::string>& row : rows_)
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  const std::size_t room = terminal_columns();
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

void Table::print(std::string_view title, std::size_t left_out) const {
  using namespace table_layout;
  const std::vector<std::size_t> widths = column_widths();
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string cell = cut_to(row[column], widths[column]);
      if (column < numbers_)
        line += fmt::format("  {:>{}}", cell, widths[column]);
      else
        line += fmt::format("  {:<{}}", cell, column + 1 == widths.size() ? 0 : widths[column]);
    }
    text += (&row == &rows_.front() ? styled(line, "2") : line) + "\n";
  }
  if (left_out > 0) text += styled(fmt::format("  and {} more (--top N)", left_out), "2") + "\n";
  cli::print("\n");
  print_heading(title);
  cli::print(text);
}

}  // namespace skewless::cli
