#include "support/profiler_cli.h"

#include <doctest/doctest.h>
#include <unistd.h>

namespace skewless::test {

ProfilerCli::ProfilerCli(const std::string& profile) {
  command_ = fmt::format("env PATH={}:\"$PATH\" PROFILER_CLI_SESSION_DIR={} profiler-cli",
                         need("--npm @firefox-devtools/profiler-cli@0.10.0"), session_.path());
  // The daemon leaves its process group, but it cannot leave the PID namespace, which ends when `sleep` is killed.
  daemon_.emplace(
      fmt::format("exec setpriv --pdeathsig KILL {} --net --pid --fork --kill-child "
                  "bash -c '{} load \"$0\" --session test >&2; echo $?; exec sleep 3600' '{}'",
                  unshare_command(), command_, profile));
  wait_until([&] { return !daemon_->out().empty(); });
  command_ = fmt::format("nsenter --target {0} {1} --net --pid=/proc/{0}/ns/pid_for_children {2}", daemon_->pid(),
                         geteuid() == 0 ? "" : "--user --preserve-credentials", command_);
  // `load` gives its daemon half a second to start. On a busy machine that takes longer, and then goes on to load.
  if (daemon_->err().find("did not become ready") != std::string::npos)
    wait_until([&] { return run(command_ + " status --session test").status == 0; });
  else
    REQUIRE_MESSAGE(daemon_->out() == "0\n", daemon_->err());
}

Json ProfilerCli::ask(const std::string& arguments) const {
  return parse_json(must(fmt::format("{} {} --session test --json", command_, arguments)));
}

}  // namespace skewless::test
