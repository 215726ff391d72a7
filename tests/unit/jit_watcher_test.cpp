#include "core/jit/watcher.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "support/shell.h"

namespace skewless::test::jit_watcher_test {
namespace {

using Names = std::vector<std::string>;
constexpr uid_t kTargetUid = 54321;

// A process with a root directory of its own, and so a /tmp of its own.
struct Watched {
  TempDir root;
  Fd root_fd{open(root.path().c_str(), O_PATH | O_DIRECTORY)};
  std::string map = root / "tmp/perf-7.map";
  std::string dump = root / "jit-7.dump";
  std::vector<recording::JitCode> emitted;
  jit::JitWatcher watcher{[this](const recording::JitCode& code) { emitted.push_back(code); }};

  Watched() { std::filesystem::create_directory(root / "tmp"); }
  void watch(recording::ModuleId module = 1, Nanos start = now() - kSecond) {
    watcher.watch(module, {.pid = 1234,
                           .pid_in_namespace = 7,
                           .root = root_fd.get(),
                           .user = User{kTargetUid, kTargetUid},
                           .start = start});
  }
  static void append(const std::string& path, std::string_view bytes) { std::ofstream(path, std::ios::app) << bytes; }
  void date_map(Nanos when) const {
    const Nanos unix_time = when + read_clock(CLOCK_REALTIME) - now();
    const timespec times[2] = {{0, UTIME_OMIT}, {unix_time / kSecond, unix_time % kSecond}};
    REQUIRE(utimensat(AT_FDCWD, map.c_str(), times, 0) == 0);
  }
  // The first holds back what has only just been written.
  Names poll() {
    watcher.poll(now());
    return poll(now());
  }
  Names poll(Nanos time) {
    watcher.poll(time);
    Names names;
    for (; taken < emitted.size(); ++taken) names.push_back(emitted[taken].function.function);
    return names;
  }
  std::size_t taken = 0;
};

template <typename... Numbers>
std::string pack(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}
std::string dump_header() { return pack(0x4a695444, 1, 40, 62, 0, 7, 0L, 0L); }
std::string dump_record(int kind, Nanos time, const std::string& body) {
  return pack(kind, static_cast<int>(16 + body.size()), time) + body;
}
std::string code_load(Nanos time, Address start, std::size_t size, const std::string& label) {
  return dump_record(0, time, pack(7, 7, start, start, size, 0L) + label + std::string(1 + size, '\0'));
}

TEST_CASE_FIXTURE(Watched, "only sampled JIT code is emitted, once in each segment") {
  append(map, "1000 10 cold\n2000 10 hot\n");
  watch();
  watcher.sampled(1, 0x2000);
  watcher.sampled(1, 0x1010);
  CHECK(poll() == Names{"hot"});
  watcher.sampled(1, 0x200f);
  CHECK(poll().empty());
  watcher.begin_segment();
  CHECK(poll().empty());
  watcher.sampled(1, 0x2000);
  CHECK(poll() == Names{"hot"});
}

TEST_CASE_FIXTURE(Watched, "between two looks at a perf map, an address that it names anew has neither name") {
  append(map, "1000 10 old\n");
  watch();
  poll();
  const Nanos last_absent = now();
  poll(last_absent);
  const Nanos written = now();
  append(map, "1004 8 new\n");
  poll(last_absent + kSecond);
  watcher.sampled(1, 0x1008);  // taken, perhaps, before the change
  REQUIRE(poll() == Names{"[replaced code]", "new", "old"});
  CHECK(emitted[0].time - last_absent == 1);
  CHECK(emitted[1].time >= written);
  CHECK(emitted[2].time < last_absent);
}

TEST_CASE_FIXTURE(Watched, "a perf map written at exit names addresses of earlier segments") {
  watch();
  watcher.sampled(1, 0x1000);
  CHECK(poll().empty());
  watcher.begin_segment();
  append(map, "1000 10 late\n");
  watcher.process_ended(1, now());
  CHECK(poll() == Names{"late"});
}

TEST_CASE_FIXTURE(Watched, "a perf map that is written anew or replaced is read from its start") {
  append(map, "1000 10 one\n");
  watch();
  for (const Address address : {0x1000, 0x2000, 0x3000}) watcher.sampled(1, address);
  CHECK(poll() == Names{"one"});
  spit(map, "2000 10 a longer second one\n");
  CHECK(poll() == Names{"a longer second one"});
  std::filesystem::remove(map);
  poll();
  spit(map, "3000 10 third\n");
  CHECK(poll() == Names{"third"});
}

TEST_CASE_FIXTURE(Watched, "an earlier process's perf map is passed over, and what is appended to it is not") {
  append(map, "1000 10 stale\n");
  date_map(now() - 10 * kSecond);
  watch();
  watcher.sampled(1, 0x1000);
  CHECK(poll().empty());
  append(map, "1000 10 fresh\n");
  CHECK(poll() == Names{"fresh"});
}

// The first image names 0x1000 and the second 0x2000. Each is sampled at both.
struct AcrossExec : Watched {
  Nanos exec = 0;

