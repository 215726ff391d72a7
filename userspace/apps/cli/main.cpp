#include <unistd.h>

#include <algorithm>
#include <exception>
#include <iostream>
#include <span>

#include "apps/cli/command.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/suggest.h"
#include "core/base/error.h"

namespace skewless::cli {
namespace {

void print_overview(std::ostream& out) {
  out << "skewless is a sampling profiler for Linux that never suspends a thread.\n\n"
         "usage: skewless COMMAND [OPTION...]\n\n";
  for (const Command& command : commands())
    if (command.summary != nullptr) out << fmt::format("  {:<10}{}\n", command.name, command.summary);
  out << "\nexamples:\n"
         "  sudo skewless record -- make -j8\n"
         "  sudo skewless top --all\n"
         "  skewless view profile.skl\n"
         "\n'skewless help COMMAND' gives a command's options and examples, and 'skewless --version' the version.\n";
}

int run_command(const Command& command, std::span<const std::string> words) {
  const po::options_description options = options_of(command);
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
  } catch (const po::unknown_option& error) {
    const std::string typed = error.get_option_name();
    std::string name = typed.substr(0, typed.find('='));
    name.erase(0, name.find_first_not_of('-'));
    fail_usage("{0} has no option '{1}'.{2} See 'skewless {0} --help'.", command.name, typed,
               did_you_mean(name, long_names(options), "--"));
  } catch (const values::BadValue& error) {
    fail_usage("{}: {}. See 'skewless {} --help'.", error.get_option_name(), error.what(), command.name);
  } catch (const po::error& error) {
    fail_usage("{}. See 'skewless {} --help'.", error.what(), command.name);
  }
  if (!arguments.has("help")) return command.run(arguments);
  std::cout << fmt::format("usage: skewless {} {}\n\n", command.name, command.usage) << options << "\nexamples:\n"
            << command.examples;
  return 0;
}

const Command& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (name == command.name) return command;
    if (command.summary != nullptr) names.emplace_back(command.name);
  }
  names.insert(names.end(), {"help", "--help", "--version"});
  fail_usage("there is no command '{}'.{} See 'skewless --help'.", name, did_you_mean(name, names));
}

int dispatch(std::span<const std::string> words) {
  if (words.empty()) {
    print_overview(std::cerr);
    return kExitUsage;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    if (words.size() > 1 && words[1] != "help" && !words[1].starts_with('-'))
      return run_command(find_command(words[1]), std::vector<std::string>{"--help"});
    print_overview(std::cout);
    return 0;
  }
  if (words[0] == "--version") {
    std::cout << "skewless " SKEWLESS_VERSION "\n";
    return 0;
  }
  return run_command(find_command(words[0]), words.subspan(1));
}

// Memory can run out on any thread, and where nothing may throw.
[[noreturn]] void end_on_uncaught_exception() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    say(message_of(error));
    _exit(kExitFailure);
  }
  std::abort();
}

}  // namespace
}  // namespace skewless::cli

int main(int argc, char** argv) {
  std::set_terminate(skewless::cli::end_on_uncaught_exception);
  try {
    return skewless::cli::dispatch(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const skewless::Error& error) {
    skewless::cli::say(error.what());
    return error.exit_status();
  } catch (const std::exception& error) {
    skewless::cli::say(skewless::message_of(error));
    return skewless::kExitFailure;
  }
}
