#include "capture/features/markers/inbox.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "core/base/fd_passing.h"
#include "core/base/text.h"

namespace skewless::markers {
namespace {

constexpr int kBacklog = 4096;
constexpr std::size_t kMaxSilent = 64;

Fd new_socket() { return Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

bool bind_to(const Fd& socket, const skewless_marker_address& address) {
  sockaddr_un name{.sun_family = AF_UNIX};
  std::memcpy(name.sun_path + 1, address.socket, sizeof address.socket);
  return bind(socket.get(), reinterpret_cast<sockaddr*>(&name), sizeof name.sun_family + 1 + sizeof address.socket) ==
         0;
}

}  // namespace

Inbox::Inbox() {
  std::array<char, 16> random{};
  check(getrandom(random.data(), random.size(), 0), "get random bytes");
  std::uint64_t network = 0;
  socklen_t size = sizeof network;
  getsockopt(new_socket().get(), SOL_SOCKET, SO_NETNS_COOKIE, &network, &size);
  fmt::format("skewless-marker-{}{:08x}{:016x}", to_hex({random.data(), random.size()}), geteuid(), network)
      .copy(reinterpret_cast<char*>(&address_), sizeof address_);
}

bool Inbox::is_ours(const skewless_marker_address& other) const {
  return std::memcmp(&other, &address_, sizeof other) == 0;
}

bool Inbox::is_open(const skewless_marker_address& other) {
  return std::string_view(other.socket, sizeof other.socket).starts_with("skewless-marker-") &&
         !bind_to(new_socket(), other) && errno == EADDRINUSE;
}

void Inbox::open() {
  if (listener_) return;
  // Without it, processes are still found by their mappings.
  if (Fd socket = new_socket(); bind_to(socket, address_) && listen(socket.get(), kBacklog) == 0)
    listener_ = std::move(socket);
}

void Inbox::close() {
  if (listener_) shutdown(listener_.get(), SHUT_RDWR);  // a child of ours may hold a copy
  listener_ = Fd();
  silent_.clear();
}

void Inbox::receive(const std::function<void(Pid, int)>& take) {
  std::erase_if(silent_, [&](const Fd& connection) { return read_message(connection.get(), take); });
  for (int count = 0; listener_ && count <= kBacklog; ++count) {
    Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection) return;
    if (read_message(connection.get(), take)) continue;
    if (silent_.size() == kMaxSilent) silent_.erase(silent_.begin());
    silent_.push_back(std::move(connection));
  }
}

// False if there is none yet.
bool Inbox::read_message(int connection, const std::function<void(Pid, int)>& take) const {
  // Peeking takes no descriptor, so a stranger's never becomes ours.
  std::array<char, sizeof address_.secret> secret{};
  if (recv(connection, secret.data(), secret.size(), MSG_PEEK) < 0) return errno != EAGAIN;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (std::memcmp(secret.data(), address_.secret, secret.size()) != 0 ||
      getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == 0)
    return true;

  std::vector<Fd> fds;
  if (receive_with_fds(connection, secret, 1, fds) >= 0 && !fds.empty()) take(peer.pid, fds.front().get());
  return true;
}

}  // namespace skewless::markers
