// Help, suggestions, completion and mistakes in an options file.
#include <doctest/doctest.h>

#include "support/command_line.h"
#include "support/reading.h"

namespace skewless::test::command_line_test {
namespace {

TEST_CASE("a mistyped command or option suggests the right one") {
  check_refused(run("skewless recrod"), "Did you mean 'record'?");
  check_refused(run("skewless help veiw"), "Did you mean 'view'?");
  check_refused(run("skewless record --frequncy=5 -- true"), "Did you mean '--frequency'?");
  check_refused(run("skewless record --freq 5 -- true"), "Did you mean '--frequency'?");
  CHECK(!holds(run("skewless banana").err, "Did you mean"));
  CHECK(must("skewless help view") == must("skewless view --help"));
}

TEST_CASE("bash completes commands and their options") {
  const auto completed = [](const std::string& words) {
    return must("source <(skewless manual bash); COMP_WORDS=(skewless " + words +
                "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _skewless; echo ${COMPREPLY[*]}");
  };
  CHECK(completed("re") == "record report\n");
  CHECK(completed("record --off") == "--off-cpu\n");
  CHECK(completed("view --off") == "\n");
}

TEST_CASE_FIXTURE(WithOptions, "a mistake in an options file is named with its line") {
  check_refused(record("\nfrequncy = 5\n"), "o.conf:2: there is no option 'frequncy'. Did you mean 'frequency'?");
  check_refused(record("jit = no\n\nfrequency = fast\n", "-F 99"), "o.conf:3: 'fast' is not a frequency");
  check_refused(record("frequency = 5\nfrequency = 6\n"), "o.conf:2:");
  check_refused(record("off-cpu = maybe\n"), "o.conf:1: 'off-cpu' is true or false");
  check_refused(record("off-cpu\n"), "o.conf:1: expected 'name = value'");
  check_refused(record("label = run=a#2\n"), "o.conf:1: a value cannot hold '#'");
  check_refused(record("options = other\n"), "o.conf:1:");
  check_refused(record(std::string("\xff\xfej\0i\0t\0", 8)), "UTF-16");
  check_refused(record(std::string(100000, '\n')), "too large");
}

TEST_CASE_FIXTURE(Reading, "the commands that read take values as record does") {
  script.samples(1, {.stack = script.stack({"early"})});
  script.samples(2, {.time = ScriptedRecording::at(1500), .stack = script.stack({"middle"})});
  script.samples(3, {.time = ScriptedRecording::at(90'000), .stack = script.stack({"late"})});
  save();
  CHECK(folded("--from 1s --to 1m30s") == "app;middle 2\n");
  CHECK(folded("--from '1 min 30 sec' --state Running --pid '7 100'") == "app;late 3\n");
  CHECK(folded("--from 0 --to 1500ms") == "app;early 1\n");
  CHECK(skewless("report p.skl --tree --min-percent 2% --top 1k --by Thread,line").status == 0);
  CHECK(skewless("diff p.skl p.skl --min-percent 5% --by Total").status == 0);
  check_refused(skewless("report p.skl --to soon"), "--to: 'soon' is not a time");
}

}  // namespace
}  // namespace skewless::test::command_line_test
