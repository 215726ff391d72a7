#include "apps/cli/table.h"

#include <sys/ioctl.h>

#include <cstdlib>

#include "core/base/files.h"

namespace skewless::cli {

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
