#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <random>

#include "support/recorder.h"
#include "support/records.h"

namespace skewless::test::record_failure_test {
namespace {

// One line, before the command has run and before any file is made.
void check_refusal(const std::string& line, int status, const std::string& words) {
  const TempDir directory;
  const TempDir elsewhere;
  must(fmt::format("cp '{}' .", skewless_path()), elsewhere.path());
  const Outcome outcome = run(fmt::format("PATH={}:$PATH; {}", elsewhere.path(), line), directory.path());
  INFO(line << "\n" << outcome.err);
  CHECK(outcome.status == status);
  CHECK(outcome.err.find(words) != std::string::npos);
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK(must("ls -A", directory.path()).empty());
}

const std::string kAsNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";

TEST_CASE("what would keep a capture from working is said before the command starts") {
  const std::string command = " -- touch ran";
  const std::string with_bpf = "skewless record --engine bpf" + command;
  check_refusal(kAsNobody + with_bpf, 125, "sudo, or grant CAP_BPF and CAP_PERFMON");
  check_refusal(kAsNobody + "--inh-caps +bpf --ambient-caps +bpf " + with_bpf, 125, "grant CAP_PERFMON");
  check_refusal("unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf; " + with_bpf + "'", 125, "BTF");
  check_refusal("SKEWLESS_ASSUME_KERNEL='6.6.1 PREEMPT_RT' " + with_bpf, 125, "can deadlock");
  check_refusal(kAsNobody + "skewless record --all" + command, 125, "other users' processes");
  check_refusal(kAsNobody + fmt::format("skewless record -p {}", getpid()), 125, "another user's process");
  check_refusal(kAsNobody + "skewless record --off-cpu" + command, 125, "--off-cpu needs BPF");
  for (const std::string option : {"--off-cpu", "--clock tick"})
    check_refusal(fmt::format("skewless record --engine perf {}{}", option, command), 2, option + " needs BPF");
  check_refusal("unshare --pid --fork skewless record" + command, 125, "/proc");
  check_refusal("skewless record -p 4194303", 125, "no such process");
  check_refusal("skewless record -p no-such-name", 125, "no process has that name");
  check_refusal("skewless record --cgroup /tmp", 125, "no such cgroup");
  check_refusal("skewless record -o /nowhere/out.skl" + command, 125, "cannot write /nowhere/out.skl");
  check_refusal("skewless record -F 1000000" + command, 125, "perf_event_max_sample_rate");
  check_refusal("skewless record --cpu 8000" + command, 125, "CPU 8000");
  check_refusal("skewless record -- no-such-command", 127, "command not found");
  check_refusal("skewless record -- /etc/passwd", 126, "permission denied");
}

TEST_CASE("a kernel that rejects the programs gives one sentence") {
  need("strace");
  // The first few calls, which make the set of targets, succeed.
  check_refusal("strace -f -o /dev/null -e inject=bpf:error=EINVAL:when=8+ skewless record --engine bpf -- touch ran",
                125, "this kernel rejects the BPF programs");
}

TEST_CASE("where ordinary users may have no perf events, the setting and both remedies are named") {
  need("strace");
  const TempDir directory;
  spit(directory / "level", "3\n");
  check_refusal(fmt::format("unshare --mount sh -c 'mount --bind {} /proc/sys/kernel/perf_event_paranoid; strace -f -o "
                            "/dev/null -e inject=perf_event_open:error=EACCES {} skewless record -- touch ran'",
                            directory / "level", kAsNobody),
                125, "Run with sudo, or lower it once: sudo sysctl kernel.perf_event_paranoid=2");
  check_refusal(fmt::format("unshare --mount sh -c 'mount --bind {} /proc/sys/kernel/perf_event_paranoid; strace -f -o "
                            "/dev/null -e inject=perf_event_open:error=EACCES {} --inh-caps +bpf,+perfmon "
                            "--ambient-caps +bpf,+perfmon skewless record -- touch ran'",
                            directory / "level", kAsNobody),
                125, "without CAP_SYS_ADMIN");
}

TEST_CASE("usage errors name what is wrong") {
  check_refusal("skewless record", 2, "one target");
  check_refusal("skewless record -a -p 1", 2, "one target");
  check_refusal("skewless record touch ran", 2, "two dashes");
  for (const char* option :
       {"-F 0", "-F -5", "-F 1e3x", "-d nan", "--unwind dwarf", "--cpu 3-1", "--buffer-size 9T", "-o out.txt", "-d 2x",
        "--symbols /nonexistent", "--symbols /etc/passwd", "--call-graph stack", "--engine ptrace"})
    check_refusal(fmt::format("skewless record {} -- touch ran", option), 2, std::strchr(option, ' ') + 1);
}

TEST_CASE("capabilities do instead of root") {
  const TempDir directory;
  must(fmt::format("cp '{}' '{}' .", skewless_path(), workload("chain")), directory.path());
  must(kAsNobody + "--inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon ./skewless record -- ./chain 0.3",
       directory.path());
  CHECK(open_recording(directory / "profile.skl").stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
}

TEST_CASE("samples lost while the collector is stopped are counted and placed") {
  const TempDir directory;
  const Background target("exec chain 1000");
  BackgroundRecord recorder(directory, fmt::format("--verbose --buffer-size 32K -p {}", target.pid()));
  let_run(target.pid(), 0.3);
  const Nanos stopped = now();
  recorder.signal(SIGSTOP);
  let_run(target.pid(), 1.5);
  recorder.signal(SIGCONT);
  let_run(target.pid(), 0.3);
  recorder.signal(SIGINT);
  CHECK(recorder.wait().err.find(" 0 lost") == std::string::npos);

  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.samples("lost") > 700);
  CHECK(profile.samples("taken") ==
        static_cast<std::uint64_t>(records_in<recording::End>(directory / "profile.skl").at(0).taken));
  auto losses = records_in<recording::Loss>(directory / "profile.skl");
  // On a busy machine, more of its other processes' mapping records are lost.
  std::erase_if(losses, [](const recording::Loss& loss) { return loss.kind != recording::LossKind::ring_full; });
  REQUIRE(!losses.empty());
  const recording::Loss largest = std::ranges::max(losses, {}, &recording::Loss::count);
  CHECK(largest.start > stopped);
  // Each CPU that the target has run on has a loss of its own.
  std::erase_if(losses, [&](const recording::Loss& loss) { return loss.start <= stopped; });
  REQUIRE(!losses.empty());
  CHECK(std::ranges::max(losses, {}, &recording::Loss::end).end -
            std::ranges::min(losses, {}, &recording::Loss::start).start >
        700 * kMillisecond);
}

TEST_CASE("after lost mapping records, /proc is read again") {
  const TempDir directory;
  const Background target(
      "until [ -e go ]; do sleep 0.01; done; for i in $(seq 1200); do /bin/true; done; exec chain 1000",
      directory.path());
  must(fmt::format("taskset -p -c $(cut -d- -f1 /sys/devices/system/cpu/online) {}", target.pid()));
  BackgroundRecord recorder(directory, fmt::format("-F 97 -p {}", target.pid()));
  recorder.signal(SIGSTOP);
  spit(directory / "go", "");
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "chain\n"; });
  recorder.signal(SIGCONT);
  let_run(target.pid(), 0.3);
  must("taskset -c $(cut -d- -f1 /sys/devices/system/cpu/online) true");  // the kernel gives the count with the next
                                                                          // record
  recorder.signal(SIGINT);
  recorder.wait();
  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.report["lost"]["mapping_records"].GetUint64() > 0);
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) > 0.95);
}

