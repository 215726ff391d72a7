// A scripted recording, and the commands that read it.
#pragma once

#include "support/json_rows.h"
#include "support/scripted.h"
#include "support/shell.h"

namespace skewless::test {

struct Reading {
  TempDir directory;
  ScriptedRecording script;

  explicit Reading(const recording::Capture& capture = ScriptedRecording::usual_capture()) : script(capture) {}
  void save() { script.save(directory / "p.skl"); }
  Outcome skewless(const std::string& arguments) const { return run("skewless " + arguments, directory.path()); }
  Json report(const std::string& options = "") const {
    return parse_json(must("skewless report p.skl --json " + options, directory.path()));
  }
  std::string folded(const std::string& options = "") const {
    return must("skewless export p.skl -o p.folded " + options + " && LC_ALL=C sort p.folded", directory.path());
  }
};

}  // namespace skewless::test
