#include "base/files.h"
#include "cli/record_options.h"
#include "cli/summary.h"
#include "cli/view.h"
#include "session/session.h"

namespace skewless::cli::record_entry {
namespace {

int run(const Arguments& arguments) {
  RecordOptions options = read_record_options(arguments);
  options.request.current_sampling = [&] { return read_record_options(arguments).request.sampling; };
  TerminalObserver terminal;
  session::Session session(options.request, terminal);
  const int status = session.run();
  if (options.open && session.recording_fd() >= 0) {
    session.allow_interruption();
    view_file(path_of_fd(session.recording_fd()), options.profiler_url);
  }
  return status;
}

const Registration registration({
    .name = "record",
    .summary = "sample a command, running processes, a cgroup or the whole system",
    .usage = "[OPTION...] ( -- COMMAND [ARG...] | -p PID[,PID...] | --cgroup PATH | -a )",
    .examples = "  sudo skewless record -- make -j8\n"
                "  sudo skewless record -d 10 -p 1234 -o server.skl -o server.html\n"
                "  sudo skewless record --jit --off-cpu -- node app.js\n"
                "  sudo skewless record --all --last 30 --pid-file skewless.pid\n",
    .describe = describe_record_options,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::record_entry
