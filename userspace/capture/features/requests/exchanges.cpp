#include "capture/features/requests/exchanges.h"

#include <algorithm>

namespace skewless::capture {
namespace {

constexpr Nanos kHeldBack = 500 * kMillisecond;
constexpr Nanos kQuiet = kSecond;
constexpr Nanos kForgottenAfter = 300 * kSecond;
// In a TLS handshake, a server's session tickets cross the client's first request.
constexpr std::uint64_t kExchangesOfHandshake = 3;
// At any moment, a busy server has younger requests under way.
constexpr Nanos kOverdue = 100 * kMillisecond;

bool is_close_notify(std::uint64_t bytes) { return bytes == 23 || bytes == 24 || bytes == 31; }

// A server that gives up on an idle TLS connection says so first.
bool is_tls_farewell(__u32 bytes, Nanos silence) { return is_close_notify(bytes) && silence >= kQuiet / 2; }

// PostgreSQL's Terminate and MySQL's COM_QUIT have five bytes.
bool is_clients_farewell(std::uint64_t bytes) { return bytes == 5 || is_close_notify(bytes); }

std::string listener_of(const skl_socket_call& call) {
  if (call.port != 0) return fmt::format("port {}", call.port);
  std::string path(call.path, std::min<std::size_t>(call.path_bytes, sizeof call.path));
  if (path.starts_with('\0')) path.front() = '@';
  return path.substr(0, path.find('\0'));
}

}  // namespace

// A writer that loses its CPU makes an overlap now and then.
bool Exchanges::Connection::is_multiplexed() const { return overlaps >= 3 && 100 * overlaps >= exchanges; }

const std::shared_ptr<Exchanges::Connection>& Exchanges::connection_of(const skl_socket_call& call) {
  std::shared_ptr<Connection>& connection = connections_[call.socket];
  // Any of the calls that were lost may have been this connection's.
  if (connection && std::exchange(connection->lost, call.lost) != call.lost) connection->open = {};
  if (connection && connection->identity == call.identity) return connection;
  if (connection) {
    close(connection);
    count_if_unanswered(*connection, static_cast<Nanos>(call.record.time));
  }
  connection = std::make_shared<Connection>(Connection{.identity = call.identity,
                                                       .lost = call.lost,
                                                       .accepted = (call.flags & SKL_SOCKET_ACCEPTED) != 0,
                                                       .listener = listener_of(call)});
  return connection;
}

void Exchanges::add(const skl_socket_call& call) {
  const std::shared_ptr<Connection>& shared = connection_of(call);
  Connection& connection = *shared;
  const auto returned = static_cast<Nanos>(call.record.time);
  const auto data_time = static_cast<Nanos>(call.data_time);
  const bool wrote = (call.flags & SKL_SOCKET_WROTE) != 0;
  // What was delivered before the last call is what that one wrote.
  const Nanos moved = data_time > (wrote ? connection.last_call : 0) ? std::min(data_time, returned) : returned;
  if (!connection.thread || connection.thread->tid != static_cast<Pid>(call.tid) || connection.thread->end != 0)
    connection.thread = pipeline_.sampled_thread(static_cast<Pid>(call.pid), static_cast<Pid>(call.tid), returned);
  if (wrote)
    connection.last_write = moved;
  else if (moved < connection.last_write && connection.exchanges >= kExchangesOfHandshake)
    ++connection.overlaps;
  const Nanos silence = returned - std::exchange(connection.last_call, returned);

  Exchange& open = connection.open;
  if (wrote != connection.accepted) {
    if (open.end != 0) close(shared);
    if (open.start == 0) open = {.start = moved, .queued = wrote ? 0 : returned - moved, .first = connection.thread};
    open.asked_bytes += call.bytes;
  } else if (open.start != 0 && (open.end == 0 || !is_tls_farewell(call.bytes, moved - open.end))) {
    open.end = std::max(moved, open.start + open.queued);
    open.reply_queued = wrote ? 0 : returned - open.end;
    open.last = connection.thread;
    open.goroutine = call.goroutine;
    if ((call.flags & SKL_SOCKET_HAS_STACK) != 0 && (!open.reply || silence > open.reply->silence))
      unfinished_stacks_[{connection.thread->tid, returned}] = open.reply =
          std::make_shared<ReplyStack>(ReplyStack{connection.thread, returned, silence});
  }
}

void Exchanges::add_reply_stack(Pid tid, Nanos time, pipeline::StackView stack, recording::StackEnd end) {
  const auto unfinished = unfinished_stacks_.extract({tid, time});
  const std::shared_ptr<ReplyStack> reply = unfinished ? unfinished.mapped().lock() : nullptr;
  if (!reply) return;
  reply->frames.assign(stack);
  reply->end = end;
}

void Exchanges::close(const std::shared_ptr<Connection>& connection) {
  if (connection->open.end == 0) return;
  ++connection->exchanges;
  closed_.push_back({connection, std::exchange(connection->open, {})});
}

void Exchanges::count_if_unanswered(Connection& connection, Nanos now) {
  if (connection.open.start == 0 || connection.open.end != 0) return;
  const Exchange open = std::exchange(connection.open, {});
  if (!connection.accepted || connection.is_multiplexed()) return;
  if (connection.exchanges != 0 && is_clients_farewell(open.asked_bytes)) return;
  unanswered_.start = unanswered_.count++ == 0 ? open.start : std::min(unanswered_.start, open.start);
  unanswered_.end = std::max(unanswered_.end, now);
}

void Exchanges::give_up(Nanos stopped) {
  for (const auto& [socket, connection] : connections_)
    if (stopped - connection->open.start >= kOverdue) count_if_unanswered(*connection, stopped);
}

void Exchanges::close_quiet(Nanos now) {
  std::erase_if(unfinished_stacks_, [](const auto& entry) { return entry.second.expired(); });
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    const Nanos silence = now - entry->second->last_call;
    if (silence >= kQuiet) close(entry->second);
    if (silence >= kForgottenAfter) count_if_unanswered(*entry->second, now);
    entry = silence >= kForgottenAfter ? connections_.erase(entry) : std::next(entry);
  }
}

