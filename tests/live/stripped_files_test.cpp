#include <doctest/doctest.h>

#include "support/symbols.h"

namespace skewless::test::naming::stripped_files_test {
namespace {

void check_source_names(const Stacks& stacks) {
  INFO(stacks.text());
  CHECK(share_with_source(stacks) > 0.99);
}

TEST_CASE("inlined functions are frames, wherever the DWARF is kept") {
  const TempDir folder;
  std::string then = "true";
  const std::string link = fmt::format("{} && objcopy --add-gnu-debuglink=program.debug program", kSplitOff);
  SUBCASE("in the program") { build(folder); }
  SUBCASE("by clang, which writes no address table") { build(folder, "", "clang"); }
  SUBCASE("compressed with zlib") { build(folder, "-gz"); }
  SUBCASE("compressed with zstd") { build(folder, "-Wl,--compress-debug-sections=zstd"); }
  SUBCASE("split, in DWARF 5") { build(folder, "-gsplit-dwarf"); }
  SUBCASE("split, in DWARF 4") { build(folder, "-gsplit-dwarf -gdwarf-4"); }
  SUBCASE("behind a debug link") {
    build(folder);
    then = link;
  }
  SUBCASE("behind a debug link, with a checksum and no build id") {
    build(folder, "-Wl,--build-id=none");
    then = link + " && mkdir .debug && mv program.debug .debug";
  }
  SUBCASE("shared by dwz") {
    need("dwz");
    build(folder, "-gdwarf-4");
    then = "cp program twin && dwz -m shared.debug program twin && strings shared.debug | grep -x inlined_step";
  }
  must(then, folder.path());
  check_source_names(record(folder, "-- ./program").stacks);
}

TEST_CASE("a debug file is found by build id inside the target's root") {
  const TempDir folder;
  build(folder, "-static");
  must(fmt::format("{} && install -D program.debug usr/lib/debug/{} && rm program.debug", kSplitOff, kBuildIdPath),
       folder.path());
  check_source_names(record(folder, "-- chroot . /program 0.3").stacks);
}

TEST_CASE("MiniDebugInfo names a stripped program") {
  const TempDir folder;
  build(folder);
  must(fmt::format("{} && strip -g program.debug && xz program.debug && objcopy --add-section "
                   ".gnu_debugdata=program.debug.xz program",
                   kSplitOff),
       folder.path());
  CHECK(record(folder, "-- ./program").stacks.share_with({"main", "outer_call", "hot_loop"}) > 0.8);
}

TEST_CASE("a function with no symbol is one row, named by its start and not by its neighbour") {
  const TempDir folder;
  build(folder, "-rdynamic -fno-toplevel-reorder");
  // In a position-independent program from ld, addresses are file offsets.
  const std::string expected = "program+" + address_of(folder, "hot_loop");
  SUBCASE("stripped") { must("strip program", folder.path()); }
  SUBCASE("with no section headers") {
    need("llvm");
    must("llvm-objcopy --strip-sections program", folder.path());
  }
  const Stacks stacks = record(folder, "-- ./program").stacks;
  INFO(stacks.text());
  CHECK(stacks.share_with({"main", "outer_call", expected}) > 0.8);
  CHECK(stacks.through("neighbour").count() == 0);
}

TEST_CASE("a debug file of another build is refused, and the user is told") {
  for (const char* identity : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
    const TempDir folder;
    build(folder, identity);
    const std::string address = address_of(folder, "hot_loop");
    must(fmt::format("{} && objcopy --add-gnu-debuglink=program.debug program && mv program stripped", kSplitOff),
         folder.path());
    build(folder, fmt::format("{} -Dhot_loop=impostor", identity));
    const Outcome outcome = run("mv program program.debug; skewless symbolize stripped <<<" + address, folder.path());
    CHECK(first_line(outcome.out) == "stripped+" + address);
    CHECK(outcome.err.find("program.debug is not used: it is from another build") != std::string::npos);
  }
}

TEST_CASE("export names an old recording from a debug file alone, whatever linked the program") {
  need("lld mold");
  for (const char* flags : {"-fuse-ld=bfd", "-fuse-ld=gold -no-pie", "-fuse-ld=lld", "-fuse-ld=mold"}) {
    CAPTURE(std::string(flags));
    const TempDir folder;
    build(folder, fmt::format("{} -Wl,--build-id", flags));
    must(fmt::format("{} && mkdir found && mv program.debug found/any-name", kSplitOff), folder.path());
    CHECK(record(folder, "-- ./program").stacks.through("hot_loop").count() == 0);
    must("rm program && skewless export profile.skl --symbols found -o later.folded", folder.path());
    check_source_names(Stacks(slurp(folder / "later.folded")));
  }
}

TEST_CASE("record takes debug files from --symbols") {
  const TempDir folder;
  build(folder);
  must(fmt::format("{} && install -D program.debug found/{} && rm program.debug", kSplitOff, kBuildIdPath),
       folder.path());
  check_source_names(record(folder, "--symbols found -- ./program").stacks);
}

TEST_CASE("a recording exports the same after its program is deleted, and for a user without root") {
  const TempDir folder;
  build(folder);
  check_source_names(record(folder, "-- ./program").stacks);
  must(fmt::format("skewless export profile.skl -o before.folded -o before.json && rm program && cp '{}' . && chmod "
                   "a+r profile.skl && "
                   "setpriv --reuid=65534 --regid=65534 --clear-groups ./skewless export profile.skl -o after.folded "
                   "-o after.json",
                   skewless_path()),
       folder.path());
  CHECK(slurp(folder / "before.folded") == slurp(folder / "after.folded"));
  CHECK(slurp(folder / "before.json") == slurp(folder / "after.json"));
}

TEST_CASE("a call that ends its function is named for that function") {
  const TempDir folder;
  must(fmt::format("gcc -O2 -fno-toplevel-reorder -fno-reorder-functions -fno-align-functions {} -o program",
                   source("last_call.c")),
       folder.path());
  const std::string size = must("nm -S program | awk '$4 == \"ends_in_call\" {print $2}'", folder.path());
  REQUIRE(std::stoull(address_of(folder, "ends_in_call"), nullptr, 16) + std::stoull(size, nullptr, 16) ==
          std::stoull(address_of(folder, "next_door"), nullptr, 16));
  CHECK(record(folder, "-- ./program")
            .stacks.through("never_returns")
            .share_with({"main", "ends_in_call", "never_returns"}) == 1);
}

}  // namespace
}  // namespace skewless::test::naming::stripped_files_test
