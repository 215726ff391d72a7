#include "apps/record/numbered_files.h"

#include <fmt/core.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>

#include "core/base/user.h"

namespace skewless::session {
namespace {

constexpr const char* kMark = "user.skewless.number";
// So that counting on from any file's number cannot overflow.
constexpr std::uint64_t kHighestNumber = INT64_MAX;

std::filesystem::file_type type_of(const std::string& path) {
  std::error_code missing;
  return std::filesystem::symlink_status(path, missing).type();
}

bool is_marked(const std::string& path, std::uint64_t number) {
  std::string value(32, '\0');
  value.resize(
      static_cast<std::size_t>(std::max<ssize_t>(lgetxattr(path.c_str(), kMark, value.data(), value.size()), 0)));
  return value == std::to_string(number);
}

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
    if (number != 0 && number <= kHighestNumber && other == numbered(name, number) + suffix) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void Series::continue_from(std::vector<Pattern> patterns) {
  const ActAs as_user(invoking_user());
  patterns_ = std::move(patterns);
  for (const Pattern& pattern : patterns_)
    for (const std::uint64_t number : numbers_of(pattern.path, pattern.suffix))
      first_ = last_ = std::max(last_, number);
}

std::uint64_t Series::next_number() {
  using enum std::filesystem::file_type;
  const ActAs as_user(invoking_user());
  const auto would_replace = [&](const Pattern& pattern) {
    const auto type = type_of(pattern.file(last_));
    return type == regular || type == symlink;
  };
  for (++last_; std::ranges::any_of(patterns_, would_replace); ++last_) passed_over_.insert(last_);
  return last_;
}

void Series::mark(int fd, std::uint64_t number) {
  // Where the file system has no such attributes, only this run knows the file.
  const std::string value = std::to_string(number);
  if (number != 0) fsetxattr(fd, kMark, value.data(), value.size(), 0);
}

std::vector<std::string> Series::files(const Pattern& pattern, bool own) const {
  const ActAs as_user(invoking_user());
  std::vector<std::string> found;
  for (const std::uint64_t number : numbers_of(pattern.path, pattern.suffix)) {
    std::string path = pattern.file(number);
    const bool is_of_this_run = number > first_ && number <= last_ && !passed_over_.contains(number);
    if (type_of(path) == std::filesystem::file_type::regular && (is_of_this_run || is_marked(path, number)) == own)
      found.push_back(std::move(path));
  }
  return found;
}

void Series::keep_newest(const Pattern& pattern, std::uint64_t count) const {
  const ActAs as_user(invoking_user());
  const std::vector<std::string> own = files(pattern, true);
  for (std::size_t index = 0; index + count < own.size(); ++index) unlink(own[index].c_str());
}

}  // namespace skewless::session
