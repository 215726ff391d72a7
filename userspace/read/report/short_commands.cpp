#include "read/report/parts.h"

#include <map>
#include <set>
#include <sstream>

namespace skewless::report {
namespace {

constexpr std::size_t kLongestUnshortened = 40;

std::vector<std::string> words_without_folders(const std::string& command) {
  std::vector<std::string> words;
  std::istringstream text(command);
  for (std::string word; text >> word;) {
    const std::size_t last_slash = word.find_last_of('/', word.size() - 2);
    const bool is_path =
        last_slash != std::string::npos && word.find_first_of("'=:") == std::string::npos && word[0] != '-';
    words.push_back(is_path && word.size() > 1 ? word.substr(last_slash + 1) : word);
  }
  return words;
}

}  // namespace

std::vector<std::string> short_commands(const profile::Profile& profile) {
  struct Program {
    std::set<std::vector<std::string>> commands;
    std::map<std::string, std::size_t> commands_with_word;
  };
  std::map<std::string, Program> programs;
  for (const profile::Process& process : profile.processes) {
    if (process.command.size() <= kLongestUnshortened) continue;
    const std::vector<std::string> words = words_without_folders(process.command);
    Program& program = programs[process.name];
    if (!program.commands.insert(words).second) continue;
    for (const std::string& word : std::set(words.begin(), words.end())) ++program.commands_with_word[word];
  }

  std::vector<std::string> commands;
  for (const profile::Process& process : profile.processes) {
    std::string& text = commands.emplace_back();
    if (process.command.size() <= kLongestUnshortened) {
      text = process.command;
      continue;
    }
    const Program& program = programs.at(process.name);
    for (const std::string& word : words_without_folders(process.command)) {
      const bool shared = program.commands.size() > 1 && program.commands_with_word.at(word) == program.commands.size();
      if (text.empty())
        text = word;
      else if (!shared || !text.ends_with("…"))
        text += shared ? " …" : " " + word;
    }
  }
  return commands;
}

}  // namespace skewless::report
