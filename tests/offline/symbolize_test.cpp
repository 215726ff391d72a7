#include <doctest/doctest.h>

#include "core/elf/elf_file.h"
#include "support/symbols.h"

namespace skewless::test::naming::symbolize_test {
namespace {

// The outermost function of each address that `addresses`, a command, prints.
std::string functions_at(const TempDir& folder, const std::string& addresses, const std::string& file) {
  return must(fmt::format("set -o pipefail; {} | skewless symbolize {} | awk -v RS= -F'\\n' '{{print $(NF - 1)}}'",
                          addresses, file),
              folder.path());
}

void check_agreement(const std::string& compiler) {
  const TempDir folder;
  must(fmt::format("{} -std=c++20 -O2 -g {} -o program", compiler, source("templates.cpp")), folder.path());
  const Json result =
      parse_json(must(fmt::format("SKEWLESS=skewless '{}' --runs 1 --json program", source_path("tools/bench-symbols")),
                      folder.path()));
  CHECK(result["addresses"].GetInt() == 10000);
  CHECK(result["inlined"].GetInt() > 5000);
  CHECK(result["agreeing"].GetInt() >= 9950);
}

TEST_CASE("functions, inline chains and lines agree with llvm-symbolizer") { check_agreement("clang++"); }

TEST_CASE("names agree with llvm-symbolizer for gcc, split DWARF and link-time optimization" *
          doctest::test_suite("full")) {
  for (const char* compiler : {"g++", "g++ -gsplit-dwarf", "g++ -flto", "g++ -gdwarf-4 -gsplit-dwarf"}) {
    CAPTURE(std::string(compiler));
    check_agreement(compiler);
  }
}

TEST_CASE("PLT stubs have the names that objdump gives them") {
  need("lld mold");
  for (const char* flags : {"-fuse-ld=bfd", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=gold",
                            "-fuse-ld=lld", "-fuse-ld=mold"}) {
    CAPTURE(std::string(flags));
    const TempDir folder;
    build(folder, flags);
    // mold gives its stubs symbols of its own.
    must(R"(objdump -d program | sed -n 's/^\([0-9a-f]*\) <\([a-z_]*\)[@$]plt>:/\1 \2@plt/p' >stubs && strip program)",
         folder.path());
    const std::string expected = must("cut -d' ' -f2 stubs", folder.path());
    REQUIRE(expected.find("strtod@plt") != std::string::npos);
    CHECK(functions_at(folder, "cut -d' ' -f1 stubs", "program") == expected);
    const std::string inside = "while read -r start _; do printf '%x\\n' $((0x$start + 6)); done <stubs";
    CHECK(functions_at(folder, inside, "program") == expected);
  }
}

TEST_CASE("of a function's aliases the public one is chosen, with no version") {
  const TempDir folder;
  const std::string libc = first_line(must("gcc -print-file-name=libc.so.6"));
  const std::string addresses =
      fmt::format("for name in malloc free read fopen; do nm -D {} | grep \" $name@@\" | cut -d' ' -f1; done", libc);
  CHECK(functions_at(folder, addresses, libc) == "malloc\nfree\nread\nfopen\n");
}

TEST_CASE("a symbol with no size names its own code and not the next function's") {
  const TempDir folder;
  spit(folder / "code.s",
       ".globl sizeless\nsizeless: .cfi_startproc\nnop\ninside: nop\n.cfi_endproc\nhidden: "
       ".cfi_startproc\nnop\n.cfi_endproc\n");
  must("gcc -shared -nostdlib code.s -o program", folder.path());
  const std::string hidden = address_of(folder, "hidden");
  const std::string addresses = fmt::format("echo {} {}", address_of(folder, "inside"), hidden);
  must("strip program", folder.path());
  CHECK(functions_at(folder, addresses, "program") == "sizeless\nprogram+" + hidden + "\n");
}

// Leaves "program", "stripped", some "addresses", and the names that we give those as "ours".
void check_go_table(const TempDir& folder, const std::string& go) {
  need("llvm");
  must(fmt::format("cp {} . && GOCACHE=$PWD/cache {} build -o program chain.go && strip program -o stripped",
                   source("chain.go"), go),
       folder.path());
  must(
      "nm program | awk '$2 == \"T\" && $3 ~ /^(main\\.|runtime\\.(gc|malloc))/ && $3 !~ /abi0$/ {print $1}' | while "
      "read -r start; do "
      "for step in 0 9 18 27; do printf '0x%x\\n' $((0x$start + step)); done; done >addresses",
      folder.path());
  spit(folder / "compare.awk",
       "BEGIN {RS = \"\"} NR == FNR {ours[FNR] = $0; next} !/\\?\\?/ {all++; same += ours[FNR] == $0} END {print same "
       "/ all}");
  const std::string share = must(
      "skewless symbolize stripped <addresses >ours && llvm-symbolizer -e program <addresses | sed 's/:0$//' >theirs "
      "&& "
      "awk -f compare.awk ours theirs",
      folder.path());
  CHECK(std::stod(share) > 0.99);
}

TEST_CASE("Go's table gives the inline chains and lines of its DWARF, wherever moduledata has their address") {
  need("golang-go");
  const TempDir folder;
  check_go_table(folder, "go");

  const auto address_of = [&](const std::string& pattern) {
    return std::stoull(must(fmt::format("nm program | grep -E ' {}$'", pattern), folder.path()), nullptr, 16);
  };
  std::string image = slurp(folder / "stripped");
  const auto module = elf::ElfFile::from_memory(image).value().to_offset(address_of("runtime.firstmoduledata"));
  const std::uint64_t address = address_of("go[.:]func.\\*");
  const std::size_t field = image.find(std::string_view(reinterpret_cast<const char*>(&address), 8), module.value());
  REQUIRE(field - module.value() < 512);
  const auto symbolize = [&] {
    spit(folder / "stripped", image);
    return run("skewless symbolize stripped <addresses", folder.path());
  };
  std::swap_ranges(&image[field], &image[field + 8], &image[field + 24]);
  CHECK(symbolize().out == slurp(folder / "ours"));
  image.replace(field + 24, 8, 8, '\0');
  CHECK(holds(symbolize().err, "cannot find the inlined functions"));
}

TEST_CASE("the table of Go 1.27 gives the inline chains and lines of its DWARF" * doctest::test_suite("full")) {
  const std::string root =
      first_line(must(source_path("tools/unpack-debian") + " $(dpkg --print-architecture)/sid golang-1.27-go"));
  check_go_table(TempDir(), fmt::format("GOROOT={0}/usr/lib/go-1.27 {0}/usr/lib/go-1.27/bin/go", root));
}

TEST_CASE("a library of 150 MB with gigabytes of DWARF is named in bounded memory" * doctest::test_suite("full")) {
  need("lld");
  const TempDir folder;
  // One unit with over 1 MB of DWARF and 75 KB of code, linked 2,000 times.
  std::string unit = "static __attribute__((used)) struct wide {";
  for (int member = 0; member < 80000; ++member) unit += fmt::format("char m{};", member);
  spit(folder / "unit.c", unit +
                              "} *unused;\n"
                              "static inline __attribute__((always_inline)) void inlined(void) { __asm__ "
                              "volatile(\".fill 75000, 1, 0x90\"); }\n"
                              "static __attribute__((used)) void bulk(void) { inlined(); }\n");
  must(
      "gcc -O2 -g -fPIC -c unit.c && ld.lld -O0 -shared --threads=1 $(yes unit.o | head -2000) -o library.so && "
      "[ $(stat -c %s library.so) -gt 2000000000 ] && "
      "nm library.so | awk '$3 == \"bulk\" && NR % 4 == 0 {print $1}' >addresses",
      folder.path());
  need("time");
  must("/usr/bin/time -f %M -o peak skewless symbolize library.so <addresses >names", folder.path());
  CHECK(std::stoi(must("grep -cx inlined names", folder.path())) == std::stoi(must("wc -l <addresses", folder.path())));
  MESSAGE("peak KiB: " << slurp(folder / "peak"));
  CHECK(std::stoull(slurp(folder / "peak")) * kKiB < 256 * kMiB);
}

}  // namespace
}  // namespace skewless::test::naming::symbolize_test
