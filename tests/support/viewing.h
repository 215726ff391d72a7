// `view` on a scripted recording, and Python's HTTP client on loopback.
#pragma once

#include <optional>

#include "support/json_rows.h"
#include "support/scripted.h"
#include "support/shell.h"

namespace skewless::test {

struct Viewing {
  TempDir directory;
  std::optional<Background> viewer;
  std::string page;

  Viewing() {
    need("python3");
    ScriptedRecording script;
    script.samples(30, {.thread = 1, .stack = script.stack({"main", "early"})});
    script.samples(20, {.thread = 1, .stack = script.stack({"main", "late"})});
    script.save(directory / "p.skl");
  }
  void start(const std::string& arguments, const std::string& prefix = "") {
    viewer.emplace(fmt::format("exec env -u DISPLAY -u WAYLAND_DISPLAY -u BROWSER {} skewless {}", prefix, arguments),
                   directory.path());
    wait_until([&] { return viewer->out().ends_with('\n'); });
    page = viewer->out().substr(0, viewer->out().size() - 1);
  }
  // Asks for the file that the page would load, and nothing else.
  Json fetch(const std::string& how = "GET", const std::string& prefix = "") const {
    return parse_json(must(fmt::format("{} /usr/bin/python3 - '{}' {} <{}", prefix, page, how,
                                       source_path("tests/support/share_client.py"))));
  }
};

}  // namespace skewless::test
