// What a subcommand is. Each lives in its own file and registers itself there.
#pragma once

#include <boost/program_options.hpp>
#include <string>
#include <vector>

namespace skewless::cli {

namespace po = boost::program_options;

struct Arguments {
  po::variables_map options;
  std::vector<std::string> operands;  // words before "--" that are not options
  std::vector<std::string> command;   // words after "--"

  bool has(const std::string& option) const { return options.count(option) != 0; }
  template <typename T>
  T get(const std::string& option, T otherwise = {}) const {
    return has(option) ? options[option].as<T>() : std::move(otherwise);
  }
};

struct Command {
  const char* name;
  const char* summary;   // one line; null hides a command that only skewless itself runs
  const char* usage;     // what follows "skewless NAME"
  const char* examples;  // command lines, each ending in a newline
  void (*describe)(po::options_description& options);
  int (*run)(const Arguments& arguments);  // gives the exit status, or throws Error
};

// Sorted by name.
const std::vector<Command>& commands();

// With --help.
po::options_description options_of(const Command& command);

struct Registration {
  explicit Registration(const Command& command);
};

}  // namespace skewless::cli
