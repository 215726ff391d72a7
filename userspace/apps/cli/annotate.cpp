#include <algorithm>

#include "apps/cli/inputs.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/cli/shared_options.h"
#include "core/base/user.h"
#include "read/analysis/script_lines.h"
#include "read/report/annotated.h"

namespace skewless::cli::annotate_command {
namespace {

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("asm", "show the instructions, each under its source line");
  add("context", values::one<values::count_or_zero>("N"), "show this many rows around each one with samples (8)");
  add("json", "print JSON");
  describe_filters(options);
}

// The Unix time by which the processes that ran a script may have loaded it.
Nanos earliest_loading(const profile::Profile& profile, profile::FileId file) {
  Nanos age = 0;
  for (const profile::Tally& tally : profile.tallies)
    if (const profile::SourceLine* line = analysis::script_line_of(profile, tally.stack);
        line != nullptr && line->file == file)
      age = std::max(age, profile.processes[profile.threads[tally.thread].process].age);
  return profile.account.capture.start_unix - age;
}

void add_sources(const profile::Profile& profile, std::span<const std::string> directories,
                 report::AnnotatedFunction& function) {
  for (const auto& [file, library] : function.time.library_of_file) {
    if (file == 0) continue;
    const recording::Module& module = profile.source.modules[library];
    const auto line = function.time.lines.lower_bound({file, 0});
    const bool is_own = line != function.time.lines.end() && line->first.file == file;
    std::optional<symbols::SourceFile> source = symbols::read_source(profile.files[file], module, directories);
    if (!source) {
      if (is_own)
        function.warnings.push_back(fmt::format(
            "the source {} is missing or unreadable. Pass --source-dir DIR, where DIR holds it.", profile.files[file]));
      continue;
    }
    // A script is its own program.
    const bool built = module.kind == recording::ModuleKind::file && module.modified_unix != 0;
    if (is_own && source->modified_unix > (built ? module.modified_unix : earliest_loading(profile, file)))
      function.warnings.push_back(fmt::format("{} is newer than the {}, so its lines may have moved.", source->path,
                                              built ? "program" : "process that ran it"));
    function.sources.emplace(file, std::move(*source));
  }
}

void add_listings(const profile::Profile& profile, const symbols::SymbolizeOptions& options,
                  report::AnnotatedFunction& function) {
  for (const auto& [library, times] : function.time.addresses) {
    const recording::Module& module = profile.source.modules[library];
    const std::string& path = profile.libraries[library].path;
    if (module.kind != recording::ModuleKind::file && module.kind != recording::ModuleKind::vdso) {
      function.warnings.push_back(fmt::format(
          "{} has no instructions to show: those of the kernel, scripts and generated code are in no file.", path));
      continue;
    }
    std::vector<FileOffset> offsets;
    for (const auto& [offset, time] : times) offsets.push_back(offset);
    auto listing = symbols::list_instructions(module, offsets, options);
    if (!listing)
      function.warnings.push_back(
          fmt::format("{} is gone or has changed. Pass --symbols DIR, where DIR holds the file that ran.", path));
    else if (listing->empty())
      function.warnings.push_back(fmt::format("no symbol or CFI in {} tells where the function begins.", path));
    else
      function.listings.emplace(library, std::move(*listing));
  }
}

int run(const Arguments& arguments) {
  if (arguments.operands.empty() || arguments.operands.back().ends_with(".skl"))
    fail_usage("annotate takes a recording and a function. See 'skewless annotate --help'.");
  Arguments without_function = arguments;
  without_function.operands.pop_back();
  const std::vector<std::string> paths = recording_paths(without_function, "annotate");
  const std::uint64_t context = values::given<values::count_or_zero>(arguments, "context").value_or(8);
  ReadOptions options = load_options(arguments);
  options.timeline = false;
  options.resymbolize = symbols::Resymbolize::without_lines;
  Inputs inputs(paths);
  drop_privileges();

  const profile::Profile profile = inputs.load(options);
  const auto chosen = choose_function(profile, arguments.operands.back());
  if (!chosen)
    fail_usage("no sampled function has '{}' in its name. 'skewless report' lists the busiest.",
               arguments.operands.back());
  report::AnnotatedFunction function{chosen->name, analysis::annotate(profile, *chosen)};
  if (function.time.total == 0) fail_usage("{} is a label, and has no code to show.", chosen->name);
  add_sources(profile, options.symbolize.source_directories, function);
  if (arguments.has("asm"))
    add_listings(profile, options.symbolize, function);
  else if (function.time.lines.rbegin()->first == analysis::Place{})
    function.warnings.push_back(chosen->name +
                                " has no source lines. Build with -g, pass --symbols DIR, or use --asm.");

  if (arguments.has("json"))
    report::write_annotation_json(profile, function, print);
  else
    report::write_annotation_text(profile, function, context, stdout_writer());
  for (const std::string& warning : function.warnings) say("warning: " + warning);
  return 0;
}

const Registration registration({
    .name = "annotate",
    .summary = "show a function's source or instructions with each line's share",
    .usage = "[RECORDING|FOLDER]... FUNCTION [--asm] [OPTION...]",
    .examples = "  skewless annotate profile.skl parse_line\n"
                "  skewless annotate profile.skl Parser::next --asm\n"
                "  skewless annotate profile.skl inflate --source-dir ~/src/zlib\n",
    .describe = describe,
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::annotate_command
