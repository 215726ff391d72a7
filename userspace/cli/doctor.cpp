#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor_sample.h"

namespace skewless::cli::doctor {
namespace {

using kernel::Finding;
using kernel::Verdict;

void print(const Finding& finding) {
  const char* verdict =
      finding.verdict == Verdict::ok ? "ok" : (finding.verdict == Verdict::warning ? "warning" : "FAILED");
  std::cout << fmt::format("{:<8} {:<11} {}", verdict, finding.topic, printable(finding.text)) << std::endl;
}

int run(const Arguments& arguments) {
  if (!arguments.operands.empty() || !arguments.command.empty()) fail_usage("doctor takes no arguments.");
  const std::vector<Finding> findings = kernel::examine_machine();
  std::ranges::for_each(findings, print);
  const bool any_failed = std::ranges::count(findings, Verdict::failure, &Finding::verdict) != 0;
  const Finding sample =
      any_failed ? Finding{"sample", Verdict::failure, "not tried. Mend the above first."} : take_sample();
  print(sample);
  return sample.verdict == Verdict::failure ? kExitFailure : 0;
}

const Registration registration({
    .name = "doctor",
    .summary = "check that this machine can be profiled, and say what to change",
    .usage = "",
    .examples = "  sudo skewless doctor\n",
    .describe = [](po::options_description&) {},
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::doctor
