#include "apps/cli/options_file.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <sstream>
#include <utility>

#include "apps/cli/suggest.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/user.h"

namespace skewless::cli {
namespace {

constexpr std::size_t kMaxBytes = 64 * kKiB;

std::string read_text(const std::string& path) {
  const ActAs as_user(invoking_user());
  auto text = read_file(path, kMaxBytes);
  if (!text && errno == EFBIG)
    fail_usage("{} is over {} KiB, too large for an options file. Check the path.", path, kMaxBytes / kKiB);
  if (!text)
    fail_usage("cannot read the options file {}: {}. Check the path.", path,
               errno == EINVAL ? "not a regular file" : reason(errno));
  if (text->find('\0') != std::string::npos)
    fail_usage("{} is UTF-16 or not text. Save the options file as UTF-8.", path);
  if (text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  if (text->find('\n') == std::string::npos) std::ranges::replace(*text, '\r', '\n');
  return *text;
}

// Text that is copied from a web page may have no-break spaces.
std::string trimmed(std::string_view text) {
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();)
    for (const std::string_view blank : {" ", "\t", "\xc2\xa0"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  return std::string(text);
}

// Gives nothing for a blank line or a comment. Throws po::error.
std::optional<po::option> parse_line(const std::string& line) {
  std::istringstream stream(line);
  auto parsed = po::parse_config_file(stream, po::options_description(), true).options;
  if (parsed.empty()) {
    const std::size_t first = line.find_first_not_of(" \t\r");
    if (first != std::string::npos && line[first] != '#') throw po::error("an options file has no sections");
    return std::nullopt;
  }
  po::option& option = parsed.front();
  option.unregistered = false;
  option.string_key = trimmed(option.string_key);
  option.string_key = boost::to_lower_copy(option.string_key.substr(option.string_key.starts_with("--") ? 2 : 0));
  std::ranges::replace(option.string_key, '_', '-');
  // Boost would cut "run#2.skl" short without a word.
  const std::size_t comment = line.find('#');
  if (comment != std::string::npos && line[comment - 1] != ' ' && line[comment - 1] != '\t')
    throw po::error("a value cannot hold '#', which begins a comment");
  std::string& value = option.value.front();
  value = trimmed(value);
  if (value.size() >= 2 && (value.front() == '"' || value.front() == '\'') && value.back() == value.front())
    value = value.substr(1, value.size() - 2);
  return option;
}

bool is_on(const po::option& option) {
  boost::any value;
  if (option.value.front().empty()) throw po::error(fmt::format("'{}' needs true or false", option.string_key));
  try {
    po::validate(value, option.value, static_cast<bool*>(nullptr), 0);
  } catch (const po::error&) {
    throw po::error(fmt::format("'{}' is true or false, not '{}'", option.string_key, option.value.front()));
  }
  return boost::any_cast<bool>(value);
}

}  // namespace

po::variables_map with_options_file(const po::variables_map& command_line, const po::options_description& options,
                                    const std::string& path) {
  std::istringstream text(read_text(path));
  po::parsed_options all(&options);
  std::map<std::string, po::parsed_options> by_name;
  std::size_t number = 0;
  for (std::string line; std::getline(text, line);) {
    ++number;
    try {
      auto option = parse_line(line);
      if (!option) continue;
      const std::string name = option->string_key;
      const po::option_description* known = name.starts_with('-') ? nullptr : options.find_nothrow(name, false);
      if (known == nullptr)
        fail_usage("{}:{}: there is no option '{}'.{}", path, number, name, did_you_mean(name, long_names(options)));
      if (name == "options" || name == "help") throw po::error(fmt::format("'{}' is for the command line only", name));
      const bool is_switch = known->semantic()->max_tokens() == 0;
      const bool wanted = !is_switch || is_on(*option);
      if (is_switch) option->value.clear();
      if (!is_switch && option->value.front().empty()) throw po::error(fmt::format("'{}' needs a value", name));
      // Stored alone, and with the first of its name, so that a bad or repeated value is found on its own line.
      po::parsed_options& same = by_name.try_emplace(name, &options).first->second;
      same.options.resize(std::min<std::size_t>(same.options.size(), 1));
      same.options.push_back(*option);
      po::variables_map trial;
      po::store(same, trial);
      if (wanted && (command_line.count(name) == 0 || command_line[name].defaulted())) all.options.push_back(*option);
    } catch (const po::invalid_config_file_syntax&) {
      fail_usage("{}:{}: expected 'name = value', or 'name = true' for a switch.", path, number);
    } catch (const po::error& error) {
      fail_usage("{}:{}: {}.", path, number, error.what());
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(path + ":")) throw;
      fail_usage("{}:{}: {}", path, number, error.what());
    }
  }
  po::variables_map merged = command_line;
  po::store(all, merged);
  return merged;
}

}  // namespace skewless::cli
