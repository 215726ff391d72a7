// Reading several recordings at once, and choosing among them by clock time.
#include <doctest/doctest.h>

#include <filesystem>
#include <random>

#include "support/reading.h"

namespace skewless::test::folder_test {
namespace {

using namespace recording;
using doctest::Approx;

constexpr Nanos kNineFifty = 1'798'883'400 * kSecond;  // 2027-01-02 09:50:00 UTC
constexpr auto at = ScriptedRecording::at;

// Samples with one stack, of "app" or of the process in the container "shop".
struct Work {
  std::vector<std::string> stack;
  int samples = 0;
  bool in_shop = false;
};

struct Folder {
  TempDir directory;

  Folder() { std::filesystem::create_directory(directory / "f"); }

  // Of a recording that begins so many seconds after 09:50.
  static Capture from(Nanos seconds, const std::string& host = "one") {
    Capture capture = ScriptedRecording::usual_capture();
    capture.host = host;
    capture.target = "all processes";
    capture.start_unix = kNineFifty + seconds * kSecond;
    return capture;
  }
  // It lasts a minute, over which each work is spread evenly.
  void save(const std::string& name, const Capture& capture, const std::vector<Work>& works) const {
    ScriptedRecording script(capture);
    script.add(Process{.id = 2, .pid = 200, .name = "java", .cgroup = {.container_id = "abc", .container = "shop"}});
    script.add(Thread{.id = 2, .process = 2, .tid = 200, .name = "java"});
    for (const Work& work : works) {
      const StackId stack = script.stack(work.stack);
      for (int i = 0; i < work.samples; ++i)
        script.samples(1, {.time = at(60'000 * i / work.samples), .thread = work.in_shop ? 2U : 1U, .stack = stack});
    }
    script.add(End{at(60'000)});
    script.save(directory / name, false);
  }
  void save_minutes(int count) const {
    for (Nanos minute = 0; minute < count; ++minute)
      save(fmt::format("f/p.{}.skl", minute + 1), from(60 * minute), {{{"main", fmt::format("minute{}", minute)}, 60}});
  }

  Outcome skewless(const std::string& arguments) const { return run("TZ=UTC skewless " + arguments, directory.path()); }
  Json report(const std::string& arguments, const std::string& zone = "UTC") const {
    return parse_json(must(fmt::format("TZ={} skewless report --json {}", zone, arguments), directory.path()));
  }
  Counts self(const std::string& arguments, const std::string& zone = "UTC") const {
    return counts_by(report(arguments, zone)["functions"], "name", "self");
  }
};

TEST_CASE_FIXTURE(Folder, "sums over a folder equal the sums of its files") {
  constexpr int kFiles = 6;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  std::map<std::string, Counts> sums;
  const std::vector<std::pair<const char*, const char*>> tables{{"functions", "self"},
                                                                {"functions", "total"},
                                                                {"processes", "samples"},
                                                                {"containers", "samples"},
                                                                {"hosts", "samples"}};
  for (Nanos file = 0; file < kFiles; ++file) {
    std::vector<Work> works(30);
    for (Work& work : works) {
      work = {{"main"}, static_cast<int>(random() % 9 + 1), random() % 2 == 0};
      for (auto depth = random() % 6; depth > 0; --depth) work.stack.push_back(fmt::format("f{}", random() % 5));
    }
    const std::string name = fmt::format("f/p.{}.skl", file);
    save(name, from(file / 2 * 60, file % 2 == 0 ? "one" : "two"), works);
    const Json alone = report(name);
    for (const auto& [table, column] : tables)
      for (const auto& [row, count] : counts_by(alone[table], "name", column))
        sums[std::string(table) + column][row] += count;
  }
  // Only the second keeps whole stacks.
  for (const char* arguments : {"f", "f --tree", "f/p.5.skl f/p.[0-4].skl"}) {
    const Json all = report(arguments);
    for (const auto& [table, column] : tables)
      CHECK(counts_by(all[table], "name", column) == sums[std::string(table) + column]);
    CHECK(all["samples"]["recorded"].GetUint64() == sums["functionstotal"]["main"]);
    CHECK(all["files"]["read"].GetInt() == kFiles);
    CHECK(all["processes"].Size() == 4);
    CHECK(all["warnings"].Empty());
  }
  const std::string summed = " | awk '{n[$1] += $2} END {for (s in n) print s, n[s]}' | sort";
  CHECK(must("skewless export f --format folded | sort", directory.path()) ==
        must("for p in f/*; do skewless export $p --format folded; done" + summed, directory.path()));
}

TEST_CASE_FIXTURE(Folder, "the ten slowest intervals are of all files, however few each has") {
  for (Nanos minute = 0; minute < 12; ++minute) {
    ScriptedRecording script(from(60 * minute));
    script.samples(1, {.time = at(0), .thread = 1, .stack = script.stack({"main"})});
    script.add(recording::Marker{1, MarkerPhase::interval, at(0), (minute + 1) * kSecond, "frame"});
    script.add(End{at(60'000)});
    script.save(directory / fmt::format("f/p.{}.skl", minute + 1), false);
  }
  const Json all = report("f");
  const rapidjson::Value& slowest = all["markers"][0]["slowest"];
  REQUIRE(slowest.Size() == 10);
  CHECK(slowest[0]["seconds"].GetDouble() == Approx(12));
  CHECK(slowest[9]["seconds"].GetDouble() == Approx(3));
}

TEST_CASE_FIXTURE(Folder, "--from and --to take clock times as people type them") {
  save_minutes(5);
  const Counts wanted{{"minute1", 30}, {"minute2", 60}};
  for (const char* range :
       {"--from 09:51:30 --to 09:53", "--from 9:51:30am --to '9:53 AM'", "--from 90 --to 3m", "--from 1m30s --to 09:53",
        "--from '2027-01-02 09:51:30' --to 2027-01-02T09:53:00Z", "--from '10:51:29.5 +01:00' --to '04:53 UTC-5'",
        "--from ' 10:51:30 Europe/Berlin' --to '2027/01/02 09:53 utc'", "--from @1798883490 --to @1798883580"}) {
    INFO(range);
    CHECK(self(std::string("f ") + range) == wanted);
  }
  CHECK(self("f --from 18:51:30 --to '18:53 JST'", "JST-9") == wanted);
  CHECK(self("f/p.2.skl --from 09:51:30") == Counts{{"minute1", 30}});
  CHECK(self("f --from 09:00").size() == 5);
  CHECK(self("f --from 2027-01-02 --to 23:00").size() == 5);

  const Outcome part = skewless("report f --from 09:51:30 --to 09:53");
  CHECK(holds(part.out, "2027-01-02 09:51:30 to 09:53:00 UTC"));
  CHECK(holds(part.out, "2 read, 3 left out by the filters"));
  CHECK(holds(skewless("report f/p.1.skl").out, "2027-01-02 09:50:00 to 09:51:00 UTC"));
  const Outcome outside = skewless("report f --from 10:00");
  CHECK(outside.status == 2);
  CHECK(holds(outside.err, "go from 2027-01-02 09:50:00 to 09:55:00 UTC"));
  for (const char* bad : {"25:00", "2027-02-30", "'09:50 Mars/Olympus'", "-5", "noonish"})
    CHECK(holds(skewless(std::string("report f --from ") + bad).err, "is not a time"));
}

TEST_CASE_FIXTURE(Folder, "a time with a minus sign counts back from now") {
  const Nanos now_seconds = std::time(nullptr) - kNineFifty / kSecond;
  save("f/old.skl", from(now_seconds - 7200), {{{"old"}, 5}});
  save("f/new.skl", from(now_seconds - 120), {{{"new"}, 7}});
  CHECK(self("f --from -1h") == Counts{{"new", 7}});
  CHECK(self("f --to '1 hour ago'") == Counts{{"old", 5}});
}

TEST_CASE_FIXTURE(Folder, "gaps, overlaps, copies and damaged files are counted and said, and the rest is read") {
  save_minutes(6);
  save("f/window.skl", from(330), {{{"main", "window"}, 60}});
  must(
      "rm f/p.2.skl; cp f/p.1.skl f/copy.skl; echo text >f/notes.skl; ln -s gone f/gone.skl; echo text >f/notes.txt; "
      "truncate -s -9 f/p.4.skl",
      directory.path());
  const Json all = report("f");
  CHECK(counts_by(all["functions"], "name", "self") ==
        Counts{{"minute0", 60}, {"minute2", 60}, {"minute3", 60}, {"minute4", 60}, {"minute5", 60}, {"window", 30}});
  for (const auto& [field, count] : Counts{
           {"read", 6}, {"copies", 1}, {"unreadable", 1}, {"removed", 1}, {"damaged", 1}, {"overlaps", 1}, {"gaps", 2}})
    CHECK(std::pair(field, all["files"][field.c_str()].GetUint64()) == std::pair(field, count));
  CHECK(all["files"]["overlap_seconds"].GetDouble() == Approx(30));
  for (const char* command : {"report f", "export f -o f.folded"}) {
    const Outcome outcome = skewless(command);
    CHECK(outcome.status == 0);
    for (const char* part :
         {"from 2027-01-02 09:51:00 to 09:52:00 UTC", "counts once", "f/notes.skl is not a skewless recording",
          "f/p.4.skl is read only up to", "removed before", "copies"})
      CHECK_MESSAGE(holds(outcome.err, part), part);
  }
  CHECK(skewless("report f --from 09:54 --to 09:55 | grep -c 'no gap and no overlap'").out == "1\n");
}

TEST_CASE_FIXTURE(Folder, "two runs of a command at one time both count") {
  Capture capture = from(0);
  capture.target = "app";
  for (const char* name : {"first", "second"}) {
    ScriptedRecording script(capture);
    script.samples(500, {.stack = script.stack({name})});
    script.save(directory / "f/" + name + ".skl", true, 500);
    capture.start_unix += kMillisecond;
  }
  CHECK(self("f") == Counts{{"first", 500}, {"second", 500}});
}

TEST_CASE_FIXTURE(Folder, "recordings at different rates add up by time") {
  Capture slow = from(60);
  slow.frequency = 100;
  save("f/fast.skl", from(0), {{{"fast"}, 100}});
  save("f/slow.skl", slow, {{{"slow"}, 100}});
  const Json all = report("f");
  CHECK(counts_by(all["functions"], "name", "self") == Counts{{"fast", 100}, {"slow", 1000}});
  CHECK(all["processes"][0]["cpu_seconds"].GetDouble() == Approx(1.1));
  CHECK(holds(text(all["notices"][0]), "100 and 1000 Hz"));
}

TEST_CASE_FIXTURE(Folder, "hosts and labels give totals and filter, also in subfolders") {
  std::filesystem::create_directory(directory / "f/two");
  Capture prod = from(0, "one"), test = from(0, "two");
  prod.labels = {{"env", "prod"}};
  test.labels = {{"env", "test"}};
  save("f/p.skl", prod, {{{"a"}, 30}});
  save("f/two/p.skl", test, {{{"b"}, 10, true}});
  CHECK(counts_by(report("f")["labels"]["env"], "name", "samples") == Counts{{"prod", 30}, {"test", 10}});
  CHECK(self("f --label env=test") == Counts{{"b", 10}});
  CHECK(self("f --label env=test --label env=prod").size() == 2);
  CHECK(self("f --host one") == Counts{{"a", 30}});
  CHECK(holds(skewless("report f --label env=qa").err, "env=prod, env=test"));
  const std::string tables = skewless("report f --by label:env,host,container | tr -s ' '").out;
  for (const char* row : {"75.0% 30 30 ms prod", "25.0% 10 10 ms two", "25.0% 10 10 ms shop"})
    CHECK_MESSAGE(holds(tables, row), row);
}

TEST_CASE_FIXTURE(Folder, "--by time gives each stretch its CPU use, and its busiest process and function") {
  save("f/1.skl", from(0), {{{"main", "calm"}, 600}});
  save("f/2.skl", from(60), {{{"main", "calm"}, 600}, {{"main", "storm"}, 5400, true}});
  save("f/3.skl", from(240), {{{"main", "calm"}, 600}});
  CHECK(skewless("report f --by time:1m | tail -n 4 | tr -s ' '").out ==
        " 09:50 100% 0.01 600 100% app 100% calm\n"
        " 09:51 100% 0.10 6000 90.0% java in shop 90.0% storm\n"
        " … 0% - -\n"
        " 09:54 100% 0.01 600 100% app 100% calm\n");
  const Json all = report("f --by time");
  CHECK(all["times"].Size() == 18);
  CHECK(counts_by(all["times"], "function", "samples") == Counts{{"calm", 1200}, {"storm", 6000}});
}

TEST_CASE_FIXTURE(Folder, "the waits and the heap of a series add up, and a block that lives on counts once") {
  const std::string fixtures = source_path("tests/fixtures/v1/");
  const Json alone = report(fixtures + "waits.skl");
  const Json with_other = report(fixtures + "waits.skl " + fixtures + "tick.skl");
  REQUIRE(!alone["wait_sites"].Empty());
  for (const rapidjson::Value& row : alone["wait_sites"].GetArray())
    CHECK(site(with_other, text(row["function"]), text(row["kind"]))["seconds"].GetDouble() > 0);
  CHECK(with_other["waits"]["recorded"].GetUint64() == alone["waits"]["recorded"].GetUint64());

  constexpr std::uint64_t kSize = 1'000'000;  // far above the interval, so that a block stands for itself
  for (const Nanos minute : {0, 1}) {
    Capture capture = from(60 * minute);
    capture.events = {"heap"};
    capture.heap_interval = 100;
    capture.carries_heap = true;
    ScriptedRecording script(capture);
    const StackId leak = script.stack({"leak"});
    if (minute == 1) script.add(HeapBlock{1, leak, SKL_END_COMPLETE, at(-1000), 1, 2, kSize, kSize});
    script.samples(1, {.time = at(10), .stack = leak, .event = 1, .block = minute == 0 ? 2U : 4U, .bytes = kSize});
    script.save(directory / fmt::format("f/{}.skl", minute));
  }
  const Json heap = report("f --heap live");
  for (const char* measure : {"allocated_bytes", "peak_bytes", "live_bytes"})
    CHECK_MESSAGE(heap["heap_total"][measure].GetUint64() == 2 * kSize, measure);
}

TEST_CASE_FIXTURE(Folder,
                  "diff --split finds what changed in one container, whatever the lengths and gaps of its sides") {
  for (const int minute : {0, 1, 2, 4, 5, 6, 7})
    save(fmt::format("f/{}.skl", minute), from(Nanos{60} * minute),
         {{{"main", "steady"}, 600}, {{"main", "serve", "lookup"}, minute < 6 ? 300 : 900, true}});
  const Json diff = parse_json(skewless("diff f --split 09:56 --json -o d.html").out);
  REQUIRE(diff["changes"].Size() == 1);
  CHECK(text(diff["changes"][0]["name"]) == "lookup");
  CHECK(diff["changes"][0]["before"].GetDouble() == Approx(0.3).epsilon(0.01));
  CHECK(diff["changes"][0]["after"].GetDouble() == Approx(0.9).epsilon(0.01));
  const std::string total = skewless("diff f --split 09:56 --by total | tr -s ' '").out;
  for (const char* part :
       {"a minute, from 2027-01-02 09:56:00 to 09:58:00 UTC", " serve\n", "+200.0% 0.300 s 0.900 s shop"})
    CHECK_MESSAGE(holds(total, part), part);
  CHECK(parse_json(skewless("diff f --split 09:52 --to 09:56 --json").out)["changes"].Empty());
  CHECK(holds(skewless("diff f --split 11:00").err, "must lie within"));
}

TEST_CASE_FIXTURE(Folder, "diff --split does not take a load that swings for a change") {
  for (int minute = 0; minute < 10; ++minute)
    save(fmt::format("f/{}.skl", minute), from(Nanos{60} * minute),
         {{{"main", "batch"}, minute % 2 == 0 ? 600 : 6000}});
  const Json diff = parse_json(skewless("diff f --split 09:55 --json").out);
  CHECK(diff["after"].GetDouble() > 1.2 * diff["before"].GetDouble());
  CHECK(diff["changes"].Empty());
}

TEST_CASE_FIXTURE(Folder, "diff --split counts a burst in full, even in a stretch that is mostly a gap") {
  for (int minute = 0; minute < 10; ++minute)
    save(fmt::format("f/{}.skl", minute), from(Nanos{60} * minute), {{{"calm"}, 600}});
  ScriptedRecording burst(from(690));
  burst.samples(3000, {.stack = burst.stack({"burst"})});
  burst.add(End{at(3000)});
  burst.save(directory / "f/burst.skl", false);
  const Outcome outcome = skewless("diff f --split 09:55 --fail-above 30 --json");
  CHECK(outcome.status == 3);
  CHECK(parse_json(outcome.out)["after"].GetDouble() == Approx(6.0 / 303 * 60));
}

TEST_CASE_FIXTURE(Folder, "a redacted copy is a copy, and diff takes the windows of a capture for one run") {
  save_minutes(3);
  must("skewless export f/p.2.skl --redact -o f/bug.skl", directory.path());
  const Json all = report("f");
  CHECK(counts_by(all["hosts"], "name", "samples") == Counts{{"one", 180}});
  CHECK(all["files"]["copies"].GetInt() == 1);
  CHECK(parse_json(skewless("diff f f --json").out)["after"].GetDouble() == Approx(0.18));
}

TEST_CASE_FIXTURE(Folder, "diff --split leaves out a gap of one host on all, and says when a host is absent") {
  for (int minute = 0; minute < 10; ++minute)
    for (const std::string host : {"one", "two"})
      if (host == "one" || minute < 1 || minute > 2)
        save(fmt::format("f/{}.{}.skl", host, minute), from(60 * minute + (host == "two" ? 1 : 0), host),
             {{{"steady"}, 600}});
  const Outcome outcome = skewless("diff f --split 09:55 --json");
  CHECK(parse_json(outcome.out)["before"].GetDouble() == Approx(1.2).epsilon(0.005));
  CHECK(parse_json(outcome.out)["changes"].Empty());
  CHECK(!holds(outcome.err, "counts as idle"));
  must("rm f/two.[789].skl", directory.path());
  CHECK(holds(skewless("diff f --split 09:55").err, "two was recorded only from 2027-01-02 09:50:01 to 09:57:01"));
  CHECK(holds(skewless("report f --host two --from 09:58").err, "go from 2027-01-02 09:50:01 to 09:57:01"));
}

TEST_CASE_FIXTURE(Folder, "a time in the hour that comes twice is the one that was recorded") {
  constexpr Nanos kFirstHalfPastTwo = 1'792'888'200 * kSecond;  // 2026-10-25 02:30:00 CEST
  for (const Nanos later : {0, 3600}) {
    Capture capture = from(0);
    capture.start_unix = kFirstHalfPastTwo + later * kSecond;
    save("f/p.skl", capture, {{{"work"}, 60}});
    CHECK(self("f --from 02:30:10 --to 02:30:30", "Europe/Berlin") == Counts{{"work", 20}});
  }
}

TEST_CASE_FIXTURE(Folder, "a process that moves to another cgroup counts for each") {
  for (const Nanos minute : {0, 1}) {
    ScriptedRecording script(from(60 * minute));
    script.add(Process{.id = 1, .pid = 100, .name = "app", .cgroup = {.path = minute == 0 ? "/a" : "/b"}});
    script.samples(10, {.stack = script.stack({"work"})});
    script.save(directory / fmt::format("f/{}.skl", minute));
  }
  CHECK(counts_by(report("f")["processes"], "cgroup", "samples") == Counts{{"/a", 10}, {"/b", 10}});
}

TEST_CASE_FIXTURE(Folder, "every reading command takes a folder") {
  save_minutes(3);
  CHECK(skewless("export f -o a.html -o a.svg -o a.json -o a.speedscope.json -o a.pb.gz").status == 0);
  const Json gecko = parse_json(slurp(directory / "a.json"));
  const rapidjson::Value& samples = gecko["threads"][0]["samples"]["data"];
  REQUIRE(samples.Size() == 180);
  CHECK(samples[179][1].GetDouble() == Approx(179'000));
  CHECK(holds(slurp(directory / "a.svg"), "2027-01-02 09:50:00 to 09:53:00 UTC"));
  CHECK(parse_json(skewless("annotate f main --json").out)["total"].GetUint64() == 180);
  CHECK(skewless("export f -o all.skl").status == 2);
  CHECK(skewless("report f --critical-path").status == 2);
  CHECK(holds(skewless("report f --slowest 1").err, "within one recording"));
}

}  // namespace
}  // namespace skewless::test::folder_test
