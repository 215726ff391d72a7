#include <doctest/doctest.h>

#include <random>

#include "support/symbols.h"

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