  explicit AcrossExec(bool is_read_in_time) {
    append(map, "1000 10 before\n");
    date_map(now() - kSecond / 2);
    watch(1);
    for (const Address address : {0x1000, 0x2000}) watcher.sampled(1, address);
    if (is_read_in_time) poll();
    exec = now();
  }
  void write_second(char way, Nanos stamp) const {
    if (way == 'u') std::filesystem::remove(map);
    way == 'a' ? append(map, "2000 10 after\n") : spit(map, "2000 10 after\n");
    date_map(stamp);
  }
  Names names_of(recording::ModuleId module) {
    watch(2, exec);
    for (const Address address : {0x1000, 0x2000}) watcher.sampled(2, address);
    poll();
    Names names;
    for (const recording::JitCode& code : emitted)
      if (code.module == module) names.push_back(code.function.function);
    return names;
  }
};

TEST_CASE("the images before and after an exec have their own names, whether the map is rewritten, grows or is new") {
  for (const char way : {'w', 'a', 'u'}) {
    CAPTURE(way);
    AcrossExec heard_first(false), written_first(true), polled_between(true);
    heard_first.watcher.process_ended(1, heard_first.exec, true);
    for (AcrossExec* images : {&heard_first, &written_first, &polled_between}) {
      images->write_second(way, images->exec + kMillisecond);
      if (images == &polled_between) images->poll(images->exec);
      images->watcher.process_ended(1, images->exec, true);
      CHECK(images->names_of(1) == Names{"before"});
      CHECK(images->names_of(2) == Names{"after"});
    }
  }
}

TEST_CASE("lines of a perf map that may be from either side of an exec name nothing before it") {
  for (const char way : {'w', 'a'}) {
    CAPTURE(way);
    // The kernel's stamp can be a tick older than the write.
    AcrossExec stamped_early(true), unread(false);
    stamped_early.write_second(way, stamped_early.exec - kMillisecond);
    unread.write_second(way, unread.exec + kMillisecond);
    for (AcrossExec* images : {&stamped_early, &unread}) images->watcher.process_ended(1, images->exec, true);
    CHECK(stamped_early.names_of(1) == Names{"before"});
    CHECK(stamped_early.names_of(2) == (way == 'w' ? Names{"after"} : Names{}));
    CHECK(unread.names_of(1).empty());
  }
}

TEST_CASE_FIXTURE(Watched, "a perf map that the target could not have written or read is not used") {
  const TempDir outside;
  SUBCASE("a FIFO") { REQUIRE(mkfifo(map.c_str(), 0666) == 0); }
  SUBCASE("another user's") {
    append(map, "1000 10 secret\n");
    REQUIRE(chown(map.c_str(), kTargetUid + 1, 0) == 0);
  }
  SUBCASE("a link to root's private file") {
    append(root / "private", "1000 10 secret\n");
    chmod((root / "private").c_str(), 0600);
    std::filesystem::create_symlink("/private", map);
  }
  SUBCASE("a link out of its root") {
    append(outside / "map", "1000 10 secret\n");
    std::filesystem::create_symlink("../../../.." + outside / "map", map);
  }
  watch();
  watcher.sampled(1, 0x1000);
  CHECK(poll().empty());
  std::filesystem::remove(map);
  append(map, "1000 10 own\n");
  CHECK(poll() == Names{"own"});
}

TEST_CASE_FIXTURE(Watched, "one poll reads a bounded part of a huge perf map") {
  append(map, "");
  std::filesystem::resize_file(map, 16 * kMiB);
  append(map, "\n1000 10 last\n");
  watch();
  watcher.sampled(1, 0x1000);
  CHECK(poll().empty());
  watcher.finish();
  CHECK(poll() == Names{"last"});
}

TEST_CASE_FIXTURE(Watched, "a jitdump's code keeps its time and lines, also when it moves") {
  const Address start = 0x1000;
  const auto line = [&](Address offset, int number, const std::string& file) {
    return pack(start + offset, number, 0) + file + '\0';
  };
  append(dump,
         dump_header() +
             dump_record(2, 100, pack(start, 3L) + line(0, 5, "a.lua") + line(8, 6, "\xff") + line(12, 40, "b.lua")) +
             code_load(101, start, 16, "moving") + code_load(102, 0x100000, kMiB / 2, "large") +
             dump_record(1, 200, pack(7, 7, 0x2000L, start, 0x2000L, 16L, 0L)) + code_load(300, start, 16, "reusing"));
  watcher.jitdump_mapped(1, open_regular(dump));
  watcher.jitdump_mapped(1, open_regular(dump));
  watch();
  for (const Address address : {0x1000, 0x2008}) watcher.sampled(1, address);
  REQUIRE(poll() == Names{"moving", "moving", "reusing"});
  CHECK(emitted[0].time == 101);
  CHECK(emitted[2].time == 300);
  CHECK(emitted[2].lines.empty());
  const recording::JitCode& moved = emitted[1];
  CHECK(moved.time == 200);
  CHECK(moved.start == 0x2000);
  CHECK(moved.function.file == "a.lua");
  REQUIRE(moved.lines.size() == 3);
  CHECK(moved.lines[1].offset == 8);
  CHECK(moved.lines[1].line == 6);
  CHECK(moved.lines[2].line == 0);
}

TEST_CASE_FIXTURE(Watched, "a jitdump cut at any byte gives its whole records, and the rest when it grows") {
  const std::string first = dump_header() + code_load(1, 0x1000, 4, "first");
  const std::string whole = first + code_load(2, 0x2000, 4, "second");
  for (std::size_t cut = 0; cut < whole.size(); ++cut) {
    CAPTURE(cut);
    const auto module = static_cast<recording::ModuleId>(cut + 1);
    spit(dump, whole.substr(0, cut));
    watch(module);
    watcher.jitdump_mapped(module, open_regular(dump));
    for (const Address address : {0x1000, 0x2000}) watcher.sampled(module, address);
    CHECK(poll() == (cut < first.size() ? Names{} : Names{"first"}));
    append(dump, whole.substr(cut));
    watcher.process_ended(module, now());
    CHECK(poll() == (cut < first.size() ? Names{"first", "second"} : Names{"second"}));
    watcher.forget(module);
  }
}

TEST_CASE_FIXTURE(Watched, "a sample that is finished after its process has ended still gets its name") {
  append(dump, dump_header() + code_load(1, 0x1000, 4, "late") + code_load(2, 0x2000, 4, "too late"));
  watcher.jitdump_mapped(1, open_regular(dump));
  SUBCASE("it is the first in generated code") { watcher.process_ended(1, now()); }
  SUBCASE("it is not") {}
  watch();
  watcher.process_ended(1, now());
  CHECK(poll().empty());
  watcher.sampled(1, 0x1000);
  CHECK(poll() == Names{"late"});
  watcher.forget(1);
  poll();
  watcher.sampled(1, 0x2000);
  CHECK(poll().empty());
}

TEST_CASE_FIXTURE(Watched, "a jitdump is read no further than a record of impossible size") {
  append(dump, dump_header() + code_load(1, 0x1000, 4, "good") + pack(0, 0, 0L) + code_load(2, 0x1000, 4, "after"));
  watch();
  watcher.jitdump_mapped(1, open_regular(dump));
  watcher.sampled(1, 0x1000);
  CHECK(poll() == Names{"good"});
}

}  // namespace
}  // namespace skewless::test::jit_watcher_test
