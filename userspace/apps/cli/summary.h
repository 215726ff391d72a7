// What the terminal shows of a capture.
#pragma once

#include "apps/record/observer.h"
#include "read/formats/formats.h"

namespace skewless::cli {

class TerminalObserver : public session::Observer {
 public:
  enum class Ending : std::uint8_t {
    answer,    // the busiest functions, a line on the samples, and the next command
    one_line,  // for one profile of many
    account,   // everything
  };
  explicit TerminalObserver(Ending ending = Ending::answer, bool jit = false) : ending_(ending), jit_(jit) {}

  void notice(std::string_view text) override;
  void detail(std::string_view text) override;
  void status(std::string_view text) override;
  void progress(Nanos elapsed, const pipeline::Progress& progress) override;
  void finished(const profile::Profile& profile, const std::vector<std::string>& files) override;

 private:
  Ending ending_;
  bool jit_;
};

// One line on the samples, their stacks and their overhead.
std::string samples_text(const profile::Account& account);

}  // namespace skewless::cli
