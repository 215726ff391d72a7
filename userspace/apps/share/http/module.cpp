// The only user of cpp-httplib. It is loaded by share/http.cpp, and can call nothing else of ours.
#include <httplib.h>
#include <openssl/crypto.h>

#include <future>
#include <utility>

#include "apps/share/http.h"
#include "apps/share/http/urls.h"

namespace skewless::share {
namespace {

constexpr std::size_t kServerThreads = 4;

std::string wording(httplib::Error error) {
  using enum httplib::Error;
  if (error == Connection || error == ConnectionTimeout) return "no connection";
  if (error == Read || error == Write) return "no answer";
  if (error == SSLServerVerification) return "its certificate is not trusted";
  if (error == SSLConnection) return "no TLS connection";
  return httplib::to_string(error);
}

Reply post(const Post& post) {
  httplib::Client client(post.url.origin);
  if (!client.is_valid()) return {0, "not a usable address"};
  client.set_url_encode(false);
  client.set_decompress(false);
  client.set_connection_timeout(post.timeout);
  client.set_read_timeout(post.timeout);
  client.set_write_timeout(post.timeout);
  if (!post.url.user.empty()) client.set_basic_auth(post.url.user, post.url.password);

  Reply reply;
  httplib::Request request;
  request.method = "POST";
  request.path = post.url.path;
  request.body = post.body;
  request.headers = {{"Content-Type", post.content_type}};
  for (const Header& header : post.headers) request.headers.emplace(header.name, header.value);
  if (!request.has_header("User-Agent")) request.headers.emplace("User-Agent", "skewless/" SKEWLESS_VERSION);
  request.response_handler = [&](const httplib::Response& response) {
    reply.status = response.status;
    reply.retry_after = response.get_header_value("Retry-After");
    return true;
  };
  request.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    reply.text.append(data, size);
    return reply.text.size() <= kLargestReply;
  };
  // The time-outs above are for each read and write, which a server that trickles would never reach.
  auto sending = std::async(std::launch::async, [&] { return client.send(request); });
  while (sending.wait_for(post.timeout) == std::future_status::timeout) client.stop();
  const httplib::Result result = sending.get();
  if (result) reply.status = result->status;
  if (reply.status == 0) reply.text = wording(result.error());
  return reply;
}

void answer(const Site& site, const httplib::Request& request, httplib::Response& response) {
  // Every byte is compared, so that the time taken tells nothing of the path.
  if (request.path.size() != site.path.size() ||
      CRYPTO_memcmp(request.path.data(), site.path.data(), site.path.size()) != 0) {
    response.status = 404;
    return;
  }
  if (!site.admits(request.remote_port)) {
    response.status = 403;
    return;
  }
  response.set_header("Access-Control-Allow-Origin", site.reader_origin);
  response.set_header("Cache-Control", "no-store");
  if (request.method == "OPTIONS") {
    // What a browser asks before a public page may reach loopback.
    response.status = 204;
    response.set_header("Access-Control-Allow-Methods", "GET");
    response.set_header("Access-Control-Allow-Private-Network", "true");
  } else if (request.method == "GET" || request.method == "HEAD") {
    response.set_content_provider(site.bytes.size(), "application/octet-stream",
                                  [bytes = site.bytes](std::size_t offset, std::size_t size, httplib::DataSink& sink) {
                                    if (offset >= bytes.size()) return false;
                                    const std::string_view part =
                                        bytes.substr(offset, std::min<std::size_t>(size, 1 << 20));
                                    return sink.write(part.data(), part.size());
                                  });
  } else {
    response.status = 405;
  }
}

struct RunningServer {
  httplib::Server server;
  std::future<bool> listening;

  ~RunningServer() {
    // A stop that comes before the thread listens is forgotten.
    while (listening.valid() && listening.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout)
      if (server.is_running() && !std::exchange(stopped, true)) server.stop();
  }
  bool stopped = false;
};

Serving serve(const Site& site) {
  const auto running = std::make_shared<RunningServer>();
  httplib::Server& server = running->server;
  server.new_task_queue = [] { return new httplib::ThreadPool(kServerThreads); };
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  // The default is SO_REUSEPORT, with which a second viewer would share the port and get half the requests.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_pre_routing_handler([site](const httplib::Request& request, httplib::Response& response) {
    answer(site, request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
  const int port = site.port == 0 ? server.bind_to_any_port("127.0.0.1")
                                  : (server.bind_to_port("127.0.0.1", site.port) ? site.port : 0);
  if (port <= 0) return {};
  running->listening = std::async(std::launch::async, [&server] { return server.listen_after_bind(); });
  return {port, running};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Http skewless_http{post, serve, parse_url, percent_encoded};

}  // namespace skewless::share
