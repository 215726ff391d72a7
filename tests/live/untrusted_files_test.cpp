#include <doctest/doctest.h>

#include "support/symbols.h"

namespace skewless::test::naming::untrusted_files_test {
namespace {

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

}  // namespace
}  // namespace skewless::test::naming::untrusted_files_test
