#include <doctest/doctest.h>

#include "support/reading.h"

namespace skewless::test::annotate_test {
namespace {

using namespace recording;

TEST_CASE_FIXTURE(Reading, "annotate says when the source is missing, and finds it in --source-dir as it was saved") {
  const StackId outer = script.push(0, 1, 0x40);
  script.samples(3, {.stack = script.push(outer, 1, 0x50)});
  script.samples(1, {.stack = script.push(script.push(outer, 1, 0x40), 1, 0x60)});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"walk", "/build/src/a.c", 1}}});
  script.add(Name{1, 0x50, SymbolStatus::named, {{"walk", "/build/src/a.c", 5}}});
  script.add(Name{1, 0x60, SymbolStatus::named, {{"walk", "/build/src/a.c", 99}}});
  save();
  const Outcome missing = skewless("annotate p.skl walk");
  CHECK(holds(missing.err, "/build/src/a.c is missing"));
  CHECK(holds(missing.out, "a.c:5, with 75.0%"));

  must("mkdir -p here/src && echo wrong >here/a.c", directory.path());
  spit(directory / "here/src/a.c", "\xef\xbb\xbfwalk();\r\ntwo\r\nthree\r\nfour\r\n\tfive \033[2J\r\nsix");
  CHECK(must("skewless annotate p.skl walk --source-dir here --context 1 | sed -n '/^here/,$p' | tr -s ' '",
             directory.path()) ==
        "here/src/a.c\n self samples total line source\n 100% 1 walk();\n 2 two\n ...\n 4 four\n"
        " 75.0% 3 75.0% 5 five \\x1b[2J\n 6 six\n ...\n 25.0% 1 25.0% 99\n");
  CHECK(skewless("annotate p.skl absent").status == 2);
}

}  // namespace
}  // namespace skewless::test::annotate_test
