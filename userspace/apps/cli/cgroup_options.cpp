#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"

namespace skewless::cli {
namespace {

// An empty one is what a shell makes of a variable that is not set.
std::string word(const std::string& text) {
  if (text.empty()) fail_usage("a name is empty.");
  return text;
}

std::vector<std::string> words(const std::string& text) { return values::list_of<word>(text); }

}  // namespace

void describe_cgroups(po::options_description& options, const std::string& verb) {
  auto add = options.add_options();
  add("container", values::many<words>("NAME|ID,..."), (verb + " these containers or pods").c_str());
  add("unit", values::many<words>("NAME,..."), (verb + " these systemd units").c_str());
  add("cgroup", values::many<word>("PATH"), (verb + " this cgroup and those below it; may be repeated").c_str());
}

CgroupChoice chosen_cgroups(const Arguments& arguments) {
  return {.paths = values::all_given<word>(arguments, "cgroup"),
          .units = values::all_listed<words>(arguments, "unit"),
          .containers = values::all_listed<words>(arguments, "container")};
}

}  // namespace skewless::cli