// The ids of the BPF programs and maps that a process holds.
std::string bpf_objects_of(Pid pid) {
  return must(fmt::format(R"(sed -n 's/^\(prog\|map\)_id:\s*/\1 show id /p' /proc/{}/fdinfo/* | sort -u)", pid));
}

TEST_CASE("after SIGKILL the target runs on, nothing stays in the kernel, and the recording opens" *
          doctest::test_suite("alone")) {
  const TempDir directory;
  BackgroundRecord recorder(directory, "-- shares 1000");
  const Pid target = std::stoi(must(fmt::format("pgrep -P {}", recorder.pid())));
  spit(directory / "objects", bpf_objects_of(recorder.pid()));
  const auto objects_left = [&] { return run("xargs -L 1 /usr/sbin/bpftool <objects", directory.path()).out; };
  CHECK(objects_left().find("on_tick") != std::string::npos);
  let_run(target, 1.6);
  const Nanos killed = now();
  recorder.signal(SIGKILL);
  recorder.wait();
  let_run(target, 0.05);
  wait_until([&] { return objects_left().empty(); });

  CHECK(killed - records_in<recording::Sample>(directory / "profile.skl").back().time < kSecond);
  CHECK(open_recording(directory / "profile.skl").stacks.through("sixty").share_with({"main", "sixty"}) == 1);
}

