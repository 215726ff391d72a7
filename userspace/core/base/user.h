// Who we act for, and giving up root.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace skewless {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string name;  // these two are empty for a user that /etc/passwd does not know
  std::string home;
};

// The user who typed sudo, if we run as root through it.
const std::optional<User>& invoking_user();

// Whom a process acts as when it opens files. Nothing if it is gone.
std::optional<User> user_of_process(Pid pid);

// Takes on `user` for good, in every thread.
void become(const User& user);

// Becomes the invoking user, if there is one, and gives up every capability, for good. Where root itself is the
// user, it keeps its rights over other users' files, and what it takes to act as another user and to end such a child.
void drop_privileges();
// Gives up those too.
void drop_capabilities();

// While it lives, the calling thread alone opens and creates files with the rights of `user`. It does nothing for no
// user, or where we are that user already. Throws if we may not act as them.
class ActAs {
 public:
  explicit ActAs(const std::optional<User>& user);
  ActAs(const ActAs&) = delete;
  ActAs& operator=(const ActAs&) = delete;
  ~ActAs();

 private:
  std::optional<User> before_;
};

}  // namespace skewless
