// perf writes the files, and perf report says what is in them.
#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "support/perf_data.h"
#include "support/recorded.h"

namespace skewless::test::perf_data_test {
namespace {

using Counts = std::map<std::string, std::uint64_t>;

// HOME is where perf keeps copies of files.
void perf_record(const TempDir& folder, const std::string& arguments,
                 const std::string& events = "-e cpu-clock -F 997") {
  need("linux-perf");
  must(fmt::format("HOME=$PWD perf record --quiet --no-bpf-event {} {}", events, arguments), folder.path());
}

// By the key of its --sort: "pid" gives tids.
Counts perf_counts(const TempDir& folder, const std::string& key, const std::string& file = "perf.data") {
  std::istringstream lines(must(
      fmt::format("HOME=$PWD perf report -i {1} --stdio -q --no-children -g none -F sample,{0} --sort {0}", key, file),
      folder.path()));
  Counts counts;
  std::uint64_t count = 0;
  for (std::string line; lines >> count && std::getline(lines >> std::ws, line);) {
    line.erase(line.find_last_not_of(' ') + 1);
    counts[key == "pid" ? line.substr(0, line.find(':')) : line] += count;
  }
  REQUIRE(!counts.empty());
  return counts;
}

Counts by_thread(const Recorded& read) {
  Counts counts;
  for (const auto& thread : read.report["threads"].GetArray())
    if (thread["samples"].GetUint64() != 0)
      counts[std::to_string(thread["tid"].GetInt())] += thread["samples"].GetUint64();
  return counts;
}

TEST_CASE("perf.data: each thread has the samples that perf report gives it, however the file was written") {
  for (const std::string options : {"-g", "--call-graph dwarf", "--call-graph dwarf -z", "-g -z", "", "-g -o - >piped",
                                    "--call-graph dwarf --buildid-mmap -m 16 --sample-cpu -d"}) {
    INFO(options);
    const TempDir folder;
    perf_record(folder, options + " -- sh -c 'chain 0.1 & shares 0.1 >/dev/null; wait'");
    const std::string file = holds(options, "piped") ? "piped" : "perf.data";
    const Counts expected = perf_counts(folder, "pid", file);
    must("mv " + file + " any.name", folder.path());
    const Recorded read = open_recording(folder / "any.name");
    CHECK(by_thread(read) == expected);
    CHECK(read.report["warnings"].Empty());
    if (!holds(options, "dwarf")) continue;
    INFO(read.stacks.text());
    CHECK(read.stacks.through("sixty").share_with({"main", "sixty"}) > 0.95);
  }
}

TEST_CASE("perf.data: functions, the kernel's too, have the samples that perf report gives them") {
  const TempDir folder;
  // Many of its samples fall in epilogues, whose CFI still lists registers that lie below perf's copy of the stack.
  spit(folder / "fib.c",
       "long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } int main() { return !fib(37); }");
  must("cc -O1 fib.c -o fib", folder.path());
  perf_record(folder,
              "--call-graph dwarf -- sh -c './fib; dd if=/dev/urandom of=/dev/null bs=1M count=30 2>/dev/null'");
  const Counts expected = perf_counts(folder, "sym");
  const Recorded read = open_recording(folder / "perf.data");
  INFO(read.stacks.text());
  CHECK(self_count(read.stacks, "fib") == expected.at("[.] fib"));
  CHECK(read.stacks.through("fib").share_with({"main", "fib"}) == 1);
  const auto hottest = std::ranges::max_element(
      expected, {}, [](const auto& row) { return row.first.starts_with("[k]") ? row.second : 0; });
  REQUIRE(hottest->first.starts_with("[k] "));
  CHECK(self_count(read.stacks, hottest->first.substr(4) + "_[k]") == hottest->second);
}

TEST_CASE("perf.data: a copied stack is complete if it fits, and is labelled if it does not") {
  const TempDir folder;
  perf_record(folder, "--call-graph dwarf,32768 -- chain 0.2");
  const Stacks whole = open_recording(folder / "perf.data").stacks.through("chain_end");
  std::vector<std::string> chain{"main"};
  for (int link = 100; link < 300; ++link) chain.push_back(fmt::format("link_{}", link));
  CHECK(whole.share_with(chain) == 1);

  perf_record(folder, "--call-graph dwarf,1024 -- chain 0.2");
  const Stacks cut = open_recording(folder / "perf.data").stacks.through("chain_end");
  CHECK(cut.through("[incomplete: snapshot_limit]").through("link_295").count() == cut.count());
  CHECK(holds(must("skewless report perf.data", folder.path()), "--call-graph dwarf,65528"));
}

TEST_CASE("perf.data: -g gives the callers that frame pointers lead to, in a program that was running already") {
  const TempDir folder;
  must(fmt::format("cc -O1 -fno-omit-frame-pointer -D_GNU_SOURCE '{}' -o framed",
                   source_path("tests/workloads/shares.c")),
       folder.path());
  const Background program("exec ./framed 60", folder.path());
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", program.pid())) == "framed\n"; });
  perf_record(folder, fmt::format("-g -p {} -- sleep 0.5", program.pid()));
  const Recorded read = open_recording(folder / "perf.data");
  CHECK(by_thread(read) == perf_counts(folder, "pid"));
  CHECK(read.stacks.share(
            [](const FoldedStack& stack) { return stack.thread.starts_with("framed") && stack.has("main"); }) > 0.9);
}

#ifdef __x86_64__
TEST_CASE("perf.data: generated code, which the file does not hold, hides no caller in a complete stack") {
  const TempDir folder;
  perf_record(folder, "--call-graph dwarf -- sh -c 'echo $$ >pid; exec generated_frames named'");
  const Stacks stacks = open_recording(folder / "perf.data").stacks;
  must("rm /tmp/perf-$(cat pid).map", folder.path());
  INFO(stacks.text());
  CHECK(stacks.through("saves_register").count() > 0);
  CHECK(stacks.through("saves_register").where(&FoldedStack::is_complete).count() == 0);
  CHECK(stacks.through("leaf").where(&FoldedStack::is_complete).count() == 0);
  CHECK(stacks.through("middle").through("main").count() > 0);
}
#endif

TEST_CASE("perf.data: a file that has changed lends no names, and a copy of the one that ran does") {
  const TempDir folder;
  const auto folded = [&](const std::string& prefix, const std::string& options) {
    return run(fmt::format("{} skewless export perf.data -o - --format folded {}", prefix, options), folder.path());
  };
  for (const std::string options : {"", "-z"}) {
    INFO(options);
    must("rm -rf kept program; mkdir kept; cp $(which shares) program; cp program kept/", folder.path());
    perf_record(folder, options + " --call-graph dwarf -- ./program 0.1 >/dev/null");
    // perf's copy is a hard link. Without a build id, the harder case is a file that keeps its inode.
    must(fmt::format("sleep 0.02; cp {} $(which chain) program", options.empty() ? "--remove-destination" : ""),
         folder.path());
    const Outcome changed = folded("HOME=/nowhere", "");
    CHECK(holds(changed.err, "program is gone or changed"));
    CHECK(holds(changed.out, "[incomplete: file_unreadable]"));
    // The kernel has link_path_walk and unlink_anon_vmas.
    CHECK(!holds(changed.out, "link_1"));
    CHECK(!holds(changed.out, "link_2"));
    CHECK(!holds(changed.out, "sixty"));
    const Outcome given = folded("HOME=/nowhere", "--symbols kept");
    CHECK(holds(given.out, "main;sixty"));
    CHECK(holds(given.err, "kept/program is taken on trust") == (options == "-z"));
    if (options == "-z") continue;
    CHECK(holds(folded("env -u SUDO_UID HOME=$PWD", "").out, "main;sixty"));
  }
}

TEST_CASE("perf.data: generated code is named from its perf map or jitdump") {
  for (const std::string kind : {"map", "dump"}) {
    INFO(kind);
    const TempDir folder;
    perf_record(folder, "-k mono --call-graph dwarf -- sh -c 'echo $$ >pid; exec generated_code " + kind + "'");
    const Stacks stacks = open_recording(folder / "perf.data").stacks;
    must("rm -f /tmp/perf-$(cat pid).map", folder.path());
    CHECK(stacks.through("spin_second").share_with({"run_second", "second_code", "spin_second"}) > 0.95);
    if (kind == "dump") CHECK(stacks.through("spin_first").share_with({"first_code", "spin_first"}) > 0.95);
  }
}

TEST_CASE("perf.data: a file that is cut short gives what it has, with a warning") {
  for (const std::string options : {"", "-z"}) {
    INFO(options);
    const TempDir folder;
    perf_record(folder, options + " --call-graph dwarf -- shares 0.4 >/dev/null");
    const std::uint64_t all = open_recording(folder / "perf.data").samples("recorded");
    const std::string bytes = slurp(folder / "perf.data");
    const auto* header = reinterpret_cast<const std::uint64_t*>(bytes.data());
    const std::uint64_t data_at = header[5], data_size = header[6];

    spit(folder / "half", bytes.substr(0, data_at + data_size / 2 + 1));
    const Recorded half = open_recording(folder / "half");
    CHECK(half.samples("recorded") > 0);
    CHECK(half.samples("recorded") < all);
    CHECK(half.stacks.through("sixty").count() > 0);
    CHECK(holds(run("skewless report half", folder.path()).err, "warning: half is read only up to byte"));

    // As a perf that is killed leaves it.
    const Outcome killed = report_of(bytes.substr(0, data_at + data_size).replace(48, 8, 8, '\0'));
    CHECK(parse_json(killed.out)["samples"]["recorded"].GetUint64() == all);
    CHECK(holds(killed.err, "perf was killed"));

    const Outcome nothing = report_of(bytes.substr(0, 60));
    CHECK(nothing.status == 125);
    CHECK(holds(nothing.err, "cut short"));
  }
}

// What perf's own report gives a function, in the event's units.
std::uint64_t perf_weight(const TempDir& folder, const std::string& event, const std::string& function) {
  return std::stoull(must(fmt::format("perf script -G -F event,period,ip,sym | awk '$2 ~ /^{}/ && $4 == \"{}\" "
                                      "{{ sum += $1 }} END {{ print sum + 0 }}'",
                                      event, function),
                          folder.path()));
}

TEST_CASE("perf.data: samples weigh what they do for perf, at a frequency and in a group that is read together") {
  const TempDir folder;
  spit(folder / "faults.c", R"(#include <sys/mman.h>
    char* pages;
    void burst(void) { for (long i = 0; i < 27000; ++i) pages[i << 12] = 1; }
    void drip(void) { for (long i = 27000; i < 30000; ++i) for (volatile int k = 0; k < 30000; ++k) pages[i << 12] = 1; }
    int main(void) {
      pages = mmap(0, 30000L << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      madvise(pages, 30000L << 12, MADV_NOHUGEPAGE);
      drip(), burst();
    })");
  must("cc faults.c -o faults", folder.path());
  for (const char* events : {"-e page-faults -F 500", "-e '{cpu-clock,page-faults}:Su' -F 500"}) {
    INFO(std::string(events));
    perf_record(folder, "-g -- ./faults", events);
    must("skewless export perf.data --event page-faults -o faults.skl", folder.path());
    const Stacks stacks = open_recording(folder / "faults.skl").stacks;
    REQUIRE(perf_weight(folder, "page-faults", "drip") > 0);
    for (const char* function : {"burst", "drip"})
      CHECK(self_count(stacks, function) == perf_weight(folder, "page-faults", function));
  }
}

TEST_CASE("perf.data: of several events one is read, and the others are named") {
  const TempDir folder;
  perf_record(folder, "-g -- shares 0.1 >/dev/null", "-e cpu-clock/freq=997/ -e page-faults/period=1/");
  const auto perf_count = [&](const char* event) {
    return std::stoull(must(fmt::format("perf script -G -F event | grep -c {}", event), folder.path()));
  };
  const Outcome first = run("skewless report perf.data --json", folder.path());
  CHECK(parse_json(first.out)["samples"]["recorded"].GetUint64() == perf_count("cpu-clock"));
  CHECK(holds(first.err, fmt::format("--event: page-faults/period=1/ ({} samples)", perf_count("page-faults"))));

  const Outcome faults = run("skewless report perf.data --json --event page-faults", folder.path());
  CHECK(parse_json(faults.out)["samples"]["recorded"].GetUint64() == perf_count("page-faults"));
  CHECK(holds(must("skewless report perf.data --event page-faults", folder.path()), "page-faults/period=1/"));

  const Outcome none = run("skewless report perf.data --event cycles", folder.path());
  CHECK(none.status == 2);
  CHECK(holds(none.err, "It has cpu-clock"));
}

TEST_CASE("perf.data: every command that reads a recording takes one, and none states a cost for it") {
  const TempDir folder;
  perf_record(folder, "--call-graph dwarf -- shares 0.1 >/dev/null");
  must("skewless export perf.data -o a.skl -o a.folded -o a.html -o a.json.gz -o a.pb.gz", folder.path());
  CHECK(must("skewless export a.skl -o - --format folded", folder.path()) == slurp(folder / "a.folded"));
  CHECK(holds(must("skewless diff perf.data a.skl", folder.path()), "perf.data"));
  CHECK(holds(must("skewless annotate perf.data burn", folder.path()), "burn"));
  const std::string report = must("skewless report perf.data", folder.path());
  CHECK(holds(report, "perf.data, event cpu-clock"));
  CHECK(!holds(report, "estimated"));
  for (const std::string file : {"perf.data", "a.skl"})
    CHECK(holds(run(fmt::format("skewless compare {0} {0}", file), folder.path()).err, "overhead --against"));
}

TEST_CASE("perf.data: another kernel's frames get none of this one's names") {
  const TempDir folder;
  perf_record(folder, "-g -- dd if=/dev/urandom of=/dev/null bs=1M count=10 2>/dev/null");
  CHECK(open_recording(folder / "perf.data").stacks.through("vfs_read_[k]").count() > 0);
  std::string bytes = slurp(folder / "perf.data");
  bytes[bytes.rfind("[kernel.kallsyms]") - 24] ^= 1;  // its build id
  const Outcome other = report_of(bytes);
  CHECK(!holds(other.out, "vfs_read"));
  CHECK(holds(other.err, "perf ran on another kernel"));
}

}  // namespace
}  // namespace skewless::test::perf_data_test
