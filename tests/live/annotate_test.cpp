#include <doctest/doctest.h>

#include <algorithm>

#include "support/reading.h"

namespace skewless::test::annotate_test {
namespace {

using namespace recording;

const rapidjson::Value& hottest(const rapidjson::Value& rows) {
  return *std::max_element(rows.Begin(), rows.End(),
                           [](const auto& a, const auto& b) { return a["self"].GetUint64() < b["self"].GetUint64(); });
}

TEST_CASE("annotate agrees with perf annotate on the hottest line, and with objdump on the instructions") {
  need("linux-perf binutils libcapstone-dev");
  const TempDir directory;
  const auto sh = [&](const std::string& line) { return must(line, directory.path()); };
  sh(fmt::format("cp '{}' . && gcc -O2 -g hot_line.c -o hot && skewless record -- ./hot",
                 source_path("tests/workloads/naming/hot_line.c")));
  const std::string by_perf =
      sh("export HOME=$PWD; perf record -q -N -e cpu-clock -F 997 ./hot && perf annotate --stdio -l -s busy_function "
         ">perf.txt && "
         "grep -m1 -oE 'hot_line.c:[0-9]+' perf.txt");

  const Json json = parse_json(sh("skewless annotate busy --asm --json"));
  const auto& line = hottest(json["lines"]);
  CHECK(fmt::format("hot_line.c:{}\n", line["line"].GetInt()) == by_perf);
  CHECK(holds(text(line["source"]), "HOTTEST"));
  CHECK(hottest(json["instructions"])["line"].GetInt() == line["line"].GetInt());
  const auto& inlined = row_with(json["lines"], "source", "  helper(rounds);");
  CHECK(holds(text(hottest(inlined["inlined"])["source"]), "INLINED"));
  const auto& call = row_with(json["lines"], "source", "  callee(rounds);");
  CHECK(call["total"].GetUint64() > 10 * call["self"].GetUint64());
  CHECK(json["warnings"].Empty());

  std::string addresses;
  std::uint64_t self = 0;
  for (const auto& instruction : json["instructions"].GetArray()) {
    addresses += text(instruction["address"]).substr(2) + "\n";
    self += instruction["self"].GetUint64();
  }
  CHECK(addresses ==
        sh("objdump --no-show-raw-insn --disassemble=busy_function hot | sed -n 's/^ *\\([0-9a-f]*\\):\\t.*/\\1/p'"));
  CHECK(self == json["self"].GetUint64());
  CHECK(sh("skewless annotate profile.skl busy_function --asm | grep -cE '% +[0-9a-f]+ +callq? .*<callee>'") == "1\n");

  sh("touch -d '+1 minute' hot_line.c && mkdir kept && mv hot kept/");
  const Outcome stale = run("skewless annotate busy --asm", directory.path());
  CHECK(holds(stale.err, "hot_line.c is newer than the program"));
  CHECK(holds(stale.err, "hot is gone or has changed"));
  CHECK(holds(sh("skewless annotate busy --asm --symbols kept"), "<callee>"));
}

TEST_CASE_FIXTURE(Reading, "annotate shows no file that the profiled program's user may not read") {
  script.add(Module{.id = 2, .path = "/nowhere/theirs", .uid = 65534, .gid = 65534});
  script.samples(1, {.stack = script.push(0, 2, 0x40)});
  script.add(Name{2, 0x40, SymbolStatus::named, {{"f", directory / "private", 1}}});
  save();
  must("echo private text >private && chmod 644 private", directory.path());
  CHECK(holds(skewless("annotate p.skl f").out, "private text"));
  must("chmod 600 private", directory.path());
  CHECK_FALSE(holds(skewless("annotate p.skl f").out, "private text"));
}

}  // namespace
}  // namespace skewless::test::annotate_test
