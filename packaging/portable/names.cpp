// Users, groups and host names, without the host's NSS modules.
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace {

// These two services are part of glibc. It would load any other that nsswitch.conf names.
[[gnu::constructor]] void use_builtin_services() {
  for (const char* database : {"passwd", "group", "initgroups"}) __nss_configure_lookup(database, "files");
  __nss_configure_lookup("hosts", "files dns");
}

// For a user of LDAP or the like, whom only the host's own programs can look up.
std::optional<uid_t> directory_user;

using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

// The first line that the program prints.
std::string ask_host(const std::string& program, const std::string& request, uid_t uid) {
  const std::string command = program + " " + request + " " + std::to_string(uid);
  const Stream output(access(program.c_str(), X_OK) == 0 ? popen(command.c_str(), "re") : nullptr, pclose);
  std::string line;
  for (int next = 0; output && (next = std::fgetc(output.get())) != EOF && next != '\n';)
    line += static_cast<char>(next);
  return line;
}

}  // namespace

extern "C" {

decltype(getpwuid) __real_getpwuid;
decltype(getgrouplist) __real_getgrouplist;

passwd* __wrap_getpwuid(uid_t uid) {
  if (passwd* entry = __real_getpwuid(uid)) return entry;
  directory_user = uid;
  std::string line = ask_host("/usr/bin/getent", "passwd", uid);
  const Stream answer(fmemopen(line.data(), line.size(), "r"), fclose);
  return answer ? fgetpwent(answer.get()) : nullptr;
}

int __wrap_getgrouplist(const char* user, gid_t group, gid_t* groups, int* count) {
  if (!directory_user) return __real_getgrouplist(user, group, groups, count);
  std::vector<gid_t> found{group};
  std::istringstream answer(ask_host("/usr/bin/id", "-G", *directory_user));
  for (gid_t other = 0; answer >> other;)
    if (other != group) found.push_back(other);
  const int room = *count;
  *count = static_cast<int>(found.size());
  std::copy_n(found.begin(), std::min(room, *count), groups);
  return *count <= room ? *count : -1;
}

}  // extern "C"
