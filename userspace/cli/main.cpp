#include <algorithm>
#include <iostream>
#include <span>

#include "base/error.h"
#include "cli/command.h"
#include "cli/messages.h"

namespace skewless::cli {
namespace {

void print_overview(std::ostream& out) {
  out << "usage: skewless COMMAND [OPTION...]\n\n";
  for (const Command& command : commands())
    if (command.summary != nullptr) out << fmt::format("  {:<10}{}\n", command.name, command.summary);
  out << "\n'skewless COMMAND --help' gives options and examples.\n";
}

int run_command(const Command& command, std::span<const std::string> words) {
  po::options_description options("options", 100);
  command.describe(options);
  options.add_options()("help,h", "show this help");

  Arguments arguments;
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end()) arguments.command.assign(dashes + 1, words.end());
  try {
    // An abbreviation that works today could become ambiguous with the next option.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    const auto parsed =
        po::command_line_parser(std::vector<std::string>(words.begin(), dashes)).options(options).style(style).run();
    arguments.operands = po::collect_unrecognized(parsed.options, po::include_positional);
    po::store(parsed, arguments.options);
  } catch (const po::error& error) {
    fail_usage("{}. See 'skewless {} --help'.", error.what(), command.name);
  }
  if (!arguments.has("help")) return command.run(arguments);
  std::cout << fmt::format("usage: skewless {} {}\n\n", command.name, command.usage) << options << "\nexamples:\n"
            << command.examples;
  return 0;
}

int dispatch(std::span<const std::string> words) {
  if (words.empty()) {
    print_overview(std::cerr);
    return kExitUsage;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print_overview(std::cout);
    return 0;
  }
  if (words[0] == "--version") {
    std::cout << "skewless " SKEWLESS_VERSION "\n";
    return 0;
  }
  for (const Command& command : commands())
    if (words[0] == command.name) return run_command(command, words.subspan(1));
  fail_usage("there is no command '{}'. See 'skewless --help'.", words[0]);
}

}  // namespace
}  // namespace skewless::cli

int main(int argc, char** argv) {
  try {
    return skewless::cli::dispatch(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const skewless::Error& error) {
    skewless::cli::say(error.what());
    return error.exit_status();
  } catch (const std::exception& error) {
    skewless::cli::say(error.what());
    return skewless::kExitFailure;
  }
}
