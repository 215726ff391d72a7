#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "apps/cli/capture_options.h"
#include "apps/cli/diff_options.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/summary.h"
#include "apps/record/session.h"
#include "apps/top/live_feed.h"
#include "apps/top/live_history.h"
#include "apps/top/top_screen.h"
#include "apps/top/top_table.h"
#include "capture/kernel/requirements.h"

namespace skewless::cli::top_command {
namespace {

constexpr Nanos kDefaultInterval = 2 * kSecond;
constexpr Nanos kFirstScreen = 500 * kMillisecond;

Nanos interval(const std::string& text) {
  const Nanos length = values::duration(text);
  if (length < 100 * kMillisecond || length > 600 * kSecond) fail_usage("'{}' is not from 100ms to 10m.", text);
  return length;
}

// Our own work grows with the samples, so the rate falls as the CPUs grow in number.
std::uint32_t frequency_for(const capture::Settings& settings) {
  const std::size_t cpus = settings.cpus.empty() ? kernel::online_cpus().size() : settings.cpus.size();
  return cpus <= 2 ? 499 : (cpus <= 4 ? 251 : 97);
}

class NoticesOnly final : public TerminalObserver {
  void status(std::string_view) override {}
  void progress(Nanos, const pipeline::Progress&) override {}
};

void print_intervals(Fd channel, const symbols::SymbolizeOptions& options, analysis::By order, std::size_t rows) {
  // The collector gets these too, and then sends the last interval.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  std::signal(SIGPIPE, SIG_DFL);
  session::LiveHistory history(std::move(channel), options);
  for (Nanos before = 0; !history.has_ended();) {
    const auto profile = history.receive();
    // What is left after the last whole interval may be too short to tell anything.
    if (profile && 10 * profile->account.duration() > std::exchange(before, profile->account.duration()))
      print_interval(*profile, order, rows);
  }
}

void describe(po::options_description& options) {
  using namespace values;
  describe_target_options(options);
  auto add = options.add_options();
  add("interval", one<interval>("TIME"), "between updates, each of which shows that time alone (default: 2s)");
  add("sort", one<self_or_total>("self|total"), "order functions by their own time (default), or with their callees'");
  add("top", one<count>("N"), "rows of a printed table (default: 20)");
  describe_sampling_options(options, "samples a second on each CPU (default: 499; 251 from 3 CPUs on, 97 from 5)");
}

int run(const Arguments& arguments) {
  using namespace values;
  session::Request request = read_capture_options(arguments, "top");
  if (!arguments.has("frequency") && request.sampling.clock == recording::Clock::timer)
    request.sampling.frequency = frequency_for(request.sampling);
  request.every = given<interval>(arguments, "interval").value_or(kDefaultInterval);
  const analysis::By order = given<self_or_total>(arguments, "sort").value_or(analysis::By::self);
  const std::size_t rows = given<count>(arguments, "top").value_or(20);
  const symbols::SymbolizeOptions options{
      .symbol_directories = request.symbol_directories, .source_directories = request.source_directories, .warn = say};

  NoticesOnly observer;
  std::optional<TopTerminal> terminal;
  if (TopTerminal::is_available()) {
    terminal.emplace();
    request.first_interval = std::min(kFirstScreen, *request.every);
  }
  session::LiveFeed feed(observer, [&](Fd channel) {
    if (terminal) return terminal->run_viewer(std::move(channel), options, order, rows);
    print_intervals(std::move(channel), options, order, rows);
  });
  if (terminal) terminal->divert_streams();
  const int status = session::Session(request, feed, observer).run();

  const int viewer = feed.close();
  if (!WIFSIGNALED(viewer) || WTERMSIG(viewer) == SIGPIPE) return WEXITSTATUS(viewer) != 0 ? kExitFailure : status;
  if (terminal) terminal->leave_screen();
  fail("the process that shows the samples ended with signal {}.", WTERMSIG(viewer));
}

const Registration registration({
    .name = "top",
    .summary = "show the busiest functions, live",
    .usage = "[OPTION...] [ -p PID|NAME,... | --container NAME | --unit NAME | -a ] [ -- COMMAND [ARG...] ]",
    .examples = "  sudo skewless top --all\n"
                "  sudo skewless top -p postgres\n"
                "  sudo skewless top -- make -j8\n"
                "  sudo skewless top -p 1234 --interval 5 -d 1m >busiest.txt\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::top_command
