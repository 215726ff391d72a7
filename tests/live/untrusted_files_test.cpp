#include <doctest/doctest.h>

#include <random>

#include "live/symbol_support.h"

namespace skewless::test::naming::untrusted_files_test {
namespace {

TEST_CASE("a FIFO where a debug file should be is not waited for") {
  const TempDir folder;
  SUBCASE("a debug link") {
    build(folder);
    must("objcopy --only-keep-debug program other && objcopy -g --add-gnu-debuglink=other program", folder.path());
  }
  SUBCASE("a .dwo") {
    build(folder, "-gsplit-dwarf");
    must("ln -sf other *.dwo", folder.path());
  }
  SUBCASE("the file that dwz shares") {
    need("dwz");
    build(folder, "-gdwarf-4");
    must("cp program twin && dwz -m $PWD/other program twin", folder.path());
  }
  const Outcome outcome =
      run("rm -f other; mkfifo other; timeout 60 skewless symbolize program <<<" + address_of(folder, "hot_loop"),
          folder.path());
  CHECK(outcome.err == "");
  CHECK(first_line(outcome.out) == "hot_loop");
}

TEST_CASE("a debug file is read only if the target's user may read it") {
  const TempDir folder;
  build(folder);
  must(fmt::format("{} && objcopy --add-gnu-debuglink=program.debug program && mkdir kept && mv program.debug kept && "
                   "ln -s kept/program.debug . && chmod -R a+rX .",
                   kSplitOff),
       folder.path());
  bool readable = false;
  SUBCASE("they may") { readable = true; }
  SUBCASE("the file is private") { must("chmod 600 kept/program.debug", folder.path()); }
  SUBCASE("its folder is private") { must("chmod 700 kept", folder.path()); }
  const Background target("exec setpriv --reuid=65534 --regid=65534 --clear-groups ./program 100", folder.path());
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "program\n"; });
  const Stacks stacks = record(folder, fmt::format("-d 0.3 -p {}", target.pid())).stacks;
  INFO(stacks.text());
  REQUIRE(stacks.count() > 0);
  CHECK((stacks.through("hot_loop").count() > 0) == readable);
}

TEST_CASE("a debug link does not lead out of the target's root") {
  const TempDir folder;
  build(folder, "-static");
  must(fmt::format("{} && objcopy --add-gnu-debuglink=program.debug program && mkdir root && mv program root && "
                   "ln -s ../program.debug root",
                   kSplitOff),
       folder.path());
  const Stacks stacks = record(folder, "-- chroot root /program").stacks;
  CHECK(stacks.count() > 50);
  CHECK(stacks.through("hot_loop").count() == 0);
}

TEST_CASE("a symbol that demangles to terabytes stays mangled, and the user is told") {
  // Each template argument is a pair of the one before.
  std::string symbol = "_Z1f1AIiiE";
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    symbol += fmt::format("S_IS{0}_S{0}_E", previous);
  const TempDir folder;
  build(folder, "-Dhot_loop=" + symbol);
  const Outcome outcome =
      run("ulimit -d 40000; skewless symbolize program <<<" + address_of(folder, symbol), folder.path());
  CHECK(outcome.status == 0);
  CHECK(first_line(outcome.out) == symbol);
  CHECK(outcome.err.find("cannot read all the names of program") != std::string::npos);
}

TEST_CASE("damaged DWARF costs no symbol") {
  const TempDir folder;
  build(folder);
  const std::string address = address_of(folder, "outer_call");
  std::mt19937 random(1);
  for (const char* section : {".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges"}) {
    must(fmt::format("objcopy --dump-section {}=bytes program", section), folder.path());
    std::string bytes = slurp(folder / "bytes");
    for (int round = 0; round < 5; ++round) {
      for (int change = 0; change < 4; ++change) bytes[random() % bytes.size()] = static_cast<char>(random());
      spit(folder / "bytes", bytes);
      const std::string names =
          must(fmt::format("objcopy --update-section {}=bytes program damaged && skewless symbolize damaged <<<{}",
                           section, address),
               folder.path());
      CHECK(names.find("outer_call\n") != std::string::npos);
    }
  }
}

}  // namespace
}  // namespace skewless::test::naming::untrusted_files_test
