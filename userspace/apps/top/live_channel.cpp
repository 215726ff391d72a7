#include "apps/top/live_channel.h"

#include <sys/socket.h>

#include <array>

#include "core/base/fd_passing.h"

namespace skewless::session {

std::pair<Fd, Fd> open_live_channel() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
  // Some forty messages, each of which may keep an interval in memory.
  const int room = 16 * kKiB;
  setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_attachments(int channel, std::span<const std::pair<Attachment, int>> attachments) {
  std::string labels;
  std::vector<int> fds;
  for (const auto& [label, fd] : attachments) {
    labels.append(reinterpret_cast<const char*>(&label), sizeof label);
    fds.push_back(fd);
  }
  return send_with_fds(channel, labels, fds, MSG_DONTWAIT) > 0;
}

std::optional<std::vector<std::pair<Attachment, Fd>>> receive_attachments(int channel) {
  std::array<Attachment, kMostAttachments> labels{};
  std::vector<Fd> fds;
  const ssize_t got =
      receive_with_fds(channel, {reinterpret_cast<char*>(labels.data()), sizeof labels}, labels.size(), fds);
  if (got < 0 && errno == EMFILE) fail_to("take the sampled files", EMFILE);
  if (got <= 0) return std::nullopt;
  std::vector<std::pair<Attachment, Fd>> attachments;
  attachments.reserve(fds.size());
  for (Fd& fd : fds) attachments.emplace_back(labels.at(attachments.size()), std::move(fd));
  return attachments;
}

}  // namespace skewless::session
