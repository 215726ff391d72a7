// What a command reads: recordings, perf.data files, and the recordings in folders.
#pragma once

#include <functional>
#include <set>

#include "apps/cli/input_files.h"

namespace skewless::cli {

// Make it before giving up privileges, since only root may be able to open the files, and use it after that.
class Inputs {
 public:
  explicit Inputs(const std::vector<std::string>& paths) : files_(paths) {}

  const std::string& name() const { return files_.name; }  // for messages
  // The Unix time that is recorded and within --from and --to.
  profile::TimeSpan span(const ReadOptions& options);
  // From the start of the first recording to the end of the last, whatever the filters.
  profile::TimeSpan recorded_span(const ReadOptions& options);
  // The recordings that pass the filters, as far as is known before they are read.
  std::vector<const profile::Listing*> listings(const ReadOptions& options);
  std::size_t count(const ReadOptions& options) { return listings(options).size(); }

  // Each separate run by itself, in order of time; the windows of a capture stay together. With `needs_all`, a file
  // that cannot be read is an error.
  std::vector<Inputs> into_runs(ReadOptions options, bool needs_all) &&;

  // Both symbolize, and say what is wrong with the files, or if the filters leave nothing.
  profile::Profile load(const ReadOptions& options);
  // A profile for each recording, in order of time, and only a few in memory.
  void for_each(const ReadOptions& options, const std::function<void(const profile::Profile&)>& visit);

 private:
  explicit Inputs(InputFiles files) : files_(std::move(files)) {}
  void say_once(const std::string& warning);
  void say_why_empty(const ReadOptions& options, bool has_waits);

  InputFiles files_;
  std::set<std::string> said_;
};

}  // namespace skewless::cli
