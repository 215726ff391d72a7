#include "apps/share/browser.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace skewless::share {

std::optional<uid_t> owner_of_connection(int from_port, int to_port) {
  // An IPv6 socket shows the same address at the end of its own.
  const auto address = [](int port) { return fmt::format("{:08X}:{:04X}", htonl(INADDR_LOOPBACK), port); };
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row; std::getline(table, row);) {
      std::string local, remote, skipped;
      uid_t owner = 0;
      ino_t inode = 0;
      std::istringstream(row) >> skipped >> local >> remote >> skipped >> skipped >> skipped >> skipped >> owner >>
          skipped >> inode;
      // What is left of a closed socket has no inode, and is shown as root's.
      if (inode != 0 && local.ends_with(address(from_port)) && remote.ends_with(address(to_port))) return owner;
    }
  }
  return std::nullopt;
}

}  // namespace skewless::share
