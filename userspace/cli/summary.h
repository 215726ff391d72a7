// What the terminal shows of a capture, and of writing its files.
#pragma once

#include "export/formats.h"
#include "session/observer.h"

namespace skewless::cli {

class TerminalObserver : public session::Observer {
 public:
  void notice(std::string_view text) override;
  void status(std::string_view text) override;
  void progress(Nanos elapsed, const collect::Progress& progress) override;
  void finished(const profile::Profile& profile, const std::vector<std::string>& files) override;
};

// One output, with a status line meanwhile.
void write_and_publish(const profile::Profile& profile, OutputFile& output, const exporting::Options& options = {});

}  // namespace skewless::cli
