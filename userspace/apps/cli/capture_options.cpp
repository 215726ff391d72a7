#include "apps/cli/capture_options.h"

#include <boost/algorithm/string.hpp>
#include <set>

#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"
#include "capture/kernel/requirements.h"

namespace skewless::cli {
namespace values {
namespace {

std::uint64_t buffer_size(const std::string& text) { return size_within(text, 4 * kKiB, kGiB); }

// As perf takes it. What follows a comma is the size of a stack's copy, of which we need none.
recording::UnwindMode call_graph(const std::string& text) {
  const std::string method = boost::to_lower_copy(text.substr(0, text.find(',')));
  if (method == "dwarf" || method == "lbr") return recording::UnwindMode::automatic;
  if (method == "fp") return recording::UnwindMode::frame_pointers;
  fail_usage("'{}' is not dwarf, fp or lbr. Leave --call-graph out: complete stacks are the default.", text);
}

// Nothing for "auto".
std::optional<recording::Engine> engine(const std::string& text) {
  using enum recording::Engine;
  const std::array<std::optional<recording::Engine>, 3> engines{std::nullopt, bpf, perf};
  return engines[choice(text, {"auto", name_of(bpf), name_of(perf)})];
}

std::vector<int> cpu_list(const std::string& text) { return kernel::parse_cpu_list(text); }

struct ProcessList {
  std::set<Pid> pids;
  std::vector<std::string> names;
};

// A name may hold blanks.
ProcessList process_list(const std::string& text) {
  ProcessList list;
  for (const std::string& item : items(boost::replace_all_copy(boost::trim_copy(text), "\n", ","))) {
    if (item.find_first_not_of("0123456789 -") != std::string::npos) {
      list.names.push_back(item);
      continue;
    }
    for (const Pid pid : pids(item)) list.pids.insert(pid);
  }
  if (list.pids.contains(0)) fail_usage("0 is not a process. To sample every one, give --all.");
  return list;
}

void check_target(const Arguments& arguments, const session::Request& request, const char* command) {
  if (!arguments.operands.empty())
    fail_usage("unexpected '{0}'. Put the command after two dashes: skewless {1} -- {0} ...", arguments.operands[0],
               command);
  if (arguments.has("pid") + !request.cgroups.empty() + request.all + request.targets_command() != 1)
    fail_usage(
        "give one target: -- COMMAND, -p PID, --all, or any of --container, --unit and --cgroup. See 'skewless {} "
        "--help'.",
        command);
  const bool has_pids = request.targets_command() || arguments.has("pid");
  check_needs(arguments, command, "as-root", !request.command.empty(), "a command to launch");
  check_needs(arguments, command, "jit", request.targets_command(), "a command to launch and sample");
  check_needs(arguments, command, "per-task", has_pids, "a command or -p");
  check_needs(arguments, command, "no-children", has_pids, "a command or -p");
  check_needs(arguments, command, "call-graph", !arguments.has("unwind"), "--unwind left out");
}

}  // namespace
}  // namespace values

void check_needs(const Arguments& arguments, const char* command, const char* option, bool met, const char* what) {
  if (arguments.has(option) && !met) fail_usage("--{} needs {}. See 'skewless {} --help'.", option, what, command);
}

void describe_target_options(po::options_description& options) {
  using namespace values;
  // clang-format off
  options.add_options()
    ("pid,p", many<process_list>("PID|NAME,..."), "attach to running processes and their descendants");
  describe_cgroups(options, "sample");
  options.add_options()
    ("all,a", "sample the whole system")
    ("no-children", "sample only the command or the given processes")
    ("duration,d", one<duration>("TIME"), "stop after this long, as in 10, 500ms or 1m30s");
  // clang-format on
}

void describe_sampling_options(po::options_description& options, const char* frequency_help) {
  using namespace values;
  // clang-format off
  options.add_options()
    ("frequency,F", one<hertz>("HZ"), frequency_help)
    ("clock", one<sampling_clock>("timer|tick"), "sample on a timer of our own (default), or far more cheaply within the scheduler's tick")
    ("engine", one<engine>("auto|bpf|perf"), "walk stacks in the kernel with BPF, or from copies, which needs no root (default: BPF where it works)")
    ("max-overhead", one<budget>("PERCENT"), "lower a CPU's rate while sampling would slow it by more than this (default: 50; 10 for the probes of --heap)")
    ("unwind", one<unwind_mode>("auto|fp|leaf"), "walk stacks from unwind tables (default), by frame pointers alone, or not at all")
    ("stacks,g", "as in perf; changes nothing, since stacks are the default")
    ("call-graph", one<call_graph>("dwarf|fp"), "as in perf: --unwind auto, or --unwind fp")
    ("cpu,C", one<cpu_list>("LIST"), "sample only these CPUs, as in 0-3,8")
    ("buffer-size", one<buffer_size>("SIZE"), "of the ring buffer, rounded up to a power of two (default: a second of samples, at least 4M)")
    ("per-task", "put the clock on the target's threads, so that other work takes no interrupt")
    ("as-root", "under sudo, run the command as root")
    ("jit", "make the command's runtimes name their generated code")
    ("no-command-lines", "leave the arguments of processes out of the recording")
    ("symbols", many<folder>("DIR"), "also look for debug files here")
    ("source-dir", many<folder>("DIR"), "look for source maps here first");
  // clang-format on
}

session::Request read_capture_options(const Arguments& arguments, const char* command) {
  using namespace values;
  const recording::UnwindMode unwind =
      given<call_graph>(arguments, "call-graph").value_or(recording::UnwindMode::automatic);
  const auto clock = given<sampling_clock>(arguments, "clock").value_or(recording::Clock::timer);
  session::Request request{
      .sampling = {.engine = given<engine>(arguments, "engine"),
                   .frequency = given<hertz>(arguments, "frequency").value_or(capture::default_frequency(clock)),
                   .unwind = given<unwind_mode>(arguments, "unwind").value_or(unwind),
                   .cpus = given<cpu_list>(arguments, "cpu").value_or(std::vector<int>()),
                   .buffer_bytes = given<buffer_size>(arguments, "buffer-size").value_or(0),
                   .command_lines = !arguments.has("no-command-lines"),
                   .per_task = arguments.has("per-task"),
                   .clock = clock,
                   .max_overhead_percent =
                       given<budget>(arguments, "max-overhead").value_or(capture::Settings::kDefaultMaxOverhead)},
      .command = arguments.command,
      .cgroups = chosen_cgroups(arguments),
      .all = arguments.has("all"),
      .children = !arguments.has("no-children"),
      .as_root = arguments.has("as-root"),
      .jit = arguments.has("jit"),
      .duration = given<duration>(arguments, "duration"),
      .symbol_directories = all_given<folder>(arguments, "symbols"),
      .source_directories = all_given<folder>(arguments, "source-dir")};
  for (const ProcessList& list : all_given<process_list>(arguments, "pid")) {
    request.pids.insert(request.pids.end(), list.pids.begin(), list.pids.end());
    request.process_names.insert(request.process_names.end(), list.names.begin(), list.names.end());
  }
  check_target(arguments, request, command);
  return request;
}

}  // namespace skewless::cli