void Exchanges::record_all() {
  for (const auto& [socket, connection] : connections_) close(connection);
  const Nanos time = now();
  for (const Closed& closed : std::exchange(closed_, {})) record(closed, time);
  record_settled(time);
}

void Exchanges::record_settled(Nanos now) {
  for (; !closed_.empty() && now - closed_.front().exchange.end >= kHeldBack; closed_.pop_front())
    record(closed_.front(), now);
  pipeline_.recorder.add_loss(std::exchange(overlapping_, {recording::LossKind::overlapping}));
  pipeline_.recorder.add_loss(std::exchange(unanswered_, {recording::LossKind::unanswered}));
}

// A connection's last exchange may outlast all that the pipeline remembers of its thread.
recording::ThreadId Exchanges::refer_to(const process::Thread& thread, Nanos now) {
  const recording::ThreadId id = pipeline_.recorder.refer_to(thread);
  if (thread.end != 0 && now - thread.end >= kSecond) pipeline_.recorder.forget(thread);
  if (thread.process->end != 0 && now - thread.process->end >= kSecond) pipeline_.recorder.forget(*thread.process);
  return id;
}

void Exchanges::record(const Closed& closed, Nanos now) {
  const auto& [connection, exchange] = closed;
  if (connection->is_multiplexed()) {
    if (!connection->accepted) return;
    if (overlapping_.count++ == 0) overlapping_.start = exchange.start;
    overlapping_.end = std::max(overlapping_.end, exchange.end);
    return;
  }
  const ReplyStack* reply = exchange.reply && exchange.reply->thread == exchange.last ? exchange.reply.get() : nullptr;
  const recording::StackId stack = reply != nullptr && !reply->frames.user.empty()
                                       ? pipeline_.recorder.stack(*reply->thread, reply->frames.view(), reply->time)
                                       : 0;
  pipeline_.recorder.add(recording::Marker{
      .thread = refer_to(*exchange.last, now),
      .phase = recording::MarkerPhase::interval,
      .time = exchange.start,
      .duration = exchange.end - exchange.start,
      .name = std::string(connection->accepted ? recording::kRequestMarker : recording::kOutgoingMarker),
      .text = connection->listener,
      .stack = stack,
      .stack_end = stack != 0 ? reply->end : SKL_END_COMPLETE,
      .queued = exchange.queued,
      .first_thread = exchange.first == exchange.last ? 0 : refer_to(*exchange.first, now),
      .task = exchange.goroutine,
      .reply_queued = exchange.reply_queued});
}

}  // namespace skewless::capture
