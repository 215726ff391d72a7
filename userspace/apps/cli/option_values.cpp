#include "apps/cli/option_values.h"

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <filesystem>
#include <map>

#include "core/base/strings.h"
#include "core/base/user.h"

namespace skewless::cli::values {
namespace {

// A number and a unit, in any letter case.
std::optional<double> quantity_in(const std::string& text, const std::map<std::string, double>& units, double least,
                                  double most) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(boost::to_lower_copy(boost::trim_copy(std::string(end))));
  if (error != std::errc{} || unit == units.end()) return std::nullopt;
  number *= unit->second;
  return number >= least && number <= most ? std::optional(number) : std::nullopt;
}

}  // namespace

std::uint32_t hertz(const std::string& text) {
  if (const auto rate = parse_number<std::uint32_t>(text); rate && *rate > 0) return *rate;
  fail_usage("'{}' is not a frequency. Give a whole number of samples a second, such as 997.", text);
}

Nanos duration(const std::string& text) {
  const std::map<std::string, double> units{{"", 1},   {"ms", 1e-3}, {"s", 1},   {"sec", 1},
                                            {"m", 60}, {"min", 60},  {"h", 3600}};
  if (const auto seconds = quantity_in(text, units, 1e-3, 1e9)) return from_seconds(*seconds);
  fail_usage("'{}' is not a time. Give seconds, from 0.001, or write it like 500ms, 30s, 2m or 1h.", text);
}

double percent(const std::string& text) {
  if (const auto share = quantity_in(text, {{"", 1}, {"%", 1}}, 0.01, 1e4)) return *share;
  fail_usage("'{}' is not a percentage. Give a number from 0.01 to 10000, such as 2.", text);
}

std::uint64_t count(const std::string& text) {
  if (const auto number = parse_number<std::uint32_t>(text); number && *number > 0) return *number;
  fail_usage("'{}' is not a count. Give a whole number from 1.", text);
}

std::uint64_t size_within(const std::string& text, std::uint64_t least, std::uint64_t most) {
  std::map<std::string, double> units{{"", 1}, {"b", 1}};
  for (const auto& [prefix, bytes] : {std::pair("k", kKiB), std::pair("m", kMiB), std::pair("g", kGiB)})
    for (const char* ending : {"", "b", "ib"}) units[std::string(prefix) + ending] = static_cast<double>(bytes);
  if (const auto bytes = quantity_in(text, units, static_cast<double>(least), static_cast<double>(most)))
    return static_cast<std::uint64_t>(*bytes);
  fail_usage("'{}' is not a size from {}K to {}G. Write it like 512K or 64M.", text, least / kKiB, most / kGiB);
}

std::string folder(const std::string& text) {
  const ActAs as_user(invoking_user());
  std::error_code error;
  if (std::filesystem::is_directory(text, error)) return text;
  fail_usage("'{}' is not a folder{}.", text, error ? ": " + reason(error.value()) : "");
}

}  // namespace skewless::cli::values