TEST_CASE("100 kills at random moments leave recordings that open" * doctest::test_suite("full")) {
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 100; ++round) {
    const TempDir directory;
    // The moments cover loading, sampling, naming and exporting.
    Background recorder("exec skewless record -d 0.8 -- lives spawn 100000", directory.path());
    usleep(std::uniform_int_distribution<unsigned>(0, 1'200'000)(random));
    recorder.signal(SIGKILL);
    recorder.wait();
    if (std::filesystem::exists(directory / "profile.json.gz")) must("gzip -t profile.json.gz", directory.path());
    if (!std::filesystem::exists(directory / "profile.skl")) continue;
    open_recording(directory / "profile.skl");
    ++opened;
  }
  MESSAGE(opened << " of 100 had begun");
  CHECK(opened > 50);
}

TEST_CASE("a full disk ends the capture with a readable file, and the target runs on") {
  const TempDir directory;
  spit(directory / "script", R"(mkdir disk && mount -t tmpfs -o size=16k none disk || exit
    skewless record -F 5000 -o disk/out.skl -- shares 1000; echo $?; cp disk/out.skl .)");
  Background recorder("exec unshare --mount sh script", directory.path());
  const Outcome outcome = recorder.wait();
  INFO(outcome.err);
  CHECK(outcome.out == "125\n");
  CHECK(outcome.err.find("no space left") != std::string::npos);
  let_run(std::stoi(outcome.err.substr(outcome.err.rfind(' '))), 0.05);
  CHECK(open_recording(directory / "out.skl").stacks.through("sixty").count() > 100);
}

TEST_CASE("a disk that is full for a while costs a series and a flight recorder nothing") {
  const TempDir directory;
  spit(directory / "script", R"(mkdir disk && mount -t tmpfs -o size=1m none disk || exit
    await() { until grep -qs "$1" err; do sleep 0.02; done; }
    written() { until [ -e disk/p.$1.folded ]; do sleep 0.02; done; }
    skewless record "$@" --pid-file pid -o disk/p.skl -o disk/p.folded -- shares 1000 2>err &
    until [ -e pid ]; do sleep 0.02; done
    sleep 0.3
    cat /dev/zero >disk/filler 2>/dev/null
    kill -USR2 $!; await 'kept until there is room'
    rm disk/filler; written 1
    kill -USR2 $!; written 2
    # What the disk still does not take at the end goes elsewhere.
    cat /dev/zero >disk/filler 2>/dev/null
    kill -TERM $!; wait $!; echo $?; cp disk/p.[12].skl .; ls -A disk | grep -c 'part\|skewless'; cat err >&2)");
  for (const std::string window : {"--every 1h", "--last 1m"}) {
    const Outcome outcome = run(
        "rm -rf disk pid err skewless-*; TMPDIR=$PWD timeout 60 unshare --mount sh script " + window, directory.path());
    INFO(window << "\n" << outcome.err);
    CHECK(outcome.out == "143\n0\n");
    const Recorded first = open_recording(directory / "p.1.skl");
    CHECK(first.stacks.through("sixty").count() > 0);
    CHECK(first.report["warnings"].Empty());
    CHECK(records_in<recording::Capture>(directory / "p.2.skl").at(0).start <=
          records_in<recording::End>(directory / "p.1.skl").at(0).time);
    must("ls skewless-*/p*.folded", directory.path());
  }
}

}  // namespace
}  // namespace skewless::test::record_failure_test
