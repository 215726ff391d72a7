#include <fcntl.h>

#include "apps/cli/record_options.h"
#include "apps/cli/summary.h"
#include "apps/cli/view.h"
#include "apps/record/session.h"
#include "core/base/files.h"

namespace skewless::cli::record_entry {
namespace {

// Keeps stdout for the profile alone: whatever else is written there, as by the command, goes to stderr.
session::Stream take_stdout(formats::Format format) {
  if (formats::is_binary(format) && isatty(STDOUT_FILENO) != 0)
    fail_usage("that format would garble the terminal. Redirect stdout, or give -o a file.");
  const auto out = std::make_shared<Fd>(check(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "write to standard output"));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return {format, [out](std::string_view bytes) {
            if (!write_all(out->get(), bytes)) fail_to("write to standard output", errno);
          }};
}

TerminalObserver::Ending ending_for(const RecordOptions& options) {
  using enum TerminalObserver::Ending;
  if (options.verbose) return account;
  return options.request.every ? one_line : answer;
}

int run(const Arguments& arguments) {
  RecordOptions options = read_record_options(arguments);
  options.request.current_sampling = [&] { return read_record_options(arguments).request.sampling; };
  if (options.stdout_format) options.request.stream = take_stdout(*options.stdout_format);
  TerminalObserver terminal(ending_for(options), options.request.jit);
  const auto outputs = session::file_outputs(options.request, terminal);
  session::Session session(options.request, *outputs, terminal);
  const int status = session.run();
  if (options.open && session.recording_fd() >= 0) {
    session.allow_interruption();
    view_file(path_of_fd(session.recording_fd()), options.profiler_url, options.request.exports_command_lines);
  }
  return status;
}

const Registration registration({
    .name = "record",
    .summary = "sample a command, running processes, containers, services or the whole system",
    .usage = "[OPTION...] [ -p PID|NAME,... | --container NAME | --unit NAME | -a ] [ -- COMMAND [ARG...] ]",
    .examples = "  sudo skewless record -- make -j8\n"
                "  sudo skewless record -d 30s -p nginx -o server.skl -o server.html\n"
                "  sudo skewless record --off-cpu -- node app.js\n"
                "  sudo skewless record -e page-faults -e syscalls -- ./server\n"
                "  sudo skewless record --heap -- ./server\n"
                "  sudo skewless record --all --last 30 --pid-file skewless.pid\n",
    .describe = describe_record_options,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::record_entry
