#include "apps/gate/gate.h"

#include "apps/cli/diff_options.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"

namespace skewless::cli::gate_command {
namespace {

gate::Measure measure(const std::string& text) { return values::named<gate::Measure::cpu, gate::Measure::wall>(text); }

std::string shell_text(const std::string& text) {
  if (text.find_first_not_of(" \t\n") == std::string::npos) fail_usage("the command is empty.");
  return text;
}

void describe(po::options_description& options) {
  using namespace values;
  auto add = options.add_options();
  add("before", one<shell_text>("CMD"), "the shell command to compare with");
  add("after", one<shell_text>("CMD"), "the shell command to judge, which does the same work");
  add("fail-above", one<growth>("PERCENT"),
      "exit 1 if it is slower by more than this, 0 if it is not, and 3 if the rounds cannot tell (default 5)");
  add("measure", one<measure>("TIME"), "judge cpu time (the default) or wall time");
  add("max-time", one<duration>("TIME"), "give up after about this long (default 2m)");
  add("warmup", one<count_or_zero>("N"), "rounds to run first and not count (default 1)");
  add("prepare", text("CMD"), "a shell command to run, untimed, before every run");
  add("markdown", "print Markdown, for a pull request's comment");
  describe_diff_output(options);
}

int run(const Arguments& arguments) {
  using namespace values;
  if (!arguments.has("before") || !arguments.has("after") || !arguments.operands.empty() || !arguments.command.empty())
    fail_usage("gate takes two commands, each in quotes: skewless gate --before './old ARGS' --after './new ARGS'");
  if (arguments.has("json") && arguments.has("markdown")) fail_usage("give either --json or --markdown, not both.");
  std::optional<OutputFile> page = diff_page(arguments);
  const gate::Request request{.before = given<shell_text>(arguments, "before").value_or(""),
                              .after = given<shell_text>(arguments, "after").value_or(""),
                              .prepare = arguments.get<std::string>("prepare"),
                              .limit_percent = given<growth>(arguments, "fail-above").value_or(5),
                              .measure = given<measure>(arguments, "measure").value_or(gate::Measure::cpu),
                              .max_time = given<duration>(arguments, "max-time").value_or(120 * kSecond),
                              .warmup_rounds = given<count_or_zero>(arguments, "warmup").value_or(1),
                              .by = compared_time(arguments),
                              .always_records = page.has_value()};

  const gate::Result result(request, show_status);
  if (result.signal != 0) say(fmt::format("interrupted after {} rounds.", result.rounds()));
  if (result.rounds() == 0) return 128 + result.signal;
  if (page && result.comparison)
    write_diff_page(*result.comparison, gate::kLeastListedPercent, result.warnings, *page, gate::kFalseAlarmRateOfLook);
  if (arguments.has("json"))
    print(gate::as_json(result));
  else if (arguments.has("markdown"))
    print(gate::as_markdown(result));
  else
    gate::write_text(result, stdout_writer());
  for (const std::string& warning : result.warnings) say("warning: " + warning);
  if (page && !result.comparison)
    say(fmt::format("warning: {} is not written, since nothing was recorded.", page->path()));
  say(gate::verdict_text(result));
  return result.signal != 0 ? 128 + result.signal : exit_status_of(result.judged().verdict.outcome);
}

const Registration registration({
    .name = "gate",
    .summary = "run two versions in turns, tell whether the new one is slower, and name the functions",
    .usage = "--before CMD --after CMD [--fail-above PERCENT] [--json | --markdown] [-o FILE.html] [OPTION...]",
    .examples = "  skewless gate --fail-above 5 --before './old data' --after './new data' -o diff.html\n"
                "  skewless gate --measure wall --max-time 10m --before old/bench --after new/bench --markdown\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::gate_command
