#include "apps/top/live_channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace skewless::session {
namespace {

struct Envelope {
  explicit Envelope(std::size_t count) {
    part = {labels.data(), count * sizeof(Attachment)};
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(count * sizeof(int));
  }
  Envelope(const Envelope&) = delete;

  std::array<Attachment, kMostAttachments> labels{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostAttachments * sizeof(int))> control{};
  iovec part{};
  msghdr header{};
};

}  // namespace

std::pair<Fd, Fd> open_live_channel() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
  // Some forty messages, each of which may keep an interval in memory.
  const int room = 16 * kKiB;
  setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_attachments(int channel, std::span<const std::pair<Attachment, int>> attachments) {
  Envelope envelope(attachments.size());
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(attachments.size() * sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  for (std::size_t i = 0; i < attachments.size(); ++i) {
    envelope.labels.at(i) = attachments[i].first;
    std::memcpy(CMSG_DATA(rights) + i * sizeof(int), &attachments[i].second, sizeof(int));
  }
  return sendmsg(channel, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

std::optional<std::vector<std::pair<Attachment, Fd>>> receive_attachments(int channel) {
  Envelope envelope(kMostAttachments);
  if (TEMP_FAILURE_RETRY(recvmsg(channel, &envelope.header, MSG_CMSG_CLOEXEC)) <= 0) return std::nullopt;
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) fail_to("take the sampled files", EMFILE);
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  std::vector<std::pair<Attachment, Fd>> attachments;
  for (std::size_t i = 0; rights != nullptr && CMSG_LEN(i * sizeof(int)) < rights->cmsg_len; ++i) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
    attachments.emplace_back(envelope.labels.at(i), Fd(fd));
  }
  return attachments;
}

}  // namespace skewless::session
