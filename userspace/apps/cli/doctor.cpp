#include <algorithm>
#include <iostream>
#include <sstream>

#include "apps/cli/command.h"
#include "apps/cli/doctor.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace skewless::cli::doctor {
namespace {

using kernel::Finding;
using kernel::Verdict;

void print(const Finding& finding) {
  const char* verdict =
      finding.verdict == Verdict::ok ? "ok" : (finding.verdict == Verdict::warning ? "warning" : "FAILED");
  std::cout << fmt::format("{:<8} {:<11} {}", verdict, finding.topic, printable(finding.text)) << std::endl;
  std::istringstream log(finding.log);
  for (std::string line; std::getline(log, line);) std::cout << "    " << printable(line) << std::endl;
}

// Gives whether any is a failure.
bool print_all(const std::vector<Finding>& findings) {
  std::ranges::for_each(findings, print);
  return std::ranges::count(findings, Verdict::failure, &Finding::verdict) != 0;
}

int run(const Arguments& arguments) {
  if (!arguments.operands.empty() || !arguments.command.empty()) fail_usage("doctor takes no arguments.");
  const bool in_full = arguments.has("report");
  if (in_full) print_all(describe_machine());
  if (print_all(kernel::examine_machine())) {
    print({"sample", Verdict::failure, "not tried. Mend the above first."});
    return kExitFailure;
  }
  std::vector<Trial> trials{{"sample"}};
  if (in_full) {
    print_all(try_script_readers());
    trials.insert(trials.end(), {{"BPF", {"--engine", "bpf"}, true},
                                 {"tick", {"--clock", "tick"}, true},
                                 {"waits", {"--off-cpu"}, true},
                                 {"perf", {"--engine", "perf"}, true}});
  }
  return print_all(take_samples(trials)) ? kExitFailure : 0;
}

const Registration registration({
    .name = "doctor",
    .summary = "check that this machine can be profiled, and say what to change",
    .usage = "[--report]",
    .examples = "  sudo skewless doctor\n  sudo skewless doctor --report >report.txt\n",
    .describe =
        [](po::options_description& options) {
          options.add_options()("report",
                                "add what a maintainer needs: versions, the kernel's settings, and a trial of each "
                                "engine and BPF program");
        },
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::doctor
