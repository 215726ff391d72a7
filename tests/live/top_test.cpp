// `top`, into a pipe and in a real terminal.
#include <doctest/doctest.h>

#include <csignal>
#include <regex>

#include "support/recorder.h"

namespace skewless::test::top_test {
namespace {

bool matches(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex(pattern));
}

TEST_CASE("into a pipe, top prints a table for each interval") {
  const TempDir directory;
  const std::string out = must("skewless top --interval 0.3 --sort total -- shares 0.8", directory.path());
  INFO(out);
  CHECK(matches(out, "(% CPU, [0-9]+ samples[^]*function\n[^]*){2}"));
  CHECK(matches(out, "% +(100|9[0-9.]+)% +shares +main\n"));
  CHECK(out.find('\033') == std::string::npos);
  CHECK(must("ls -A", directory.path()).empty());

  const Background target("exec chain 1000");
  let_run(target.pid(), 0.01);
  CHECK(matches(must(fmt::format("skewless top -d 500ms -p {}", target.pid())), "function\n.* chain_end\n"));
  CHECK(run(fmt::format("set -o pipefail; skewless top --interval 0.1 -p {} | head -2", target.pid())).status == 0);
  CHECK(run("skewless top -- sh -c 'exit 7'").status == 7);
  CHECK(run("skewless top -p 4194303").status == 125);
}

TEST_CASE("top symbolizes a program that is gone, and does so without privilege") {
  const TempDir directory;
  must(fmt::format("cp {} program", workload("shares")), directory.path());
  Background top(
      "SUDO_UID=65534 SUDO_GID=65534 exec skewless top --interval 0.3 -- sh -c 'exec 3<program; rm -f program; "
      "exec /proc/self/fd/3 1000'",
      directory.path());
  wait_until([&] { return matches(top.out(), " sixty\n"); });
  const std::string viewer = must(fmt::format("cat /proc/$(pgrep -P {} -x skewless)/status", top.pid()));
  CHECK(matches(viewer, "Uid:\t65534\t65534\t65534"));
  CHECK(matches(viewer, "CapPrm:\t0+\n"));
}

// A shell in a tmux server of the test's own.
struct Terminal {
  TempDir directory;
  std::optional<Background> server;

  Terminal() {
    need("tmux");
    server.emplace("exec tmux -u -f /dev/null -S socket -D", directory.path());
    wait_for_file(directory / "socket");
    tmux("new-session -d -x 100 -y 24 \"PATH='$PATH' PS1='ready> ' bash --norc\"");
    wait_for("ready>");
    type("stty -g >modes.before; clear");
  }
  Terminal(const Terminal&) = delete;
  ~Terminal() { run("tmux -S socket kill-server", directory.path()); }

  std::string tmux(const std::string& command) const { return must("tmux -u -S socket " + command, directory.path()); }
  void press(const std::string& keys) const { tmux("send-keys " + keys); }
  void type(const std::string& line) const {
    spit(directory / "line", line + "\n");
    tmux("load-buffer line \\; paste-buffer");
  }
  std::string screen() const { return tmux("capture-pane -p"); }
  std::string wait_for(const std::string& pattern) const {
    std::string seen;
    INFO("waiting for " << pattern << " in\n" << seen);
    wait_until([&] { return matches(seen = screen(), pattern); });
    return seen;
  }
  Pid child_of(Pid parent) const { return std::stoi(must(fmt::format("pgrep -P {} -x skewless", parent))); }
  Pid collector() const { return child_of(std::stoi(tmux("display -p '#{pane_pid}'"))); }
};

TEST_CASE_FIXTURE(Terminal, "top's keys show callers, totals, threads and processes, search, pause and save") {
  const Background first("exec chain 1000");
  const Background second("exec shares 1000");
  type(fmt::format("skewless top --interval 0.4 -p {},{}", first.pid(), second.pid()));
  wait_for("by self time[^]* sixty\n");

  press("/ C h a i n _ e x BSpace Enter");
  CHECK(!matches(wait_for("matching 'Chain_e'\n.*\n.* chain_end\n"), "sixty"));
  press("Enter");
  wait_for("callers of chain_end\n.*\n.* link_299\n\n");
  press("Enter");
  wait_for("callers of chain_end ← link_299\n.*\n.* link_298\n\n");
  press("Left Left Left s");
  wait_for("by total time\n.*\n +0% .* (_start|__libc_start.*)\n");

  press("s t");
  wait_for(fmt::format("threads\n[^]* {0} +{0} +shares +shares\n", second.pid()));
  press("p / s h a Enter Enter");
  CHECK(!matches(wait_for(fmt::format("in process shares \\({}\\)[^]* sixty\n", second.pid())), "chain_end"));

  press("Space");
  const std::string paused = wait_for("PAUSED");
  let_run(first.pid(), 0.9);
  CHECK(screen() == paused);
  press("Space");
  tmux("resize-window -x 60 -y 10");
  CHECK(!matches(wait_for("^skewless top(.*\n){9}.*esc:back"), "PAUSED"));

  press("w");
  wait_for("saved the last .* as top.1.skl");
  press("q");
  wait_for("saved top.1.skl[^]*ready>");
  const Recorded saved = open_recording(directory / "top.1.skl");
  CHECK(saved.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(saved.stacks.through("chain_end").count() > 400);
  CHECK(saved.report["lines"].Size() > 0);
}

TEST_CASE_FIXTURE(Terminal, "top restores the terminal on every way out") {
  const std::vector<std::function<void()>> ways_out{
      [&] { press("q"); },
      [&] { press("C-c"); },
      [&] { press("'C-\\'"); },
      [&] { kill(collector(), SIGTERM); },
      [&] { kill(collector(), SIGKILL); },
      [&] { kill(child_of(collector()), SIGKILL); },
  };
  const Background target("exec shares 1000");
  for (const auto& leave : ways_out) {
    CAPTURE(&leave - ways_out.data());
    must("rm -f modes.after", directory.path());
    type(fmt::format("clear; ulimit -c 0; skewless top -p {}", target.pid()));
    wait_for("q:quit");
    CHECK(tmux("display -p '#{alternate_on}#{cursor_flag}'") == "10\n");
    leave();
    wait_until([&] { return tmux("display -p '#{alternate_on}#{cursor_flag}'") == "01\n"; });
    // The prompt after a killed collector may have come while the screen was still open.
    press("Enter");
    wait_for("ready>");
    type("stty -g >modes; mv modes modes.after");
    wait_for_file(directory / "modes.after");
    CHECK(slurp(directory / "modes.after") == slurp(directory / "modes.before"));
  }
}

TEST_CASE_FIXTURE(Terminal, "top keeps a command's output off the screen, and shows it and a last table at the end") {
  spit(directory / "job", "echo first; echo second >&2; shares 1000 & until [ -e go ]; do sleep 0.05; done; kill $!");
  tmux("resize-window -y 40");  // room for a full table below the output
  type("skewless top -- sh job");
  CHECK(!matches(wait_for(" sixty\n[^]*q:quit"), "first"));
  spit(directory / "go", "");
  wait_for("first\nsecond\n[^]* sixty\n[^]*ready>");
}

}  // namespace
}  // namespace skewless::test::top_test
