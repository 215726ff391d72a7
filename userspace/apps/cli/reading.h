// One pass over those of a command's files that pass the filters.
#pragma once

#include <functional>

#include "apps/cli/input_files.h"

namespace skewless::cli {

class Reading {
 public:
  struct Chosen {
    InputFile* file;
    Nanos from;  // before that, it repeats another or is left out
    Nanos until = profile::TimeSpan().until;
    bool is_followed = false;  // by another of its series
    std::vector<profile::CrossingInterval> crossing;
  };

  // Surveys the files and chooses among them. Throws a usage error if that leaves none.
  Reading(InputFiles& files, ReadOptions asked);
  Reading(const Reading&) = delete;

  // The Unix time that the chosen cover within --from and --to.
  profile::TimeSpan span() const;
  // Visits each that can be read, in order of time, and then finishes.
  void read(const std::function<void(profile::Profile&, const std::string& name)>& visit);
  // Adds the warnings about the files as a whole.
  void finish();

  ReadOptions options;  // as each recording is to be read
  std::vector<Chosen> chosen;
  profile::FileCounts counts;
  std::vector<std::string> failures;
  std::vector<std::string> warnings;

 private:
  void choose();
  void leave_out_gaps();
  void read_crossing_intervals();
  profile::Profile load(const Chosen& each, bool may_symbolize) const;
  [[noreturn]] void fail_outside() const;

  InputFiles& files_;
  profile::TimeSpan range_;         // of --from and --to, as Unix time
  std::vector<InputFile*> wanted_;  // by --host and --label
  profile::Coverage coverage_{counts, warnings};
};

}  // namespace skewless::cli
