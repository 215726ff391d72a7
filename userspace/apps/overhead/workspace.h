// The temporary folder through which a run reports.
#pragma once

#include <map>
#include <string>

#include "core/base/fd.h"

namespace skewless::overhead {

// What the prefix prints, as distinct from the workload.
inline constexpr const char* kPrefixOutputFile = "prefix";

// Only we can list it or change its names. Whoever is told the path may append to the timer's files, since a prefix
// may change to any user; they hold nothing but numbers to parse and text to quote.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  ~Workspace();

  const std::string& path() const { return path_; }
  // These lie in a folder of the invoking user's, since `record` creates its files with that user's rights.
  std::string recording() const { return users_folder() + "/run.skl"; }
  std::string pid_file() const { return users_folder() + "/sampling"; }

  int fd(const std::string& file) const { return files_.at(file).get(); }
  std::string tail(const std::string& file, std::size_t bytes) const;
  void clear();

 private:
  std::string users_folder() const { return path_ + "/user"; }
  void empty_users_folder() const;

  std::string path_;
  std::map<std::string, Fd> files_;
};

}  // namespace skewless::overhead
