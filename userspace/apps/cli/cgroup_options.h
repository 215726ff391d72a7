// --container, --unit and --cgroup, which choose what to sample and what to read alike.
#pragma once

#include "apps/cli/command.h"
#include "core/base/cgroup.h"

namespace skewless::cli {

// `verb` begins each option's help: "sample".
void describe_cgroups(po::options_description& options, const std::string& verb);
CgroupChoice chosen_cgroups(const Arguments& arguments);

}  // namespace skewless::cli
