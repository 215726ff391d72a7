#include "apps/cli/option_values.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <regex>

#include "core/base/strings.h"
#include "core/base/user.h"

namespace skewless::cli::values {
namespace {

using Units = std::map<std::string, double>;

// Each term is a number and a unit, in any letter case: "1h 30m" has two. Nothing if one has an unknown unit.
std::optional<std::vector<std::pair<double, double>>> terms_in(const std::string& text, const Units& units) {
  std::vector<std::pair<double, double>> terms;
  const std::string lower = boost::to_lower_copy(boost::trim_copy(text));
  for (std::string_view rest = lower; terms.empty() || !rest.empty();) {
    if (terms.empty() && rest.starts_with('+')) rest.remove_prefix(1);
    double number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789"));
    const auto unit = units.find(boost::trim_copy(std::string(name)));
    rest.remove_prefix(name.size());
    // Neither "1 500" nor "1m30" says what is meant.
    if (unit == units.end() || (unit->first.empty() && (!terms.empty() || !rest.empty()))) return std::nullopt;
    terms.emplace_back(number, unit->second);
  }
  return terms;
}

std::optional<double> quantity_in(const std::string& text, const Units& units, double least, double most) {
  const auto terms = terms_in(text, units);
  if (!terms || terms->size() != 1) return std::nullopt;
  const double quantity = terms->front().first * terms->front().second;
  return quantity >= least && quantity <= most ? std::optional(quantity) : std::nullopt;
}

std::optional<std::uint32_t> whole_in(const std::string& text, const Units& units, double least, double most) {
  const auto quantity = quantity_in(text, units, least, most);
  // 1.001 has no exact form in binary, and 1.001k is a whole number all the same.
  if (!quantity || std::abs(*quantity - std::round(*quantity)) > 1e-5) return std::nullopt;
  return static_cast<std::uint32_t>(std::llround(*quantity));
}

std::optional<Nanos> time_in(const std::string& text) {
  Units units{{"", 1}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  for (const auto& [word, seconds] : Units{{"msec", 1e-3},
                                           {"sec", 1},
                                           {"second", 1},
                                           {"min", 60},
                                           {"minute", 60},
                                           {"hr", 3600},
                                           {"hour", 3600},
                                           {"day", 86400}})
    units[word] = units[word + "s"] = seconds;
  const auto terms = terms_in(text, units);
  if (!terms) return std::nullopt;
  double seconds = 0;
  double larger_unit = HUGE_VAL;
  for (const auto& [number, unit] : *terms) {
    if (number < 0 || unit >= std::exchange(larger_unit, unit)) return std::nullopt;
    seconds += number * unit;
  }
  return seconds <= 1e9 ? std::optional(std::llround(seconds * kSecond)) : std::nullopt;
}

std::string home_of(const std::string& user) {
  if (user.empty() && invoking_user()) return invoking_user()->home;
  if (const char* home = std::getenv("HOME"); user.empty() && home != nullptr) return home;
  const passwd* entry = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
  return entry != nullptr ? entry->pw_dir : "";
}

}  // namespace

std::uint32_t hertz(const std::string& text) {
  if (const auto rate = whole_in(text, {{"", 1}, {"hz", 1}, {"k", 1e3}, {"khz", 1e3}}, 1, UINT32_MAX)) return *rate;
  fail_usage("'{}' is not a frequency. Give a whole number of samples a second, such as 997, 99Hz or 10k.", text);
}

Nanos duration(const std::string& text) {
  if (const auto time = time_in(text); time && *time >= kMillisecond) return *time;
  fail_usage("'{}' is not a time. Give seconds, from 0.001, or write it like 500ms, 30s, 1m30s or 1h.", text);
}

Nanos time_from_start(const std::string& text) {
  if (const auto time = time_in(text)) return *time;
  fail_usage("'{}' is not a time from the start of the capture. Write it like 1.5, 500ms or 1m30s.", text);
}

double percent_within(const std::string& text, double least, double most) {
  if (const auto share = quantity_in(text, {{"", 1}, {"%", 1}}, least, most)) return *share;
  fail_usage("'{}' is not a percentage from {} to {}. Write it like 2.5 or 10%.", text, least, most);
}

std::uint64_t count_within(const std::string& text, std::uint32_t least, std::uint32_t most) {
  if (const auto number = whole_in(text, {{"", 1}, {"k", 1e3}, {"m", 1e6}}, least, most)) return *number;
  fail_usage("'{}' is not a whole number from {} to {}.", text, least, most);
}

std::uint64_t size_within(const std::string& text, std::uint64_t least, std::uint64_t most) {
  Units units{{"", 1}, {"b", 1}};
  for (const auto& [prefix, bytes] : {std::pair("k", kKiB), std::pair("m", kMiB), std::pair("g", kGiB)})
    for (const char* ending : {"", "b", "i", "ib"}) units[std::string(prefix) + ending] = static_cast<double>(bytes);
  if (const auto bytes = quantity_in(text, units, static_cast<double>(least), static_cast<double>(most)))
    return static_cast<std::uint64_t>(*bytes);
  fail_usage("'{}' is not a size from {} to {}G. Write it like 512K or 64M.", text,
             least < kKiB ? std::to_string(least) : fmt::format("{}K", least / kKiB), most / kGiB);
}

std::vector<Pid> pids(const std::string& text) {
  std::vector<Pid> found;
  std::vector<std::string> words;
  for (const std::string& item : items(text))
    for (const std::string& word : boost::split(words, item, boost::is_space(), boost::token_compress_on)) {
      const Pid pid = parse_number<Pid>(word).value_or(-1);
      if (pid < 0) fail_usage("'{}' is not a list of process ids. Write it like 1200,1207.", text);
      found.push_back(pid);
    }
  return found;
}

std::vector<recording::Label> labels(const std::string& text) {
  // Any other comma is part of a value.
  static const std::regex before_key(R"(,(?=\s*[^\s,=]{1,200}\s*=))");
  constexpr std::size_t kLongest = 16 * kKiB;
  if (text.size() > kLongest) fail_usage("a label is longer than {} KiB. Shorten it.", kLongest / kKiB);
  std::vector<recording::Label> found;
  for (std::sregex_token_iterator part(text.begin(), text.end(), before_key, -1); part != decltype(part)(); ++part) {
    const std::string label = *part;
    const std::size_t equals = label.find('=');
    const std::string key = boost::trim_copy(label.substr(0, equals));
    if (key.empty() || equals == std::string::npos) fail_usage("'{}' is not a label. Write KEY=VALUE.", label);
    found.push_back({key, boost::trim_copy(label.substr(equals + 1))});
  }
  return found;
}

std::string path(const std::string& text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  if (!text.starts_with('~')) return text;
  const std::string home = home_of(text.substr(1, slash - 1));
  if (home.empty() && slash == 1)
    fail_usage("cannot tell what ~ is in '{}': you have no home folder. Spell it out.", text);
  return home.empty() ? text : home + text.substr(slash);
}

std::string folder(const std::string& text) {
  std::string expanded = path(text);
  const ActAs as_user(invoking_user());
  std::error_code error;
  if (std::filesystem::is_directory(expanded, error)) return expanded;
  fail_usage("'{}' is not a folder{}.", expanded, error ? ": " + reason(error.value()) : "");
}

std::size_t choice(const std::string& text, const std::vector<std::string_view>& words) {
  const std::string typed = boost::trim_copy(text);
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return boost::iequals(typed, word); });
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  fail_usage("'{}' is not {} or {}.", text, fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

std::vector<std::string> items(const std::string& text) {
  std::vector<std::string> found;
  for (std::string& item : boost::split(found, text, boost::is_any_of(","))) boost::trim(item);
  return found;
}

}  // namespace skewless::cli::values
