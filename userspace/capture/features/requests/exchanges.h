// Making requests out of the reads and writes on each connection. The end that connected asks, and the other answers:
// an exchange runs from the first call of a question to the last of its answer.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "abi/sockets.h"
#include "core/base/id_map.h"
#include "core/pipeline/pipeline.h"

namespace skewless::capture {

class Exchanges {
 public:
  explicit Exchanges(pipeline::Pipeline& pipeline) : pipeline_(pipeline) {}

  void add(const skl_socket_call& call);
  // For the write that the thread made at that time.
  void add_reply_stack(Pid tid, Nanos time, pipeline::StackView stack, recording::StackEnd end);
  // An exchange is held back for a while, in which its connection may turn out to carry several at once.
  void record_settled(Nanos now);
  // Nothing tells that an answer is whole but the next question. These take those that have begun to be.
  void close_quiet(Nanos now);
  void record_all();
  // No more calls will come, so what has long been without an answer gets none.
  void give_up(Nanos stopped);
  void forget_all() { connections_.clear(); }

 private:
  using Thread = std::shared_ptr<process::Thread>;
  struct ReplyStack {
    Thread thread;
    Nanos time = 0;
    Nanos silence = 0;           // that the write ended
    pipeline::StackCopy frames;  // empty until it is finished
    recording::StackEnd end = SKL_END_COMPLETE;
  };
  struct Exchange {
    Nanos start = 0;  // 0: there is none
    Nanos queued = 0;
    Nanos end = 0;  // 0: it has no answer yet
    Nanos reply_queued = 0;
    Thread first, last;
    std::uint64_t goroutine = 0;
    std::uint64_t asked_bytes = 0;
    std::shared_ptr<ReplyStack> reply;  // of the write that was slowest to come
  };
  struct Connection {
    __u32 identity = 0;
    __u32 lost = 0;  // as in its last call
    bool accepted = false;
    std::string listener;  // "port 80", or a path
    Thread thread;         // of its last call
    Nanos last_call = 0;
    Nanos last_write = 0;
    std::uint64_t exchanges = 0;
    std::uint64_t overlaps = 0;  // times that data came in before what it should have followed had gone out
    Exchange open;

    bool is_multiplexed() const;
  };
  struct Closed {
    std::shared_ptr<const Connection> connection;
    Exchange exchange;
  };

  const std::shared_ptr<Connection>& connection_of(const skl_socket_call& call);
  void close(const std::shared_ptr<Connection>& connection);
  void count_if_unanswered(Connection& connection, Nanos now);
  void record(const Closed& closed, Nanos now);
  recording::ThreadId refer_to(const process::Thread& thread, Nanos now);

  pipeline::Pipeline& pipeline_;
  IdMap<std::uint64_t, std::shared_ptr<Connection>> connections_;  // by socket
  std::deque<Closed> closed_;
  std::map<std::pair<Pid, Nanos>, std::weak_ptr<ReplyStack>> unfinished_stacks_;  // by tid and time
  recording::Loss overlapping_{recording::LossKind::overlapping};                 // that is not yet recorded
  recording::Loss unanswered_{recording::LossKind::unanswered};                   // likewise
};

}  // namespace skewless::capture
