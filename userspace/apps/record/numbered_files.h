// The names of a series of profiles, and which of the files with such names are its own.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace skewless::session {

// NAME.json.gz becomes NAME.3.json.gz. Number 0 leaves it as it is.
std::string numbered(std::string path, std::uint64_t number);

// The numbers for which numbered(path, number) + suffix exists, lowest first.
std::vector<std::uint64_t> numbers_of(const std::string& path, const std::string& suffix = "");

// Each call looks at files with the invoking user's rights.
class Series {
 public:
  struct Pattern {
    std::string path;
    std::string suffix;
    std::string file(std::uint64_t number) const { return numbered(path, number) + suffix; }
  };

  // Makes it go on from the files that are there, and pass over the numbers that others take later.
  void continue_from(std::vector<Pattern> patterns);
  std::uint64_t next_number();
  std::uint64_t count() const { return last_ - first_ - passed_over_.size(); }

  // A name proves nothing: cpu.2025.skl may be the user's. So a later run knows a file by this extended attribute,
  // which a copy lacks and a renamed file contradicts.
  static void mark(int fd, std::uint64_t number);
  // The files that fit the pattern, oldest first.
  std::vector<std::string> files(const Pattern& pattern, bool own) const;
  void keep_newest(const Pattern& pattern, std::uint64_t count) const;

 private:
  std::vector<Pattern> patterns_;
  std::uint64_t first_ = 0;  // the numbers of this run come after it
  std::uint64_t last_ = 0;
  std::set<std::uint64_t> passed_over_;
};

}  // namespace skewless::session
