#include <algorithm>
#include <map>

#include "apps/cli/command.h"
#include "apps/cli/messages.h"
#include "apps/cli/suggest.h"
#include "capture/features/events/event_spec.h"
#include "capture/features/events/tracefs.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "core/recording/records.h"

#include <fmt/format.h>

namespace skewless::cli::events_entry {
namespace {

using Row = std::vector<std::string>;

struct Listing {
  std::vector<Row> available{
      {std::string(recording::kCpuClockEvent), "CPU time, which is sampled when no -e is given"}};
  std::map<std::string, std::vector<std::string>> missing;  // by the cause
  std::vector<std::string> tracepoints;
};

Listing list_events() {
  Listing listing;
  for (const capture::NamedEvent& event : capture::named_events()) {
    const bool is_counter = event.kind == capture::EventSpec::Kind::counter;
    if (const std::string cause = is_counter ? capture::why_no_counter(event.type, event.config) : ""; !cause.empty())
      listing.missing[cause + "."].emplace_back(event.name);
    else
      listing.available.push_back(
          {event.name, is_counter ? fmt::format("{}; one in {}", event.description, event.period) : event.description});
  }
  if (capture::event_source_type("uprobe") >= 0)
    listing.available.push_back({"PATH:SYMBOL", "calls of a function, as in ./server:parse_request"});
  else
    listing.missing["this kernel has no uprobes."].emplace_back("PATH:SYMBOL");
  try {
    listing.tracepoints = capture::Tracefs().names();
    listing.available.push_back({"GROUP:NAME", fmt::format("one of {} tracepoints", listing.tracepoints.size())});
  } catch (const Error& error) {
    listing.missing[error.what()].emplace_back("GROUP:NAME");
  }
  return listing;
}

std::vector<std::string> groups_of(const std::vector<std::string>& tracepoints) {
  std::vector<std::string> groups;
  for (const std::string& name : tracepoints)
    if (std::string group = printable(name.substr(0, name.find(':'))); groups.empty() || groups.back() != group)
      groups.push_back(std::move(group));
  return groups;
}

void print_overview(const Listing& listing) {
  const report::TextWriter out = stdout_writer();
  report::Table table({"event", "counts"}, 0);
  for (const Row& row : listing.available) table.add(row);
  out.heading("Events for 'skewless record -e' on this machine");
  for (const std::string& line : table.lines(report::TextStyle::kUnlimited)) print(line + "\n");
  print("\n");
  for (const auto& [cause, names] : listing.missing)
    out.topic("missing", fmt::format("{}: {}", fmt::join(names, ", "), cause));
  if (listing.tracepoints.empty()) return;
  out.topic("groups", fmt::format("{}. 'skewless events sched:' lists the tracepoints of one.",
                                  fmt::join(groups_of(listing.tracepoints), ", ")));
}

// One name a line, for grep and for the shell.
void print_matches(const Listing& listing, const std::string& part) {
  std::vector<std::string> names;
  for (const Row& row : listing.available)
    if (!contains(row.front(), ":")) names.push_back(row.front());
  std::ranges::copy(listing.tracepoints, std::back_inserter(names));
  std::string found;
  for (const std::string& name : names)
    if (part.ends_with(':') ? name.starts_with(part) : contains(name, part)) found += printable(name) + "\n";
  if (!found.empty()) return print(found);

  for (const auto& [cause, missing] : listing.missing)
    for (const std::string& name : missing)
      if (name == "GROUP:NAME" || contains(name, part)) fail("no event here has '{}' in its name: {}", part, cause);
  for (const std::string& group : groups_of(listing.tracepoints)) names.push_back(group + ":");
  fail_usage("no event has '{}' in its name.{} 'skewless events' lists them.", part, did_you_mean(part, names));
}

int run(const Arguments& arguments) {
  if (arguments.operands.size() > 1 || !arguments.command.empty())
    fail_usage("events takes one word at most. See 'skewless events --help'.");
  const Listing listing = list_events();
  arguments.operands.empty() ? print_overview(listing) : print_matches(listing, arguments.operands.front());
  return 0;
}

const Registration registration({
    .name = "events",
    .summary = "list the events that 'record -e' can sample on this machine",
    .usage = "[PART-OF-A-NAME | GROUP:]",
    .examples = "  sudo skewless events\n"
                "  sudo skewless events sched:\n"
                "  sudo skewless events fault\n",
    .describe = [](po::options_description&) {},
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::events_entry
