// Values of options that are checked as they are stored, so that an options file can name the line of a bad one.
#pragma once

#include <optional>

#include "apps/cli/command.h"
#include "core/base/error.h"
#include "core/base/units.h"

namespace skewless::cli::values {

// Each parser throws a usage Error.
std::uint32_t hertz(const std::string& text);
Nanos duration(const std::string& text);  // "2.5", "500ms", "30s", "2m", "1h"
double percent(const std::string& text);
std::uint64_t count(const std::string& text);
std::uint64_t size_within(const std::string& text, std::uint64_t least, std::uint64_t most);
std::string folder(const std::string& text);  // one that the invoking user can see

template <auto kParse>
struct Checked {
  decltype(kParse(std::string())) value{};
};

template <auto kParse>
void validate(boost::any& stored, const std::vector<std::string>& words, Checked<kParse>*, int) {
  po::validators::check_first_occurrence(stored);
  try {
    stored = Checked<kParse>{kParse(po::validators::get_single_string(words))};
  } catch (const Error& error) {
    if (error.exit_status() != kExitUsage) throw;
    const std::string_view sentence = error.what();
    throw po::error(std::string(sentence.substr(0, sentence.find_last_not_of('.') + 1)));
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

}  // namespace skewless::cli::values
