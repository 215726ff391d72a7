// Text for stdout that fits the terminal. A pipe gets it whole and plain.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skewless::cli {

// Writes to stdout, or throws.
void print(std::string_view text);

// In bold on a terminal, unless NO_COLOR is set.
void print_heading(std::string_view text);

// "TOPIC  TEXT", with the text wrapped under itself.
void print_topic(std::string_view topic, std::string_view text);

class Table {
 public:
  // The first `numbers` columns are aligned right. The others are text, and are cut where the terminal is too narrow.
  Table(std::vector<std::string> headings, std::size_t numbers) : rows_{std::move(headings)}, numbers_(numbers) {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  // After an empty line and its title. `left_out` rows are owned up to.
  void print(std::string_view title, std::size_t left_out = 0) const;

 private:
  std::vector<std::size_t> column_widths() const;

  std::vector<std::vector<std::string>> rows_;
  std::size_t numbers_;
};

}  // namespace skewless::cli
