#include "core/base/fd_passing.h"

#include <sys/socket.h>

#include <cstring>

namespace skewless {

ssize_t send_with_fds(int socket, std::string_view bytes, std::span<const int> fds, int flags) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  std::vector<char> control(fds.empty() ? 0 : CMSG_SPACE(fds.size_bytes()));
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  if (cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

ssize_t receive_with_fds(int socket, std::span<char> bytes, std::size_t most_fds, std::vector<Fd>& fds, int flags) {
  iovec part{bytes.data(), bytes.size()};
  std::vector<char> control(CMSG_LEN(most_fds * sizeof(int)));
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
  if (got < 0) return got;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  for (std::size_t at = 0; rights != nullptr && rights->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < rights->cmsg_len;
       at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
    fds.emplace_back(fd);
  }
  if ((message.msg_flags & MSG_CTRUNC) == 0) return got;
  errno = EMFILE;
  return -1;
}

}  // namespace skewless
