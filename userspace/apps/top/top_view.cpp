#include "apps/top/top_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "apps/top/top_table.h"
#include "core/base/text.h"

namespace skewless::cli {

void TopView::show(std::shared_ptr<const profile::Profile> profile) {
  newest_ = std::move(profile);
  if (paused_ && shown_) return;
  shown_ = newest_;
  rank();
}

void TopView::rank() {
  if (!shown_) return;
  const Page& page = pages_.back();
  const bool by_choice = page.what == analysis::Ranked::functions && page.scope.calls.empty();
  rows_ = analysis::rank(*shown_, page.scope, page.what, by_choice ? order_ : analysis::By::total);
  if (page.search.empty()) return;
  std::erase_if(rows_, [&](const analysis::RankedRow& row) {
    return !boost::icontains(row.name.shown, page.search) && !boost::icontains(row.name.library, page.search);
  });
}

std::size_t TopView::selected_index() const {
  const std::optional<analysis::RankedRow>& selected = pages_.back().selected;
  const auto found = std::ranges::find_if(rows_, [&](const analysis::RankedRow& row) {
    return selected && row.name == selected->name && row.pid == selected->pid && row.tid == selected->tid;
  });
  return found == rows_.end() ? 0 : static_cast<std::size_t>(found - rows_.begin());
}

void TopView::move_selection(std::ptrdiff_t distance) {
  if (rows_.empty()) return;
  const auto index = static_cast<std::size_t>(
      std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(selected_index()) + distance, 0, std::ssize(rows_) - 1));
  pages_.back().selected = index == 0 ? std::nullopt : std::optional(rows_[index]);
}

void TopView::open_selected() {
  if (rows_.empty()) return;
  const analysis::RankedRow& row = rows_[selected_index()];
  Page next{.scope = pages_.back().scope, .task = pages_.back().task};
  if (pages_.back().what == analysis::Ranked::functions) {
    next.scope.calls.push_back(row.name);
  } else {
    next.scope.pid = row.pid;
    next.scope.tid = row.tid;
    next.task = row.tid != 0 ? fmt::format("thread {} ({})", row.name.name, row.tid)
                             : fmt::format("process {} ({})", row.name.name, row.pid);
  }
  pages_.push_back(std::move(next));
}

void TopView::go_back() {
  if (!pages_.back().search.empty()) return pages_.back().search.clear();
  pages_.pop_back();
  if (pages_.empty()) pages_.emplace_back();
}

void TopView::switch_to(analysis::Ranked what) {
  Page& page = pages_.back();
  page = {.what = what, .scope = page.scope, .task = page.task};
}

void TopView::type_search(int pressed) {
  std::string& search = pages_.back().search;
  if (pressed == key::escape) search.clear();
  if (pressed == key::escape || pressed == key::enter) typing_ = false;
  if (pressed >= ' ' && pressed < key::up) search += static_cast<char>(pressed);
  if (pressed != key::backspace) return;
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (!search.empty() && continues_character(search.back())) search.pop_back();
  if (!search.empty()) search.pop_back();
}

TopView::Action TopView::press(int pressed) {
  using enum analysis::Ranked;
  using enum analysis::By;
  if (pressed != key::resized) message_.clear();
  if (typing_) {
    type_search(pressed);
    rank();
    return Action::none;
  }
  const auto room = static_cast<std::ptrdiff_t>(room_);
  switch (pressed) {
    case 'q': return Action::quit;
    case 'w': return Action::save;
    case 'k':
    case key::up: move_selection(-1); break;
    case 'j':
    case key::down: move_selection(1); break;
    case key::page_up: move_selection(-room); break;
    case key::page_down: move_selection(room); break;
    case key::home: move_selection(-std::ssize(rows_)); break;
    case key::end: move_selection(std::ssize(rows_)); break;
    case 'c':
    case key::right:
    case key::enter: open_selected(); break;
    case key::left:
    case key::backspace:
    case key::escape: go_back(); break;
    case 'f': switch_to(functions); break;
    case 't': switch_to(pages_.back().what == threads ? functions : threads); break;
    case 'p': switch_to(pages_.back().what == processes ? functions : processes); break;
    case 's': order_ = order_ == self ? total : self; break;
    case '/': typing_ = true; break;
    case ' ':
      paused_ = !paused_;
      if (!paused_) shown_ = newest_;
      break;
    default: break;
  }
  rank();
  return Action::none;
}

std::string TopView::title() const {
  const Page& page = pages_.back();
  const bool lists_functions = page.what == analysis::Ranked::functions;
  std::string text = page.what == analysis::Ranked::threads ? "threads" : "processes";
  if (lists_functions) text = order_ == analysis::By::self ? "functions by self time" : "functions by total time";
  for (const analysis::FunctionName& call : page.scope.calls) {
    const bool first = &call == &page.scope.calls.front();
    if (first && lists_functions)
      text = "callers of ";
    else
      text += first ? " that call " : " ← ";
    text += call.shown;
  }
  if (!page.task.empty()) text += ", in " + page.task;
  if (!page.search.empty()) text += ", matching '" + printable(page.search) + "'";
  return paused_ ? "PAUSED  " + text : text;
}

std::vector<ScreenLine> TopView::lines(std::size_t height, std::size_t width) {
  using enum ScreenLine::Style;
  constexpr std::size_t kOtherLines = 6;
  if (!shown_) return {};
  room_ = std::max(height, kOtherLines + 1) - kOtherLines;
  const std::size_t selected = selected_index();
  first_row_ = std::clamp(first_row_, selected - std::min(selected, room_ - 1), selected);
  const auto visible = std::span(rows_).subspan(first_row_, std::min(room_, rows_.size() - first_row_));

  std::vector<ScreenLine> lines{
      {"skewless top  " + printable(shown_->account.capture.target), bold}, {interval_text(*shown_)}, {title(), bold}};
  const std::size_t headings = lines.size();
  for (std::string& line : ranking_table(*shown_, visible, pages_.back().what).lines(width))
    lines.push_back({std::move(line), lines.size() == headings ? dim : plain});
  if (rows_.empty())
    lines.push_back({shown_->tallies.empty() ? "  nothing ran in this interval" : "  none in this interval"});
  else
    lines[headings + 1 + selected - first_row_].style = reverse;
  lines.resize(headings + 1 + room_);
  lines.push_back({printable(message_)});
  const char* opens = pages_.back().what == analysis::Ranked::functions ? "callers" : "open";
  lines.push_back(
      {typing_ ? "search: " + printable(pages_.back().search) + "_"
               : fmt::format("enter:{} esc:back s:sort t:threads p:procs /:find space:pause w:save q:quit", opens),
       reverse});
  return lines;
}

}  // namespace skewless::cli
