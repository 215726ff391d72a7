// The viewer of `top` on a terminal.
#pragma once

#include <termios.h>

#include <array>

#include "core/base/fd.h"
#include "read/analysis/ranking.h"
#include "read/symbols/symbolize.h"

namespace skewless::cli {

// The terminal, shared between the collector and its viewer. What the collector and the command would write over the
// screen goes to a pipe, and is shown once the screen is closed.
class TopTerminal {
 public:
  // Whether stdout is a terminal that can be drawn on.
  static bool is_available();

  TopTerminal();
  TopTerminal(const TopTerminal&) = delete;
  // For after the viewer has exited. Puts back the streams, and the terminal's modes.
  ~TopTerminal();

  // In the viewer: shows the intervals that come over `channel` until the user quits or the collector ends.
  void run_viewer(Fd channel, symbols::SymbolizeOptions options, analysis::By order, std::size_t last_rows);

  // In the collector: takes the terminal from the standard streams.
  void divert_streams();
  // For a viewer that had no chance to close its screen.
  void leave_screen() const;

 private:
  Fd keyboard_;
  termios modes_{};
  Fd diverted_, diverting_;  // the pipe's ends
  std::array<Fd, 3> streams_;
};

}  // namespace skewless::cli
