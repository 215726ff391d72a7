// Values of options that are checked as they are stored, so that an options file can name the line of a bad one.
#pragma once

#include <array>
#include <optional>

#include "apps/cli/command.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/recording/records.h"

namespace skewless::cli::values {

// The one parser of each kind of value. Each throws a usage Error.
std::uint32_t hertz(const std::string& text);    // "997", "99Hz", "1.5k"
Nanos duration(const std::string& text);         // "2.5", "500ms", "1m30s", "2 hours"
Nanos time_from_start(const std::string& text);  // likewise, or 0
double percent_within(const std::string& text, double least, double most);
std::uint64_t count_within(const std::string& text, std::uint32_t least, std::uint32_t most);  // "500", "10k"
std::uint64_t size_within(const std::string& text, std::uint64_t least, std::uint64_t most);
std::vector<Pid> pids(const std::string& text);                 // between commas, or blanks as pidof prints them
std::vector<recording::Label> labels(const std::string& text);  // "a=1,b=2"
std::string path(const std::string& text);                      // with "~" as in a shell; under sudo, the user's home
std::string folder(const std::string& text);                    // such a path, which the invoking user can see
std::size_t choice(const std::string& text, const std::vector<std::string_view>& words);  // its index, in any case
std::vector<std::string> items(const std::string& text);                                  // between commas

inline constexpr double kLargestPercent = 1e6;
inline double budget(const std::string& text) { return percent_within(text, 0.01, 1e4); }
inline double share(const std::string& text) { return percent_within(text, 0, 100); }
inline double growth(const std::string& text) { return percent_within(text, 0, kLargestPercent); }
inline double change(const std::string& text) { return percent_within(text, -100, kLargestPercent); }
inline std::uint64_t count(const std::string& text) { return count_within(text, 1, UINT32_MAX); }
inline std::uint64_t count_or_zero(const std::string& text) { return count_within(text, 0, UINT32_MAX); }

// For an enumeration that has a name_of().
template <auto kFirst, auto... kOthers>
decltype(kFirst) named(const std::string& text) {
  return std::array{kFirst, kOthers...}[choice(text, {name_of(kFirst), name_of(kOthers)...})];
}
inline recording::Clock sampling_clock(const std::string& text) {
  return named<recording::Clock::timer, recording::Clock::tick>(text);
}
inline recording::UnwindMode unwind_mode(const std::string& text) {
  using enum recording::UnwindMode;
  return named<automatic, frame_pointers, leaf>(text);
}

template <auto kParse>
auto list_of(const std::string& text) {
  std::vector<decltype(kParse(text))> list;
  for (const std::string& item : items(text)) list.push_back(kParse(item));
  return list;
}

template <auto kParse>
struct Checked {
  decltype(kParse(std::string())) value{};
};

// Boost fills in the option's name. The text is kept apart, since Boost would also fill in what a user typed.
struct BadValue : po::error_with_option_name {
  explicit BadValue(std::string why) : po::error_with_option_name(""), text(std::move(why)) {}
  const char* what() const noexcept override { return text.c_str(); }
  std::string text;
};

template <auto kParse>
void validate(boost::any& stored, const std::vector<std::string>& words, Checked<kParse>*, int) {
  po::validators::check_first_occurrence(stored);
  try {
    stored = Checked<kParse>{kParse(po::validators::get_single_string(words))};
  } catch (const Error& error) {
    if (error.exit_status() != kExitUsage) throw;
    const std::string_view sentence = error.what();
    throw BadValue(std::string(sentence.substr(0, sentence.find_last_not_of('.') + 1)));
  }
}

template <auto kParse>
po::value_semantic* one(const char* name) {
  return po::value<Checked<kParse>>()->value_name(name);
}
template <auto kParse>
po::value_semantic* many(const char* name) {
  return po::value<std::vector<Checked<kParse>>>()->value_name(name);
}
inline po::value_semantic* text(const char* name) { return po::value<std::string>()->value_name(name); }

template <auto kParse>
auto given(const Arguments& arguments, const char* option) {
  return arguments.has(option) ? std::optional(arguments.get<Checked<kParse>>(option).value) : std::nullopt;
}
template <auto kParse>
auto all_given(const Arguments& arguments, const char* option) {
  std::vector<decltype(Checked<kParse>::value)> values;
  for (const auto& each : arguments.get<std::vector<Checked<kParse>>>(option)) values.push_back(each.value);
  return values;
}
// Of an option whose every use gives a list.
template <auto kParse>
auto all_listed(const Arguments& arguments, const char* option) {
  decltype(Checked<kParse>::value) values;
  for (const auto& list : all_given<kParse>(arguments, option)) values.insert(values.end(), list.begin(), list.end());
  return values;
}

}  // namespace skewless::cli::values
