// What `top` shows on a screen, and what its keys do.
#pragma once

#include <memory>

#include "apps/top/screen.h"
#include "read/analysis/ranking.h"

namespace skewless::cli {

class TopView {
 public:
  enum class Action : std::uint8_t { none, save, quit };

  explicit TopView(analysis::By order) : order_(order) {}

  // While paused, it is shown only afterwards.
  void show(std::shared_ptr<const profile::Profile> profile);
  // Until the next key.
  void tell(std::string message) { message_ = std::move(message); }
  Action press(int pressed);
  std::vector<ScreenLine> lines(std::size_t height, std::size_t width);
  analysis::By order() const { return order_; }

 private:
  // Enter leads to another, and Escape back.
  struct Page {
    analysis::Ranked what{};
    analysis::RankingScope scope;
    std::string task;  // the thread or process of the scope, in words
    std::string search;
    // Empty until the user moves it: then the highlight stays on the busiest.
    std::optional<analysis::RankedRow> selected;
  };

  void rank();
  std::size_t selected_index() const;
  void move_selection(std::ptrdiff_t distance);
  void open_selected();
  void go_back();
  void switch_to(analysis::Ranked what);
  void type_search(int pressed);
  std::string title() const;

  std::shared_ptr<const profile::Profile> shown_, newest_;
  std::vector<Page> pages_{1};
  std::vector<analysis::RankedRow> rows_;
  analysis::By order_;
  std::size_t first_row_ = 0;
  std::size_t room_ = 1;  // for rows
  bool paused_ = false;
  bool typing_ = false;
  std::string message_;
};

}  // namespace skewless::cli
