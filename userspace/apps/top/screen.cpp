#include "apps/top/screen.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

#include <array>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "core/base/error.h"

namespace skewless::cli {
namespace {

// As wide as the screen: a line that is longer would wrap, and a shorter one would end its highlight early.
std::wstring fitted(const std::string& text, std::size_t columns) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(std::min(std::mbstowcs(wide.data(), text.c_str(), wide.size()), wide.size()));
  std::size_t used = 0, kept = 0;
  for (; kept < wide.size(); ++kept) {
    const auto width = static_cast<std::size_t>(std::abs(wcwidth(wide[kept])));
    if (used + width > columns) break;
    used += width;
  }
  return wide.substr(0, kept) + std::wstring(columns - used, L' ');
}

}  // namespace

Screen::Screen(int keyboard) : keyboard_(fdopen(keyboard, "r"), fclose) {
  std::setlocale(LC_CTYPE, "C.UTF-8");
  screen_ = keyboard_ ? newterm(nullptr, stdout, keyboard_.get()) : nullptr;
  if (screen_ == nullptr)
    fail("cannot draw on this terminal. Set TERM to one that terminfo knows, such as xterm, or pipe the output.");
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(25);
}

Screen::~Screen() {
  endwin();
  delscreen(screen_);
}

std::size_t Screen::rows() { return static_cast<std::size_t>(LINES); }
std::size_t Screen::columns() { return static_cast<std::size_t>(COLS); }

void Screen::draw(const std::vector<ScreenLine>& lines) {
  constexpr std::array<attr_t, 4> kStyles{A_NORMAL, A_BOLD, A_DIM, A_REVERSE};
  werase(stdscr);
  for (std::size_t row = 0; row < std::min(lines.size(), rows()); ++row) {
    wattr_set(stdscr, kStyles.at(static_cast<std::size_t>(lines[row].style)), 0, nullptr);
    mvwaddwstr(stdscr, static_cast<int>(row), 0, fitted(lines[row].text, columns()).c_str());
  }
  wrefresh(stdscr);
}

std::optional<int> Screen::next_key() {
  switch (const int code = wgetch(stdscr)) {
    case ERR: return std::nullopt;
    case KEY_UP: return key::up;
    case KEY_DOWN: return key::down;
    case KEY_PPAGE: return key::page_up;
    case KEY_NPAGE: return key::page_down;
    case KEY_HOME: return key::home;
    case KEY_END: return key::end;
    case KEY_LEFT: return key::left;
    case KEY_RIGHT: return key::right;
    case KEY_ENTER:
    case '\r':
    case '\n': return key::enter;
    case KEY_BACKSPACE:
    case '\b':
    case '\x7f': return key::backspace;
    case '\x1b': return key::escape;
    default: return code < key::up ? code : key::resized;  // any other key only has the screen drawn again
  }
}

}  // namespace skewless::cli
