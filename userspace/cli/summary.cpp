#include "cli/summary.h"

#include <algorithm>

#include "base/text.h"
#include "cli/messages.h"
#include "export/formats.h"
#include "profile/account_text.h"
#include "session/export_file.h"

namespace skewless::cli {
namespace {

std::string how_to_open(const std::string& path) {
  const std::string word = shell_words({&path, 1});
  switch (exporting::format_of(path)) {
    case exporting::Format::recording: return fmt::format("skewless report {0}, or skewless view {0}", word);
    case exporting::Format::gecko:
    case exporting::Format::gecko_gzip: return "skewless view " + word + ", or load it at https://profiler.firefox.com";
    case exporting::Format::flame_graph: return word + " in a browser";
    case exporting::Format::pprof: return "go tool pprof " + word;
    case exporting::Format::folded: return word + " in any tool that reads folded stacks";
  }
  return {};
}

void say_topic(std::string_view topic, std::string_view text) { say(fmt::format("{:<10} {}", topic, text)); }

}  // namespace

void TerminalObserver::notice(std::string_view text) { say(text); }

void TerminalObserver::status(std::string_view text) { show_status(text); }

void TerminalObserver::progress(Nanos elapsed, const collect::Progress& progress) {
  const double whole =
      100.0 * static_cast<double>(progress.whole) / static_cast<double>(std::max<std::uint64_t>(progress.recorded, 1));
  show_status(fmt::format("skewless: {:.0f} s, {} samples, {} lost, {:.1f}% whole ", to_seconds(elapsed),
                          progress.recorded, progress.lost, whole));
}

void TerminalObserver::finished(const profile::Profile& profile, const std::vector<std::string>& files) {
  const profile::Account& account = profile.account;
  for (const profile::AccountLine& line : profile::describe(account)) say_topic(line.topic, line.text);
  for (const std::string& warning : account.warnings) say_topic("warning", warning);
  if (account.samples.taken == 0 && account.waits.recorded == 0)
    say_topic("hint", "nothing ran long enough to be sampled. Raise -F, or see where it waits with --off-cpu.");
  // Even a runtime that names its code leaves out a few stubs.
  const auto unnamed_jit = account.frames.unnamed_by_reason.find(recording::SymbolStatus::no_jit_name);
  if (unnamed_jit != account.frames.unnamed_by_reason.end() && 100 * unnamed_jit->second > account.samples.recorded)
    say_topic("hint", "some frames are in JIT code that has no names. Record with --jit; see docs/languages.md.");
  for (const std::string& path : files) say_topic("open", how_to_open(path));
}

void write_and_publish(const profile::Profile& profile, OutputFile& output, const exporting::Options& options) {
  TerminalObserver terminal;
  session::export_file(profile, output, options, terminal);
}

}  // namespace skewless::cli
