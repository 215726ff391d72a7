// The options of `record`, and `doctor`.
#include <doctest/doctest.h>

#include "support/command_line.h"
#include "support/json.h"

namespace skewless::test::command_line_test {
namespace {

TEST_CASE_FIXTURE(WithOptions, "an options file is read as people save it, and the command line wins") {
  const std::string file =
      "\xef\xbb\xbf# rates\r\n\r\nFrequency = 123  # low\r\n  off_cpu=Yes\r\nper-task = false\r\n"
      "label = a=b\r\nlabel = \"c=d e\"\r\noutput = x.skl";
  REQUIRE(record(file).status == 0);
  const recording::Capture first = capture("x.skl");
  CHECK(first.frequency == 123);
  CHECK(first.off_cpu);
  CHECK(!first.per_task);
  REQUIRE(first.labels.size() == 2);
  CHECK(first.labels[1].value == "d e");

  REQUIRE(record(file, "-F 321 --label z=z -o y.skl").status == 0);
  CHECK(capture("y.skl").frequency == 321);
  CHECK(capture("y.skl").labels.size() == 1);
}

TEST_CASE_FIXTURE(WithOptions, "blanks around a label's key and value are not part of them") {
  REQUIRE(record("label\u00a0=\u00a0env = prod\u00a0\n", "-o x.skl").status == 0);
  CHECK(capture("x.skl").labels.at(0).key == "env");
  CHECK(capture("x.skl").labels.at(0).value == "prod");
}

TEST_CASE_FIXTURE(WithOptions, "the released options file means what it did") {
  REQUIRE(record(slurp(source_path("tests/fixtures/options-v1.conf"))).status == 0);
  CHECK(must("ls -A", directory.path()) == "o.conf\np.1.folded\np.1.skl\n");
  const recording::Capture got = capture("p.1.skl");
  CHECK(got.frequency == 199);
  CHECK(got.unwind == recording::UnwindMode::frame_pointers);
  CHECK(got.cpu_count == 1);
  CHECK((got.off_cpu && got.per_task));
  CHECK(got.labels.at(1).value == "shop");
}

TEST_CASE_FIXTURE(WithOptions, "perf's ways to ask for stacks work") {
  REQUIRE(record("", "-g --call-graph dwarf,65528 -o x.skl").status == 0);
  CHECK(capture("x.skl").unwind == recording::UnwindMode::automatic);
  REQUIRE(record("", "-gF 99 --call-graph=fp -o x.skl").status == 0);
  CHECK(capture("x.skl").unwind == recording::UnwindMode::frame_pointers);
}

TEST_CASE("times take units") {
  const TempDir directory;
  // The window of --last shows the time that was understood.
  for (const char* time : {"0.06", "60ms", "0.06s", "0.001m", "0.001MIN"}) {
    must(fmt::format("skewless record -d 2m --last {} -o x.skl -- sleep 0.1", time), directory.path());
    const Json report = parse_json(must("skewless report x.skl --json", directory.path()));
    CHECK(report["capture"]["seconds"].GetDouble() == doctest::Approx(0.06));
  }
}

TEST_CASE_FIXTURE(WithOptions, "rates, times, labels and paths are read as they are meant") {
  REQUIRE(record("frequency = 1k\nduration = 1m30s\nlabel = a=1, b=2,3\noutput = ~/x.skl\n", "",
                 "mkdir home && env -u SUDO_UID HOME=$PWD/home")
              .status == 0);
  const recording::Capture got = capture("home/x.skl");
  CHECK(got.frequency == 1000);
  REQUIRE(got.labels.size() == 2);
  CHECK(got.labels[0].value + " " + got.labels[1].key + " " + got.labels[1].value == "1 b 2,3");
  REQUIRE(record("", "-F 99Hz -o x.skl").status == 0);
  CHECK(capture("x.skl").frequency == 99);
  for (const char* unclear : {"-d 1m30", "-d 30s1m", "-d 1,5", "-d '1 500'", "-d 1m-5s", "-F 99.5", "-F 1kB", "-F nan"})
    check_refused(record("", unclear), "is not a");
}

TEST_CASE_FIXTURE(WithOptions, "under sudo, an options file is read as the user") {
  check_refused(record("jit = no\n", "", "chmod 600 o.conf; SUDO_UID=65534 SUDO_GID=65534"), "permission denied");
}

TEST_CASE("doctor takes a real sample, and leaves nothing behind") {
  const TempDir directory;
  const std::string said = must("SUDO_UID=65534 SUDO_GID=65534 TMPDIR=$PWD skewless doctor", directory.path());
  INFO(said);
  CHECK(holds(said, "ok       sample"));
  CHECK(!holds(said, "FAILED"));
  CHECK(must("ls -A", directory.path()).empty());
}

TEST_CASE("doctor --report names the kernel, and tries each engine and program") {
  const std::string said = must("skewless doctor --report");
  INFO(said);
  CHECK(holds(said, must("printf %s \"$(uname -rvm)\"")));
  for (const char* topic : {"BPF", "tick", "waits", "perf", "python"})
    CHECK(holds(said, fmt::format("ok       {} ", topic)));

  const std::string without_bpf = must(as_ordinary_user() + " skewless doctor --report");
  CHECK(holds(without_bpf, "warning  BPF"));
  CHECK(holds(without_bpf, "ok       perf"));
}

TEST_CASE("doctor gives the remedy for each thing that is wrong") {
  // In a mount namespace, where files of ours stand in for the kernel's.
  const auto doctor_after = [](const std::string& change) {
    const TempDir directory;
    return run("unshare --mount sh -c '" + change + " && exec skewless doctor'", directory.path());
  };
  check_refused(run("setpriv --bounding-set -bpf,-sys_admin skewless doctor"), "grant CAP_BPF.", 0);
  check_refused(doctor_after("mount -t tmpfs none /sys/kernel/btf"), "CONFIG_DEBUG_INFO_BTF", 0);
  check_refused(doctor_after("mount -t tmpfs none /sys/kernel && mkdir /sys/kernel/security && "
                             "echo none integrity \\[confidentiality] > /sys/kernel/security/lockdown"),
                "lockdown=integrity", 0);
  check_refused(doctor_after("echo 100 > rate && mount --bind rate /proc/sys/kernel/perf_event_max_sample_rate"),
                "limit is 100 Hz", 125);
  check_refused(run("unshare --pid --fork skewless doctor"), "--mount-proc", 125);

  const Outcome warned = doctor_after(
      "ulimit -n 1024 && "
      "mount -t tmpfs none /sys/fs/cgroup && echo 67108864 > /sys/fs/cgroup/memory.max && "
      "export SKEWLESS_ASSUME_KERNEL=6.2.0");
  for (const char* remedy : {"ulimit -Hn", "only 64 MiB", "6.3.10"}) check_refused(warned, remedy, 0);
}

}  // namespace
}  // namespace skewless::test::command_line_test
