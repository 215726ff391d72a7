// Headings, topics and tables that fit a terminal.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/sink.h"

namespace skewless::report {

// The default suits a pipe or a file: nothing is cut, wrapped or coloured.
struct TextStyle {
  static constexpr std::size_t kUnlimited = std::size_t{1} << 30;
  std::size_t columns = kUnlimited;
  bool colour = false;
};

class Table {
 public:
  // The first `numbers` columns are aligned right. The others are text, and are cut where the terminal is too narrow.
  Table(std::vector<std::string> headings, std::size_t numbers) : rows_{std::move(headings)}, numbers_(numbers) {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  // The first `top` items, for which the caller is to add rows. The rest count as left out.
  template <typename Items>
  auto limit(const Items& items, std::size_t top) {
    left_out_ = items.size() - std::min(items.size(), top);
    return std::span(items).first(items.size() - left_out_);
  }
  std::size_t left_out() const { return left_out_; }
  // The headings, and then a line for each row.
  std::vector<std::string> lines(std::size_t columns) const;

 private:
  std::vector<std::size_t> column_widths(std::size_t room) const;

  std::vector<std::vector<std::string>> rows_;
  std::size_t numbers_;
  std::size_t left_out_ = 0;
};

class TextWriter {
 public:
  TextWriter(Sink sink, TextStyle style) : sink_(std::move(sink)), style_(style) {}

  bool cuts_lines() const { return style_.columns != TextStyle::kUnlimited; }

  void heading(std::string_view text) const;
  // "TOPIC  TEXT", with the text wrapped under itself.
  void topic(std::string_view topic, std::string_view text) const;
  // After an empty line and its title. It says how many rows are missing: `left_out`, and those past its limit.
  void table(std::string_view title, const Table& table, std::size_t left_out = 0) const;

 private:
  std::string styled(std::string_view text, std::string_view code) const;

  Sink sink_;
  TextStyle style_;
};

}  // namespace skewless::report
