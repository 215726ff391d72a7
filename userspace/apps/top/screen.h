// The whole terminal, through ncurses. It is as it was before once this is gone.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct screen;

namespace skewless::cli {

// A byte as it was typed, or one of these.
namespace key {
enum : int { up = 256, down, page_up, page_down, home, end, left, right, enter, backspace, escape, resized };
}

struct ScreenLine {
  enum class Style : std::uint8_t { plain, bold, dim, reverse };
  std::string text;  // printable(); what does not fit is cut
  Style style{};
};

class Screen {
 public:
  // Draws on stdout, and takes over `keyboard`. Throws if TERM is not known.
  explicit Screen(int keyboard);
  Screen(const Screen&) = delete;
  ~Screen();

  static std::size_t rows();
  static std::size_t columns();
  static void draw(const std::vector<ScreenLine>& lines);
  // Never waits.
  static std::optional<int> next_key();

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> keyboard_;
  ::screen* screen_;
};

}  // namespace skewless::cli
