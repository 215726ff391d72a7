#include "apps/cli/messages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>

#include "core/base/files.h"
#include "core/base/text.h"

namespace skewless::cli {
namespace {

bool status_is_shown = false;

void print_over_status(const std::string& text) {
  // A closed stderr is no reason to fail a capture.
  static_cast<void>(write_all(STDERR_FILENO, status_is_shown ? "\r\033[K" + text : text));
}

void say_line(const std::string& line) {
  print_over_status(line + "\n");
  status_is_shown = false;
}

// Nothing if the stream is no terminal, and 0 if the terminal does not tell.
std::optional<unsigned> terminal_columns(int stream) {
  winsize window{};
  if (ioctl(stream, TIOCGWINSZ, &window) != 0) return std::nullopt;
  return window.ws_col;
}

}  // namespace

void say(std::string_view text) { say_line("skewless: " + printable(text)); }

void say_table(const report::Table& table) {
  const unsigned columns = terminal_columns(STDERR_FILENO).value_or(0);
  for (const std::string& line : table.lines(columns > 0 ? columns : report::TextStyle::kUnlimited))
    say_line(printable(line));
}

void show_status(std::string_view text) {
  const std::optional<unsigned> columns = terminal_columns(STDERR_FILENO);
  if (!columns || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;
  // A line that wraps could not be erased.
  print_over_status(printable(printable(text).substr(0, *columns > 8 ? *columns - 8 : 72U)));
  status_is_shown = !text.empty();
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) check(-1, "write to standard output");
}

report::TextWriter stdout_writer() {
  const std::optional<unsigned> columns = terminal_columns(STDOUT_FILENO);
  if (!columns) return {print, {}};
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  const bool plain =
      (no_color != nullptr && *no_color != '\0') || (terminal != nullptr && std::string_view(terminal) == "dumb");
  return {print, {.columns = *columns > 0 ? *columns : 80U, .colour = !plain}};
}

}  // namespace skewless::cli
