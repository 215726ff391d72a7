// A child process that does one kind of work, and the messages that pass between it and its parent.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/base/fd.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {

struct Message {
  enum class Kind : std::uint32_t {
    progress,
    warning,
    open,   // a Place in one byte, and a name
    file,   // the answer to that
    names,  // of one job
  };
  Kind kind{};
  std::string bytes;
  Fd file;
};

class Channel {
 public:
  explicit Channel(Fd socket = {}) : socket_(std::move(socket)) {}

  // A failure shows when the answer does not come.
  void send(Message::Kind kind, std::string_view bytes, int file = -1) const;
  // Nothing if the other side is gone, breaks the rules, or says nothing for too long (EAGAIN).
  std::optional<Message> receive() const;
  // Options whose progress and warnings go to the other side.
  SymbolizeOptions relaying(const SymbolizeOptions& options) const;

 private:
  Fd socket_;
};

class Worker {
 public:
  // The child has no descriptor of ours but the channel and `kept`.
  Worker(const SymbolizeOptions& options, const std::function<void(const Channel&)>& work, int kept = -1);
  Worker(const Worker&) = delete;
  ~Worker() { end(); }

  const Channel& channel() const { return channel_; }
  // The next message that is not for the callbacks of the options.
  std::optional<Message> next();
  // Gives the reason, if it had failed already.
  const char* end();

 private:
  const SymbolizeOptions& options_;
  Channel channel_;
  Pid pid_ = 0;
  bool timed_out_ = false;
};

}  // namespace skewless::symbols
