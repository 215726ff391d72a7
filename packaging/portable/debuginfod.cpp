// libdebuginfod has no static form, and nor have many of the libraries under it. These are the functions of it that we
// call, over the host's debuginfod-find.
#include <elfutils/debuginfod.h>
#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>

#include "core/base/files.h"
#include "core/base/text.h"

struct debuginfod_client {
  debuginfod_progressfn_t show_progress = nullptr;
  int log = -1;
};

debuginfod_client* debuginfod_begin() {
  static debuginfod_client client;
  return access("/usr/bin/debuginfod-find", X_OK) == 0 ? &client : nullptr;
}

void debuginfod_set_progressfn(debuginfod_client* client, debuginfod_progressfn_t show) {
  client->show_progress = show;
}

void debuginfod_set_verbose_fd(debuginfod_client* client, int log) { client->log = log; }

int debuginfod_find_debuginfo(debuginfod_client* client, const unsigned char* build_id, int bytes, char**) {
  const std::string command =
      "LC_ALL=C DEBUGINFOD_VERBOSE=1 exec /usr/bin/debuginfod-find 2>&1 -v debuginfo " +
      skewless::to_hex({reinterpret_cast<const char*>(build_id), static_cast<std::size_t>(bytes)});
  FILE* const output = popen(command.c_str(), "re");
  if (output == nullptr) return -errno;
  // The file's path, or the words for an errno.
  std::string last;
  for (std::array<char, 8192> line{}; std::fgets(line.data(), line.size(), output) != nullptr;) {
    if (long done = 0, total = 0; std::sscanf(line.data(), "Progress %ld / %ld", &done, &total) == 2) {
      client->show_progress(client, done, total);
    } else {
      static_cast<void>(skewless::write_all(client->log, line.data()));
      last.assign(line.data(), std::strcspn(line.data(), "\n"));
    }
  }
  if (pclose(output) == 0) {
    const int file = open(last.c_str(), O_RDONLY | O_CLOEXEC);
    return file >= 0 ? file : -errno;
  }
  for (int cause = 1; cause <= EHWPOISON; ++cause)
    if (last.ends_with(std::string(": ") + std::strerror(cause))) return -cause;
  return -EIO;
}
