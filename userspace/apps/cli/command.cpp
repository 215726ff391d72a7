#include "apps/cli/command.h"

#include <algorithm>

namespace skewless::cli {
namespace {

std::vector<Command>& registered() {
  static std::vector<Command> all;
  return all;
}

}  // namespace

const std::vector<Command>& commands() { return registered(); }

po::options_description options_of(const Command& command) {
  po::options_description options("options", 100);
  command.describe(options);
  options.add_options()("help,h", "show this help");
  return options;
}

Registration::Registration(const Command& command) {
  registered().push_back(command);
  std::ranges::sort(registered(), {}, [](const Command& each) { return std::string_view(each.name); });
}

}  // namespace skewless::cli
