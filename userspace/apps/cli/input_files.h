// The files that a command's operands name, and what is known of each before it is read.
#pragma once

#include "apps/cli/filters.h"
#include "read/profile/coverage.h"

namespace skewless::cli {

struct InputFile {
  struct Removed : std::exception {};

  // Throws Removed if it has gone since it was listed.
  Fd open() const;

  std::string path;
  Fd held;  // or else it is opened when it is needed
  bool is_converted = false;
  std::optional<profile::Listing> listing;
};

struct InputFiles {
  // Finds them, and holds open those that only root may be able to open.
  explicit InputFiles(const std::vector<std::string>& paths);
  // Of files that have their listings.
  explicit InputFiles(std::vector<InputFile> surveyed);

  // Gives each its listing, and converts a perf.data. Only the first call does anything.
  void survey(const ReadOptions& options);
  // After the survey: from the start of the first recording to the end of the last.
  profile::TimeSpan span() const;
  [[noreturn]] void fail_unreadable(const std::vector<std::string>& causes) const;

  std::string name;            // for messages
  bool is_one_file = false;    // whose faults end the command
  std::vector<InputFile> all;  // after the survey, the readable ones in order of their start
  profile::FileCounts counts;
  std::vector<std::string> failures;

 private:
  void add_folder(const std::string& path);

  bool is_surveyed_ = false;
};

}  // namespace skewless::cli
