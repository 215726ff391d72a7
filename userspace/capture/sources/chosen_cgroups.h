// The cgroups that --cgroup, --unit and --container stand for. A service or container that restarts gets a new one.
#pragma once

#include <map>

#include "core/base/fd.h"
#include "core/process/cgroups.h"

namespace skewless::capture {

class ChosenCgroups {
 public:
  // Throws if one of them is not there.
  explicit ChosenCgroups(const CgroupChoice& choice);

  // Of their directories. None lies below another.
  std::vector<int> fds() const;
  std::vector<Pid> members() const;
  // Call it often; it looks only now and then. Gives a notice if there are new ones, and `fds` have then changed.
  std::optional<std::string> look_again();

 private:
  struct Found {
    std::map<std::string, Fd> directories;  // by path
    std::vector<CgroupChoice> missing;
    bool has_too_many = false;
  };
  Found find();
  void describe_all();
  [[noreturn]] void fail_to_find(const CgroupChoice& part);

  CgroupChoice choice_;
  std::string mount_;
  process::Cgroups cgroups_{10 * kSecond};
  std::vector<std::shared_ptr<process::KnownCgroup>> all_;
  std::map<std::string, Fd> directories_;
  Nanos last_look_ = 0;
  Nanos next_look_ = 0;
};

}  // namespace skewless::capture
