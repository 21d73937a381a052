#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <optional>
#include <thread>

#include "core/error.h"
#include "core/work_queue.h"
#include "io/http.h"
#include "io/socket_stream.h"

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

HttpRequest HeadOf(const http::request<http::string_body>& parsed) {
  HttpRequest request{parsed.method_string(), parsed.target()};
  for (const auto& field : parsed) {
    request.headers.emplace_back(absl::AsciiStrToLower(std::string(field.name_string())), std::string(field.value()));
  }
  return request;
}

class Connection {
 public:
  Connection(int socket, TlsIdentity* tls, const HttpServer::Options& options)
      : stream_(socket, tls), options_(options) {}

  void Serve() {
    while (ServeOne()) idle_since_ = SteadyMillis();
    idle_since_ = 0;
    stream_.Finish(SteadyMillis() + kLinger);
  }

  // kNever while it works on a request that has passed the screen.
  Millis idle_since() const { return idle_since_; }
  // Safe from any thread. It fails if a request has passed the screen meanwhile.
  bool CloseIfIdle() {
    Millis since = idle_since_;
    if (since == kNever || !idle_since_.compare_exchange_strong(since, kNever)) return false;
    stream_.Interrupt();
    return true;
  }
  void Interrupt() const { stream_.Interrupt(); }

  bool Respond(const HttpResponse& response, bool keep_alive, bool with_body = true) {
    const auto reason = http::obsolete_reason(http::int_to_status(response.status));
    std::string text = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n"
        "X-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY\r\n",
        response.status, std::string_view(reason.data(), reason.size()), response.content_type, response.body.size(),
        keep_alive ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
    text += "\r\n";
    if (with_body) text += response.body;
    return stream_.Send(text, SteadyMillis() + kTimeToTakeResponse) && keep_alive;
  }

 private:
  using Parser = http::request_parser<http::string_body>;

  // Returns whether the connection can take another request.
  bool ServeOne() {
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(options_.max_body_bytes);
    const Millis deadline = SteadyMillis() + kTimeToSendRequest;
    while (!parser.is_header_done()) {
      if (!ParseMore(parser, deadline)) return false;
    }
    HttpRequest request = HeadOf(parser.get());
    const bool wants_body = request.method != "HEAD";
    if (const auto refusal = options_.screen ? options_.screen(request) : std::nullopt) {
      return Respond(*refusal, false, wants_body);
    }
    if (idle_since_.exchange(kNever) == kNever) return false;  // It has been closed to make room.
    if (HeaderOf(request.headers, "expect") == "100-continue") stream_.Send("HTTP/1.1 100 Continue\r\n\r\n", deadline);
    while (!parser.is_done()) {
      if (!ParseMore(parser, deadline)) return false;
    }
    request.body = std::move(parser.get().body());
    return Respond(options_.handler(request), parser.get().keep_alive(), wants_body);
  }

  // Returns false if the request cannot go on, once the client has been told why.
  bool ParseMore(Parser& parser, Millis deadline) {
    boost::beast::error_code code = http::error::need_more;
    if (!received_.empty()) received_.erase(0, parser.put(boost::asio::buffer(received_), code));
    // What the parser leaves unread is a header, or the line before a chunk, that is not complete.
    const bool has_long_line = code == http::error::need_more && received_.size() > kMaxHeaderBytes;
    if (code == http::error::body_limit || code == http::error::header_limit || has_long_line) {
      return Respond(
          Refusal(413, fmt::format("the request is too large: the limits are {} bytes of headers and {} of body",
                                   kMaxHeaderBytes, options_.max_body_bytes)),
          false);
    }
    if (code == http::error::need_more) return stream_.Receive(received_, deadline);
    return !code || Respond(Refusal(400, "the request is not valid HTTP"), false);
  }

  SocketStream stream_;
  const HttpServer::Options& options_;
  std::string received_;
  std::atomic<Millis> idle_since_ = SteadyMillis();
};

}  // namespace

class HttpServer::Impl {
 public:
  explicit Impl(Options options)
      : options_(std::move(options)),
        tls_(options_.certificate.empty() ? nullptr
                                          : std::make_unique<TlsIdentity>(options_.certificate, options_.key)),
        listener_(Listen(options_.host, options_.port)),
        acceptor_([this] { Accept(); }) {}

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
    Served(int socket, TlsIdentity* tls, const Options& options) : connection(socket, tls, options) {}

    Connection connection;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void Accept() {
    NameThisThread("http");
    while (!is_closing_) {
      const int socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      served_.remove_if([](const Served& served) { return served.is_done.load(); });
      if (socket < 0) {
        poll(nullptr, 0, 10);  // Such as when the process is out of descriptors.
      } else if (served_.size() >= options_.max_connections && !MakeRoom()) {
        // A handshake would make this thread wait, so with TLS the refusal is only a closed connection.
        Connection refused(socket, nullptr, options_);
        if (!tls_) refused.Respond(Refusal(503, "the server has too many connections"), false);
      } else {
        Served& served = served_.emplace_back(socket, tls_.get(), options_);
        served.thread = std::jthread([this, &served] {
          served.connection.Serve();
          served.is_done = true;
        });
      }
    }
  }

  // So that connections which send nothing cannot keep others out.
  bool MakeRoom() {
    const auto idlest =
        std::ranges::min_element(served_, {}, [](const Served& each) { return each.connection.idle_since(); });
    if (idlest == served_.end() || !idlest->connection.CloseIfIdle()) return false;
    served_.erase(idlest);
    return true;
  }

  const Options options_;
  const std::unique_ptr<TlsIdentity> tls_;
  const int listener_;
  std::atomic<bool> is_closing_ = false;
  std::list<Served> served_;
  std::thread acceptor_;
};

HttpServer::HttpServer(Options options) : impl_(std::make_unique<Impl>(std::move(options))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return impl_->port(); }

}  // namespace millrace
