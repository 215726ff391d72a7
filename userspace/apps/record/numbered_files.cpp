#include "apps/record/numbered_files.h"

#include <fmt/core.h>

#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>

namespace skewless::session {
namespace {

std::size_t extension_start(const std::string& path) {
  const std::size_t last = path.rfind('.');
  const bool has_two = boost::iends_with(path, ".gz") || boost::iends_with(path, ".speedscope.json");
  return has_two ? path.rfind('.', last - 1) : last;
}

}  // namespace

std::string numbered(std::string path, std::uint64_t number) {
  return number == 0 ? path : path.insert(extension_start(path), fmt::format(".{}", number));
}

std::vector<std::uint64_t> numbers_of(const std::string& path, const std::string& suffix) {
  const std::string name = std::filesystem::path(path).filename();
  std::vector<std::uint64_t> numbers;
  std::error_code unreadable;
  for (std::filesystem::directory_iterator entry(std::filesystem::path(path).replace_filename("."), unreadable), end;
       entry != end; entry.increment(unreadable)) {
    const std::string other = entry->path().filename();
    if (other.size() <= name.size()) continue;
    const std::uint64_t number = std::strtoull(&other[extension_start(name) + 1], nullptr, 10);
    if (number != 0 && other == numbered(name, number) + suffix) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace skewless::session
