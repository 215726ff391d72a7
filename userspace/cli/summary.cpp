#include "cli/summary.h"

#include <exception>

#include "base/text.h"
#include "cli/messages.h"
#include "export/formats.h"
#include "profile/account_text.h"
#include "profile/load.h"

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

void export_and_summarize(int recording_fd, const std::string& recording_name, std::span<OutputFile> outputs) {
  profile::LoadOptions options{.symbolize = {.progress = show_status, .warn = say}, .timeline = false};
  for (const OutputFile& output : outputs)
    options.timeline |= exporting::needs_timeline(exporting::format_of(output.path()));
  show_status("reading the recording");
  const profile::Profile profile = profile::load(recording_fd, recording_name, options);

  std::vector<std::string> written;
  std::exception_ptr failure;
  for (OutputFile& output : outputs) {
    try {
      write_and_publish(profile, output);
      written.push_back(output.path());
    } catch (const Error& error) {
      if (failure) say(error.what());
      if (!failure) failure = std::current_exception();
    }
  }

  const profile::Account& account = profile.account;
  for (const profile::AccountLine& line : profile::describe(account)) say_topic(line.topic, line.text);
  for (const std::string& warning : account.warnings) say_topic("warning", warning);
  if (account.samples.taken == 0 && account.waits.recorded == 0)
    say_topic("hint", "nothing ran long enough to be sampled. Raise -F, or see where it waits with --off-cpu.");
  // Even a runtime that names its code leaves out a few stubs.
  const auto unnamed_jit = account.frames.unnamed_by_reason.find(recording::SymbolStatus::no_jit_name);
  if (unnamed_jit != account.frames.unnamed_by_reason.end() && 100 * unnamed_jit->second > account.samples.recorded)
    say_topic("hint", "some frames are in JIT code that has no names. Record with --jit; see docs/languages.md.");
  if (recording_name.ends_with(".skl") && access(recording_name.c_str(), F_OK) == 0)
    say_topic("open", how_to_open(recording_name));
  for (const std::string& path : written) say_topic("open", how_to_open(path));
  if (failure) std::rethrow_exception(failure);
}

void write_and_publish(const profile::Profile& profile, OutputFile& output, const exporting::Options& options) {
  show_status("writing " + output.path());
  const std::string warning = exporting::write(profile, output, options);
  output.publish();
  show_status("");
  if (!warning.empty()) say(warning);
}

}  // namespace skewless::cli
