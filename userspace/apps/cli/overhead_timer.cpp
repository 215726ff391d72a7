#include "apps/cli/command.h"
#include "apps/overhead/timer.h"
#include "core/base/error.h"

namespace skewless::cli::timer_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  for (const char* text : {"folder", "uid", "gid"}) add(text, po::value<std::string>());
  for (const char* process : {"runner", "watch"}) add(process, po::value<Pid>());
  add("window", po::value<Nanos>());
  for (const char* flag : {"keep-stdout", "count-unwaited"}) add(flag, "");
}

int run(const Arguments& arguments) {
  // A prefix such as `env -i` loses sudo's variables, and one such as `sudo` replaces them.
  if (arguments.has("uid")) {
    setenv("SUDO_UID", arguments.get<std::string>("uid").c_str(), 1);
    setenv("SUDO_GID", arguments.get<std::string>("gid").c_str(), 1);
  }
  if (arguments.command.empty() == !arguments.has("watch")) fail_usage("only 'skewless overhead' runs this command.");
  overhead::time_workload({.folder = arguments.get<std::string>("folder"),
                           .runner = arguments.get<Pid>("runner"),
                           .keep_stdout = arguments.has("keep-stdout"),
                           .counts_unwaited = arguments.has("count-unwaited"),
                           .command = arguments.command,
                           .watched = arguments.get<Pid>("watch"),
                           .window = arguments.get<Nanos>("window")});
  return 0;
}

const Registration registration(
    {.name = overhead::kTimerCommand, .usage = "-- COMMAND", .examples = "", .describe = describe, .run = run});

}  // namespace
}  // namespace skewless::cli::timer_command
