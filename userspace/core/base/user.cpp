#include "core/base/user.h"

#include <grp.h>
#include <pwd.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include <iterator>
#include <memory>
#include <sstream>

#include "core/base/files.h"
#include "core/base/strings.h"

namespace skewless {
namespace {

std::optional<unsigned> id_from_environment(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? parse_number<unsigned>(text) : std::nullopt;
}

std::optional<User> find_invoking_user() {
  const auto uid = id_from_environment("SUDO_UID");
  if (getuid() != 0 || !uid || *uid == 0) return std::nullopt;
  const passwd* entry = getpwuid(*uid);
  User user{.uid = *uid, .gid = id_from_environment("SUDO_GID").value_or(entry != nullptr ? entry->pw_gid : *uid)};
  if (entry == nullptr) return user;
  user.name = entry->pw_name;
  user.home = entry->pw_dir;
  int count = 0;
  getgrouplist(user.name.c_str(), user.gid, nullptr, &count);
  user.groups.resize(static_cast<std::size_t>(count));
  getgrouplist(user.name.c_str(), user.gid, user.groups.data(), &count);
  return user;
}

std::vector<unsigned> numbers_on_line(const std::string& status, const std::string& label) {
  std::istringstream line(line_after(status, label).value_or(""));
  return {std::istream_iterator<unsigned>(line), std::istream_iterator<unsigned>()};
}

// setfsuid and setfsgid report no failure; an invalid id makes them return the present one.
uid_t file_uid() { return static_cast<uid_t>(setfsuid(static_cast<uid_t>(-1))); }
gid_t file_gid() { return static_cast<gid_t>(setfsgid(static_cast<gid_t>(-1))); }

bool set_file_identity(const User& user) {
  // The C library's setgroups would change every thread.
  const bool grouped = syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0;
  setfsgid(user.gid);
  setfsuid(user.uid);
  return grouped && file_uid() == user.uid && file_gid() == user.gid;
}

void keep_capabilities(std::initializer_list<cap_value_t> wanted) {
  const std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)> kept(cap_init(), cap_free),
      held(cap_get_proc(), cap_free);
  for (const cap_value_t capability : wanted) {
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(held.get(), capability, CAP_EFFECTIVE, &value);
    for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE}) cap_set_flag(kept.get(), set, 1, &capability, value);
  }
  check(cap_set_proc(kept.get()), "give up capabilities");
}

}  // namespace

const std::optional<User>& invoking_user() {
  static const std::optional<User> user = find_invoking_user();
  return user;
}

std::optional<User> user_of_process(Pid pid) {
  const auto status = read_file(fmt::format("/proc/{}/status", pid));
  if (!status) return std::nullopt;
  // Real, effective, saved, file system.
  const auto uids = numbers_on_line(*status, "Uid:");
  const auto gids = numbers_on_line(*status, "Gid:");
  if (uids.size() != 4 || gids.size() != 4) return std::nullopt;
  return User{.uid = uids[3], .gid = gids[3], .groups = numbers_on_line(*status, "Groups:")};
}

void become(const User& user) {
  check(setgroups(user.groups.size(), user.groups.data()), "take on the user's groups");
  check(setresgid(user.gid, user.gid, user.gid), "take on the user's group");
  check(setresuid(user.uid, user.uid, user.uid), "become the user");
}

void drop_privileges() {
  if (invoking_user() && getuid() == 0) become(*invoking_user());
  if (getuid() != 0) return drop_capabilities();
  keep_capabilities({CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_SETUID, CAP_SETGID, CAP_KILL});
}

void drop_capabilities() { keep_capabilities({}); }

ActAs::ActAs(const std::optional<User>& user) {
  if (!user || user->uid == file_uid()) return;
  User self{.uid = file_uid(), .gid = file_gid()};
  self.groups.resize(static_cast<std::size_t>(getgroups(0, nullptr)));
  check(getgroups(static_cast<int>(self.groups.size()), self.groups.data()), "read our groups");
  if (!set_file_identity(*user)) {
    set_file_identity(self);
    fail("cannot open files as user {}: permission denied. Run with sudo, or grant CAP_SETUID and CAP_SETGID.",
         user->uid);
  }
  before_ = std::move(self);
}

ActAs::~ActAs() {
  if (before_) set_file_identity(*before_);
}

}  // namespace skewless
