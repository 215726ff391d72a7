#include "apps/cli/messages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/text.h"

#include <cstdlib>

namespace skewless::cli {
namespace {

bool status_is_shown = false;

void print_over_status(const std::string& text) {
  // A closed stderr is no reason to fail a capture.
  static_cast<void>(write_all(STDERR_FILENO, status_is_shown ? "\r\033[K" + text : text));
}

}  // namespace

void say(std::string_view text) {
  print_over_status("skewless: " + printable(text) + "\n");
  status_is_shown = false;
}

void say_table(const report::Table& table) {
  winsize window{};
  const bool has_width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  for (const std::string& line : table.lines(has_width ? window.ws_col : report::TextStyle::kUnlimited)) {
    print_over_status(printable(line) + "\n");
    status_is_shown = false;
  }
}

void show_status(std::string_view text) {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;
  // A line that wraps could not be erased.
  print_over_status(printable(printable(text).substr(0, window.ws_col > 8 ? window.ws_col - 8U : 72U)));
  status_is_shown = !text.empty();
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) check(-1, "write to standard output");
}

report::TextWriter stdout_writer() {
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0) return {print, {}};
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  const bool plain =
      (no_color != nullptr && *no_color != '\0') || (terminal != nullptr && std::string_view(terminal) == "dumb");
  return {print, {.columns = window.ws_col > 0 ? window.ws_col : 80U, .colour = !plain}};
}

}  // namespace skewless::cli
