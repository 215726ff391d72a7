#include "read/analysis/script_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/strings.h"
#include "read/profile/namesakes.h"

namespace skewless::analysis {

const profile::SourceLine* script_line_of(const profile::Profile& profile, profile::StackId stack) {
  for (; profile.scripts_first && stack != 0; stack = profile.stacks[stack].caller) {
    const profile::SourceLine& line = profile.top_lines(stack).back();
    if (profile.is_in_script_file(line)) return &line;
  }
  return nullptr;
}

std::string_view caveat_for_inlining(const profile::Profile& profile) {
  std::uint64_t total = 0, in_doubt = 0;
  for (const profile::Tally& tally : profile.tallies) {
    if (tally.waiting) continue;
    total += tally.periods;
    if (profile.functions[profile.innermost(tally).function].language == recording::Language::java &&
        !profile.processes[profile.threads[tally.thread].process].has_exact_inlining)
      in_doubt += tally.periods;
  }
  return profile.unit() != profile::Unit::bytes && 5 * in_doubt > total
             ? "an inlined Java method's time may go to its caller, unless the JVM has "
               "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints."
             : "";
}

std::string_view caveat_for_lines_in(std::string_view file) {
  const bool is_jvm =
      std::ranges::count(Texts{"java", "kt", "scala", "groovy", "clj"}, file.substr(file.rfind('.') + 1)) != 0;
  return is_jvm ? "compiled code's time goes to the line of its next call or safepoint, unless the JVM had "
                  "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
                : "";
}

ScriptLines::ScriptLines(const profile::Profile& profile) {
  for (const profile::Tally& tally : profile.tallies)
    if (!tally.waiting) add(profile, tally);
}

void ScriptLines::add(const profile::Profile& profile, const profile::Tally& tally) {
  const profile::SourceLine* place = script_line_of(profile, tally.stack);
  if (place == nullptr) return;
  Line& line = lines_[profile.innermost(tally).function][{place->file, place->line}];
  if (line.text.empty()) {
    const profile::Function& function = profile.functions[place->function];
    const std::string file = profile::short_file_name(profile.files[place->file]);
    // Some JIT compilers keep no line for the code that is running.
    line.text =
        place->line != 0 ? fmt::format("{}:{}", file, place->line) : fmt::format("from {}:{}", file, function.line);
    // A built-in function is of little interest without the one that called it.
    if (place->function != profile.innermost(tally).function) line.text += " in " + function.name;
  }
  line.periods += tally.periods;
}

std::string ScriptLines::of(profile::FunctionId function) const {
  const auto found = lines_.find(function);
  if (found == lines_.end()) return {};
  return std::ranges::max_element(found->second, {}, [](const auto& line) { return line.second.periods; })->second.text;
}

ScriptLines::Cells ScriptLines::with_heading(Cells headings) const {
  if (!lines_.empty()) headings.emplace(headings.end() - 1, kHeading);
  return headings;
}

ScriptLines::Cells ScriptLines::with_line(profile::FunctionId function, Cells cells) const {
  if (!lines_.empty()) cells.insert(cells.end() - 1, of(function));
  return cells;
}

}  // namespace skewless::analysis
