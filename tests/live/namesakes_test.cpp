#include <doctest/doctest.h>

#include "support/reading.h"

namespace skewless::test::namesakes_test {
namespace {

TEST_CASE("static functions of one name stay apart, and one that spans two files stays whole") {
  const Reading reading;
  spit(reading.directory / "half.inc", "for (volatile long i = 0; i < 10000000; ++i) {}\n");
  // They differ, or the compiler would make one of them.
  for (const auto& [name, rounds] : {std::pair("one", 10'000'000), std::pair("two", 12'000'000)})
    spit(
        reading.directory / fmt::format("{}.c", name),
        fmt::format("static void run(void) {{\n#include \"half.inc\"\nfor (volatile long i = 0; i < {}; ++i) {{}}\n}}\n"
                    "void {}(void) {{ run(); }}\n",
                    rounds, name));
  spit(reading.directory / "main.c", "void one(void), two(void);\nint main(void) { one(); two(); }\n");
  for (const char* flags : {"-O0", "-O2 -flto"}) {
    must(fmt::format("cc -g {} *.c -o app && skewless record -o p.skl -- ./app", flags), reading.directory.path());
    CHECK(must("skewless export p.skl --format folded | grep -o ';run[^;]*' | cut -d' ' -f1,2 | sort -u",
               reading.directory.path()) == ";run (one.c)\n;run (two.c)\n");
  }
}

}  // namespace
}  // namespace skewless::test::namesakes_test
