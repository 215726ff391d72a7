// The man page, the shell completions and docs/reference/options.md, written from the registered commands.
#include <boost/algorithm/string/replace.hpp>
#include <iostream>
#include <map>

#include "apps/cli/command.h"
#include "core/base/error.h"
#include "core/base/strings.h"

namespace skewless::cli::manual_command {
namespace {

struct Option {
  std::string long_form;
  std::string short_form;  // or empty
  std::string value;       // "FILE"; empty for a switch
  std::string description;

  std::string forms() const { return short_form.empty() ? long_form : short_form + ", " + long_form; }
  bool takes_path() const { return contains_any(value, {"FILE", "PATH", "DIR"}); }
};

std::vector<Option> listed_options(const Command& command) {
  std::vector<Option> listed;
  const po::options_description options = options_of(command);
  for (const auto& option : options.options()) {
    const std::string brief = option->canonical_display_name(po::command_line_style::allow_dash_for_short);
    listed.push_back({"--" + option->long_name(), brief.starts_with('-') ? brief : "", option->format_parameter(),
                      option->description()});
  }
  return listed;
}

std::vector<Command> shown_commands() {
  std::vector<Command> shown = commands();
  std::erase_if(shown, [](const Command& command) { return command.summary == nullptr; });
  return shown;
}

std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "'", "\\(aq");
  boost::replace_all(text, "\n.", "\n\\&.");
  return text.starts_with('.') ? "\\&" + text : text;
}

void write_man_page(std::ostream& out) {
  out << ".TH SKEWLESS 1 \"\" \"skewless " SKEWLESS_VERSION "\"\n"
      << R"(.nh
.ad l
.SH NAME
skewless \- sampling profiler that never suspends a thread
.SH SYNOPSIS
.B skewless
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
skewless walks stacks in the kernel with BPF, needs no frame pointers, and accounts for every sample that it lost and
the time that it cost. Sampling needs root or capabilities; reading a recording does not. Under sudo, a launched command
runs as the user who typed it, and the files belong to that user.
.SH COMMANDS
)";
  for (const Command& command : shown_commands()) {
    out << fmt::format(".SS {0}\n{1}\n.PP\n\\fBskewless {0}\\fR {2}\n", command.name, roff(command.summary),
                       roff(command.usage));
    for (const Option& option : listed_options(command)) {
      if (option.long_form == "--help") continue;
      out << fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(option.forms()), roff(option.value),
                         roff(option.description));
    }
    out << ".PP\n.EX\n" << roff(command.examples) << ".EE\n";
  }
  out << R"(.SH EXIT STATUS
2 for a usage error and 125 for a failure of skewless. \fBrecord\fR otherwise gives the status of the command that it
launched: 126 if that cannot be run, and 127 if it is not found.
.SH SEE ALSO
The pages in share/doc/skewless, under the prefix that skewless is installed in.
)";
}

// For a table's cell, outside code.
std::string markdown(std::string text) {
  for (const std::string special : {"\\", "`", "*", "_", "[", "<", "|"})
    boost::replace_all(text, special, "\\" + special);
  return text;
}

void write_markdown(std::ostream& out) {
  out << "<!-- Written by `skewless manual markdown`. To change it, change the program's descriptions. -->\n"
         "# Options\n\n`skewless help COMMAND` prints the same descriptions. Every command also takes `--help`.\n\n"
         "| command | purpose |\n|---|---|\n";
  for (const Command& command : shown_commands())
    out << fmt::format("| [`{0}`](#{0}) | {1} |\n", command.name, markdown(command.summary));
  for (const Command& command : shown_commands()) {
    out << fmt::format("\n## {0}\n\n    skewless {0} {1}\n\n", command.name, command.usage);
    std::string rows;
    for (const Option& option : listed_options(command)) {
      if (option.long_form == "--help") continue;
      const std::string typed = option.value.empty() ? option.forms() : option.forms() + " " + option.value;
      // A bar ends a cell even inside code.
      rows += fmt::format("| `{}` | {} |\n", boost::replace_all_copy(typed, "|", "\\|"), markdown(option.description));
    }
    if (!rows.empty()) out << "| option | effect |\n|---|---|\n" << rows << "\n";
    out << "Examples:\n\n```sh\n" << command.examples << "```\n";
  }
}

void write_bash_completion(std::ostream& out) {
  out << "# shellcheck shell=bash\n_skewless() {\n  local word=${COMP_WORDS[COMP_CWORD]} options='' values='' i\n  "
         "case ${COMP_WORDS[1]} in\n";
  std::string names;
  for (const Command& command : shown_commands()) {
    names += fmt::format("{} ", command.name);
    std::string options;
    std::string values;
    for (const Option& option : listed_options(command)) {
      options += option.long_form + " ";
      if (!option.value.empty() && !option.takes_path())
        values += fmt::format(" {} {} ", option.long_form, option.short_form);
    }
    out << fmt::format("    {}) options='{}' values='{}' ;;\n", command.name, options, values);
  }
  out << "  esac\n  local commands='" << names << "'"
      << R"sh(
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); else compopt -o default; fi
    return
  done
  if ((COMP_CWORD == 1)); then
    mapfile -t COMPREPLY < <(compgen -W "$commands help --help --version" -- "$word")
  elif [[ ${COMP_WORDS[1]} == help ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
  elif [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
  elif [[ $values != *" ${COMP_WORDS[COMP_CWORD - 1]} "* ]]; then
    compopt -o default
  fi
}
complete -F _skewless skewless
)sh";
}

// For the inside of single quotes.
std::string zsh_text(std::string text) {
  for (const std::string special : {"\\", "[", "]", ":"}) boost::replace_all(text, special, "\\" + special);
  boost::replace_all(text, "'", "'\\''");
  return text;
}

void write_zsh_completion(std::ostream& out) {
  out << "#compdef skewless\nlocal -a subcommands=(\n";
  for (const Command& command : shown_commands())
    out << fmt::format("  '{}:{}'\n", command.name, zsh_text(command.summary));
  out << R"sh(  'help:show the options of a command'
)
local dashes=${words[(i)--]}
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
  _describe command subcommands
  return
elif ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi
shift words
((CURRENT--))
case $words[1] in
)sh";
  for (const Command& command : shown_commands()) {
    out << fmt::format("  {}) _arguments", command.name);
    for (const Option& option : listed_options(command)) {
      const std::string value =
          option.value.empty() ? ""
                               : fmt::format(":{}:{}", zsh_text(option.value), option.takes_path() ? "_files" : " ");
      for (const std::string& form : {option.long_form, option.short_form})
        if (!form.empty()) out << fmt::format(" \\\n    '*{}[{}]{}'", form, zsh_text(option.description), value);
    }
    out << " \\\n    '*:file:_files' ;;\n";
  }
  out << "esac\n";
}

int run(const Arguments& arguments) {
  const std::map<std::string, void (*)(std::ostream&)> writers = {{"man", write_man_page},
                                                                  {"markdown", write_markdown},
                                                                  {"bash", write_bash_completion},
                                                                  {"zsh", write_zsh_completion}};
  const auto writer = writers.find(arguments.operands.size() == 1 ? arguments.operands[0] : "");
  if (writer == writers.end()) fail_usage("manual takes man, markdown, bash or zsh.");
  writer->second(std::cout);
  return 0;
}

const Registration registration({
    .name = "manual",
    .summary = nullptr,
    .usage = "man|markdown|bash|zsh",
    .examples = "  skewless manual man | man -l -\n",
    .describe = [](po::options_description&) {},
    .run = run,
});

}  // namespace
}  // namespace skewless::cli::manual_command
