// A stand-in for Pyroscope on loopback, and pushing scripted recordings to it.
#pragma once

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <map>
#include <optional>
#include <sstream>

#include "apps/record/pushes.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "support/json_rows.h"
#include "support/scripted.h"
#include "support/shell.h"

namespace skewless::test {

struct Notices final : session::Observer {
  void notice(std::string_view text) override { static_cast<void>(write_all(file.get(), text)); }
  void detail(std::string_view) override {}
  void status(std::string_view) override {}
  void progress(Nanos, const pipeline::Progress&) override {}
  void finished(const profile::Profile&, const std::vector<std::string>&) override {}

  Fd file{memfd_create("notices", MFD_CLOEXEC)};  // the child writes to it too
};

struct Pushing {
  TempDir directory;
  TempDir served;
  std::optional<Background> server;

  // Gives "127.0.0.1:PORT".
  std::string start(const std::string& answers = "",
                    const std::string& program = "python3 " + source_path("tests/support/share_server.py")) {
    need("python3");
    spit(served / "requests.jsonl", "");
    server.emplace(fmt::format("exec {} {}", program, answers), served.path());
    wait_until([&] { return server->out().ends_with('\n'); });
    return "127.0.0.1:" + std::to_string(std::stoi(server->out()));
  }
  std::vector<Json> requests() const {
    std::vector<Json> all;
    std::istringstream lines(slurp(served / "requests.jsonl"));
    for (std::string line; std::getline(lines, line) && !lines.eof();) all.push_back(parse_json(line));
    return all;
  }
  // Nanoseconds in `function`, over all profiles of that name that the server has kept.
  std::int64_t stored(const char* name, const char* where, const char* function) const {
    std::int64_t total = 0;
    for (const Json& request : requests())
      if (request.HasMember("labels") && text(request["labels"]["__name__"]) == name &&
          request[where].HasMember(function))
        total += request[where][function].GetInt64();
    return total;
  }

  // Pushes the script as a recording of `length` that has just ended, and gives what was said.
  std::string push(ScriptedRecording& script, const session::Request& request, Nanos length = kSecond) const {
    script.save(directory / "script.skl");
    Notices notices;
    session::Pushes pushes(request, notices);
    const Nanos end = now();
    session::Pushes::Job job = pushes.prepare(open_regular(directory / "script.skl").get(), {end - length, end});
    job.skipped = 0;
    job.start_unix = job.end_unix - length;
    pushes.add(std::move(job));
    wait_until([&] { return pushes.advance(false), !pushes.busy(); });
    return read_at(notices.file.get(), 0, kMiB);
  }
  std::string push_one_sample(const session::Request& request) const {
    ScriptedRecording script;
    script.samples(1, {.thread = 1, .stack = script.stack({"main", "work"})});
    return push(script, request);
  }
  void check_no_overlap() const {
    // Intervals are pushed as their symbols are ready, which need not be in their order.
    std::multimap<std::int64_t, std::int64_t> spans;
    for (const Json& request : requests()) spans.emplace(request["start"].GetInt64(), request["end"].GetInt64());
    std::int64_t covered = 0;
    for (const auto& [start, end] : spans) CHECK(start >= std::exchange(covered, end));
  }
};

}  // namespace skewless::test
