#include <doctest/doctest.h>

#include <csignal>

#include "support/recorder.h"

namespace skewless::test::record_command_test {
namespace {

TEST_CASE("the command keeps its streams and gives record its status") {
  const TempDir directory;
  const Outcome outcome = run("echo in | skewless record -- sh -c 'cat; echo err >&2; exit 7'", directory.path());
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "in\n");
  CHECK(outcome.err.starts_with("err\n"));
  CHECK(must("ls -A", directory.path()) == "profile.json.gz\nprofile.skl\n");
  CHECK(run("skewless record -- sh -c 'kill -SEGV $$'", directory.path()).status == 128 + SIGSEGV);
}

TEST_CASE("the command has the signal mask, limits and descriptors that it would have had") {
  const TempDir directory;
  const std::string show = "sh -c 'grep ^Sig[BI] /proc/self/status; ulimit -n; ls /proc/self/fd'";
  CHECK(must("ulimit -Sn 900; skewless record -- " + show, directory.path()) == must("ulimit -Sn 900; " + show));
}

TEST_CASE("a command is sampled from its exec") {
  const Recorded profile = record("-F 20000 -- shares 0.02");
  CHECK(profile.stacks.share([](const FoldedStack& stack) { return stack.thread == "shares"; }) == 1);
  CHECK(profile.stacks.through("sixty").share_with({"main", "sixty"}) == 1);
}

TEST_CASE("existing outputs are kept, and a recording that was not asked for is not") {
  const TempDir directory;
  spit(directory / "out.folded", "earlier");
  must("skewless record -o out.folded -o out.JSON -- shares 0.1", directory.path());
  CHECK(must("LC_ALL=C ls -A", directory.path()) == "out.JSON\nout.folded\nout.folded.old\n");
  CHECK(slurp(directory / "out.folded.old") == "earlier");
  CHECK(Stacks(slurp(directory / "out.folded")).through("sixty").count() > 0);
}

TEST_CASE("the recording stays when an export fails") {
  const TempDir directory;
  const Outcome outcome = run("skewless record -o out.json -- sh -c 'mkdir out.json; shares 0.1'", directory.path());
  CHECK(outcome.status == 125);
  CHECK(outcome.err.find("kept as out.json.skl") != std::string::npos);
  CHECK(open_recording(directory / "out.json.skl").stacks.through("sixty").count() > 0);
}

TEST_CASE("-d, Ctrl-C and SIGTERM each end with a complete profile") {
  const TempDir directory;
  int expected = 0;
  std::string command = "shares 1000";
  int signal = 0;
  SUBCASE("-d") {}
  SUBCASE("Ctrl-C") { expected = 128 + (signal = SIGINT); }
  SUBCASE("SIGTERM") { expected = 128 + (signal = SIGTERM); }
  SUBCASE("Ctrl-C that the command ignores") {
    command = "sh -c 'trap \"\" INT; exec shares 1000'";
    signal = SIGINT;
    expected = 128 + SIGTERM;
  }
  BackgroundRecord recorder(directory, (signal == 0 ? "-d 0.5 -- " : "-- ") + command);
  if (signal != 0) let_run(std::stoi(must(fmt::format("pgrep -P {}", recorder.pid()))), 0.2);
  if (signal != 0) kill(signal == SIGINT ? -recorder.pid() : recorder.pid(), signal);
  CHECK(recorder.wait().status == expected);
  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.report["capture"]["finished"].GetBool());
  CHECK(profile.stacks.through("sixty").share_with({"main", "sixty"}) == 1);
}

TEST_CASE("on a terminal, the command has it and a status line shows") {
  const TempDir directory;
  const std::string screen =
      must("script -qec \"skewless record -- sh -c 'tty; sleep 0.8'\" /dev/null", directory.path());
  CHECK(screen.find("/dev/pts/") != std::string::npos);
  CHECK(screen.find("% complete \r\033[K") != std::string::npos);
}

// As sudo would start us, for a user who exists in a mount namespace of the test's own.
std::string as_if_by_sudo(const TempDir& directory, const std::string& line) {
  spit(directory / "passwd", "root:x:0:0::/root:/bin/sh\ntester:x:4321:4321::/home/tester:/bin/sh\n");
  spit(directory / "group", "root:x:0:\ntester:x:4321:\nextra:x:4400:tester\n");
  spit(directory / "script", "mount --bind passwd /etc/passwd && mount --bind group /etc/group || exit\n" + line);
  return "SUDO_UID=4321 SUDO_GID=4321 SUDO_USER=tester unshare --mount sh script";
}

TEST_CASE("under sudo the command runs as the user, and the files are theirs alone") {
  const TempDir directory;
  const std::string who = " -- sh -c 'id -u; id -G; echo $HOME $USER'";
  CHECK(must(as_if_by_sudo(directory, "skewless record" + who), directory.path()) ==
        "4321\n4321 4400\n/home/tester tester\n");
  CHECK(must("stat -c '%u %g %a' profile.skl profile.json.gz", directory.path()) == "4321 4321 600\n4321 4321 600\n");
  CHECK(must(as_if_by_sudo(directory, "skewless record --as-root" + who), directory.path()).starts_with("0\n"));
}

TEST_CASE("under sudo no link leads us to write where the user may not") {
  const TempDir directory;
  must(
      "mkdir -m 755 roots && echo precious > roots/file && ln -s roots/file out.skl && ln -s roots/file out.skl.old && "
      "ln -s roots/file pid && ln -s roots folder",
      directory.path());
  must(as_if_by_sudo(directory, "skewless record --pid-file pid -o out.skl -- true"), directory.path());
  CHECK(run(as_if_by_sudo(directory, "skewless record -o folder/out.skl -- true"), directory.path()).status == 125);
  CHECK(must("ls -A roots; cat roots/file; stat -c %u roots/file", directory.path()) == "file\nprecious\n0\n");
  CHECK(must("stat -c %F out.skl", directory.path()) == "regular file\n");
}

TEST_CASE("neither the environment nor stack memory reaches the recording") {
  need("zstd");
  const TempDir directory;
  // The environment lies at the top of the stack, in the last page of the first samples' snapshots.
  record(directory, "-- lives spawn 5", "SECRET=canary-7f3a9c");
  std::string plain;
  const std::string bytes = slurp(directory / "profile.skl");
  for (std::size_t at = 12; at < bytes.size();) {
    std::uint32_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof size, at + 4);
    plain += bytes.substr(at + 8, size);
    at += 8 + size;
  }
  spit(directory / "frames.zst", plain);
  plain = must("zstd -dc frames.zst", directory.path());
  CHECK(plain.find("in_child") != std::string::npos);
  CHECK(plain.find("canary-7f3a9c") == std::string::npos);
}

}  // namespace
}  // namespace skewless::test::record_command_test
