#include "read/symbols/worker.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "core/base/fd_passing.h"
#include "core/base/system.h"

namespace skewless::symbols {
namespace {

constexpr timeval kLongestSilence{.tv_sec = 120};
constexpr std::uint32_t kLargestMessage = kGiB;

struct MessageHeader {
  Message::Kind kind;
  std::uint32_t size;
};

bool send_exactly(int socket, std::string_view bytes, std::span<const int> fds = {}) {
  for (ssize_t sent = 0; !bytes.empty(); bytes.remove_prefix(static_cast<std::size_t>(sent)))
    if ((sent = send_with_fds(socket, bytes, std::exchange(fds, {}))) <= 0) return false;
  return true;
}

bool receive_exactly(int socket, std::span<char> bytes, std::vector<Fd>& fds) {
  for (ssize_t got = 0; !bytes.empty(); bytes = bytes.subspan(static_cast<std::size_t>(got)))
    if ((got = receive_with_fds(socket, bytes, fds.empty() ? 1 : 0, fds)) <= 0) return false;
  return true;
}

// Gives the socket's new number. The standard streams stay occupied, so that no file takes the place of one.
Fd keep_only(int socket, int kept) {
  constexpr int kSocket = STDERR_FILENO + 1;
  const int moved = fcntl(socket, F_DUPFD, kSocket + 1);
  const int nothing = open("/dev/null", O_RDWR);
  for (int stream = 0; stream < kSocket; ++stream)
    if (stream != kept && dup2(nothing, stream) < 0) close(stream);
  dup2(moved, kSocket);
  closefrom(kSocket + 1);
  return Fd(kSocket);
}

}  // namespace

void Channel::send(Message::Kind kind, std::string_view bytes, int file) const {
  const MessageHeader header{kind, static_cast<std::uint32_t>(bytes.size())};
  if (send_exactly(socket_.get(), {reinterpret_cast<const char*>(&header), sizeof header},
                   {&file, file >= 0 ? 1U : 0U}))
    send_exactly(socket_.get(), bytes);
}

std::optional<Message> Channel::receive() const {
  MessageHeader header{};
  std::vector<Fd> fds;
  errno = 0;
  if (!receive_exactly(socket_.get(), {reinterpret_cast<char*>(&header), sizeof header}, fds) ||
      header.size > kLargestMessage)
    return std::nullopt;
  std::string bytes(header.size, '\0');
  if (!receive_exactly(socket_.get(), bytes, fds)) return std::nullopt;
  return Message{header.kind, std::move(bytes), fds.empty() ? Fd() : std::move(fds.front())};
}

SymbolizeOptions Channel::relaying(const SymbolizeOptions& options) const {
  SymbolizeOptions relayed = options;
  relayed.progress = [this](std::string_view text) { send(Message::Kind::progress, text); };
  relayed.warn = [this](std::string_view text) { send(Message::Kind::warning, text); };
  return relayed;
}

Worker::Worker(const SymbolizeOptions& options, const std::function<void(const Channel&)>& work, int kept)
    : options_(options) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(ends[0], SOL_SOCKET, direction, &kLongestSilence, sizeof kLongestSilence);
  channel_ = Channel(Fd(ends[0]));
  const Fd far_end(ends[1]);
  pid_ = fork();
  if (pid_ != 0) return;
  const sigset_t fatal = signal_set({SIGBUS, SIGSEGV, SIGABRT});
  for (const int number : {SIGBUS, SIGSEGV, SIGABRT}) std::signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  try {
    work(Channel(keep_only(far_end.get(), kept)));
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

std::optional<Message> Worker::next() {
  while (std::optional<Message> message = channel_.receive()) {
    if (message->kind != Message::Kind::progress && message->kind != Message::Kind::warning) return message;
    if (const auto& tell = message->kind == Message::Kind::progress ? options_.progress : options_.warn)
      tell(message->bytes);
  }
  timed_out_ = errno == EAGAIN;
  return std::nullopt;
}

const char* Worker::end() {
  if (pid_ <= 0) return "no process could be started";
  channel_ = Channel();
  int status = 0;
  // Without CAP_KILL, a child that has changed its user ends only when it finds the channel closed.
  const int options = kill(pid_, SIGKILL) != 0 && timed_out_ ? WNOHANG : 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, options));
  pid_ = 0;
  if (timed_out_) return "it took too long";
  switch (WIFSIGNALED(status) ? WTERMSIG(status) : 0) {
    case SIGBUS: return "it shrank while being read";
    case SIGINT:
    case SIGTERM: return "interrupted";
    default: return "it is damaged or needs too much memory";
  }
}

}  // namespace skewless::symbols
