// Passing descriptors over a Unix socket.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/base/fd.h"

namespace skewless {

// As send(), and never raises SIGPIPE.
ssize_t send_with_fds(int socket, std::string_view bytes, std::span<const int> fds, int flags = 0);

// As recv(). What comes with the bytes is added to `fds`. It fails with EMFILE if that does not fit, or is more than
// `most_fds`.
ssize_t receive_with_fds(int socket, std::span<char> bytes, std::size_t most_fds, std::vector<Fd>& fds, int flags = 0);

}  // namespace skewless
