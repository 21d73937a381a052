#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <optional>
#include <thread>

#include "core/error.h"
#include "core/work_queue.h"
#include "io/http.h"

// Beast parses. The sockets are plain ones, because Asio's blocking calls take no deadline.
namespace millrace {
namespace {

namespace http = boost::beast::http;

constexpr uint32_t kMaxHeaderBytes = 16 << 10;
constexpr Millis kTimeToSendRequest = 60'000;
constexpr Millis kTimeToTakeResponse = 30'000;
constexpr Millis kLinger = 1000;

HttpResponse Refusal(int status, std::string_view reason) {
  return {status, fmt::format(R"({{"errors":["{}"]}})", reason)};
}

int Listen(const std::string& host, int port) {
  const auto failure = [&](std::string_view cause) {
    return Error(Fault::kEnvironment, fmt::format("cannot listen on {}:{}: {}", host, port, cause),
                 "stop what uses the port, or choose another");
  };
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); code != 0) {
    throw failure(gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0) {
    const std::string cause = std::generic_category().message(errno);
    close(listener);
    throw failure(cause);
  }
  return listener;
}

class Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  Connection(const Connection&) = delete;
  ~Connection() { close(socket_); }

  void Interrupt() const { shutdown(socket_, SHUT_RDWR); }

  void Serve(const std::function<HttpResponse(const HttpRequest&)>& handler) {
    while (ServeOne(handler)) {
    }
    // To close with a request still unread would reset the connection, and lose the answer.
    shutdown(socket_, SHUT_WR);
    for (const Millis deadline = SteadyMillis() + kLinger; Receive(deadline);) received_.clear();
  }

  bool Respond(const HttpResponse& response, bool keep_alive) {
    const auto reason = http::obsolete_reason(http::int_to_status(response.status));
    return Send(fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n\r\n{}",
                            response.status, std::string_view(reason.data(), reason.size()), response.content_type,
                            response.body.size(), keep_alive ? "keep-alive" : "close", response.body)) &&
           keep_alive;
  }

 private:
  // Returns whether the connection can take another request.
  bool ServeOne(const std::function<HttpResponse(const HttpRequest&)>& handler) {
    http::request_parser<http::string_body> parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(HttpServer::kMaxBodyBytes);
    const Millis deadline = SteadyMillis() + kTimeToSendRequest;
    while (!parser.is_done()) {
      const bool had_header = parser.is_header_done();
      boost::beast::error_code code = http::error::need_more;
      if (!received_.empty()) received_.erase(0, parser.put(boost::asio::buffer(received_), code));
      if (code == http::error::body_limit || code == http::error::header_limit ||
          received_.size() > HttpServer::kMaxBodyBytes) {
        return Respond(Refusal(413, "the request is too large: the limits are 16 KiB of headers and 16 MiB of body"),
                       false);
      }
      if (code == http::error::need_more) {
        if (!Receive(deadline)) return false;
      } else if (code) {
        return Respond(Refusal(400, "the request is not valid HTTP"), false);
      } else if (!had_header && parser.get()[http::field::expect] == "100-continue") {
        Send("HTTP/1.1 100 Continue\r\n\r\n");
      }
    }
    auto& request = parser.get();
    const std::string origin = request[http::field::origin];
    if (!origin.empty() && !origin.ends_with("://" + std::string(request[http::field::host]))) {
      return Respond(Refusal(403, "a page from another site may not call this server"), false);
    }
    return Respond(handler({request.method_string(), request.target(), std::move(request.body())}),
                   request.keep_alive());
  }

  bool Await(short events, Millis deadline) const {
    pollfd wanted{socket_, events, 0};
    const Millis wait = deadline - SteadyMillis();
    return wait > 0 && TEMP_FAILURE_RETRY(poll(&wanted, 1, static_cast<int>(wait))) > 0;
  }

  bool Receive(Millis deadline) {
    std::array<char, 16 << 10> chunk;
    const ssize_t count = Await(POLLIN, deadline) ? recv(socket_, chunk.data(), chunk.size(), 0) : 0;
    if (count > 0) received_.append(chunk.data(), count);
    return count > 0;
  }

  bool Send(std::string_view bytes) const {
    const Millis deadline = SteadyMillis() + kTimeToTakeResponse;
    while (!bytes.empty() && Await(POLLOUT, deadline)) {
      const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (count < 0 && errno != EAGAIN) break;
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return bytes.empty();
  }

  const int socket_;
  std::string received_;
};

}  // namespace

class HttpServer::Impl {
 public:
  Impl(const std::string& host, int port, std::function<HttpResponse(const HttpRequest&)> handler)
      : handler_(std::move(handler)), listener_(Listen(host, port)), acceptor_([this] { Accept(); }) {}

  ~Impl() {
    is_closing_ = true;
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    close(listener_);
    for (const Served& served : served_) served.connection.Interrupt();
  }

  int port() const {
    sockaddr_in6 address{};  // The port lies at the same place in both families.
    socklen_t size = sizeof(address);
    getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin6_port);
  }

 private:
  struct Served {
    explicit Served(int socket) : connection(socket) {}

    Connection connection;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void Accept() {
    NameThisThread("http");
    while (!is_closing_) {
      const int socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      served_.remove_if([](const Served& served) { return served.is_done.load(); });
      if (socket < 0) {
        poll(nullptr, 0, 10);  // Such as when the process is out of descriptors.
      } else if (served_.size() >= kMaxConnections) {
        Connection(socket).Respond(Refusal(503, "the server has too many connections"), false);
      } else {
        Served& served = served_.emplace_back(socket);
        served.thread = std::jthread([this, &served] {
          served.connection.Serve(handler_);
          served.is_done = true;
        });
      }
    }
  }

  const std::function<HttpResponse(const HttpRequest&)> handler_;
  const int listener_;
  std::atomic<bool> is_closing_ = false;
  std::list<Served> served_;
  std::thread acceptor_;
};

HttpServer::HttpServer(const std::string& host, int port, std::function<HttpResponse(const HttpRequest&)> handler)
    : impl_(std::make_unique<Impl>(host, port, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return impl_->port(); }

}  // namespace millrace
