#include "cli/record_session.h"

namespace skewless::cli::record_entry {
namespace {

const Registration registration({
    .name = "record",
    .summary = "sample a command, running processes, a cgroup or the whole system",
    .usage = "[OPTION...] ( -- COMMAND [ARG...] | -p PID[,PID...] | --cgroup PATH | -a )",
    .examples = "  sudo skewless record -- make -j8\n"
                "  sudo skewless record -d 10 -p 1234 -o server.skl -o server.html\n"
                "  sudo skewless record --jit --off-cpu -- node app.js\n"
                "  sudo skewless record --all --last 30 --pid-file skewless.pid\n",
    .describe = describe_record_options,
    .run = [](const Arguments& arguments) { return RecordSession(arguments).run(); },
});

}  // namespace
}  // namespace skewless::cli::record_entry
