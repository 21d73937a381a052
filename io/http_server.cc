#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>
#include <thread>

#include "core/error.h"
#include "core/process/work_queue.h"
#include "io/http.h"
#include "io/tls_identity.h"

// One thread does all reading and writing, with a coroutine for each connection. Only a handler runs elsewhere.
namespace millrace {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using Parser = http::request_parser<http::string_body>;

constexpr uint32_t kMaxHeaderBytes = 16 << 10;
constexpr std::chrono::seconds kTimeToSendRequest{60};
constexpr std::chrono::seconds kTimeToTakeResponse{30};
constexpr std::chrono::seconds kLinger{1};
constexpr std::chrono::milliseconds kPauseAfterFailedAccept{10};
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

HttpResponse Refusal(int status, std::string_view reason) {
  return {status, fmt::format(R"({{"errors":["{}"]}})", reason)};
}

// Asio would leave it open in the programs that this process starts.
void CloseOnExec(int socket) { fcntl(socket, F_SETFD, FD_CLOEXEC); }

tcp::acceptor Listen(asio::io_context& context, const std::string& host, int port) try {
  const auto addresses = tcp::resolver(context).resolve(host, std::to_string(port), tcp::resolver::passive);
  tcp::acceptor acceptor(context, addresses.begin()->endpoint());
  CloseOnExec(acceptor.native_handle());
  return acceptor;
} catch (const boost::system::system_error& failure) {
  throw Error(Fault::kEnvironment, fmt::format("cannot listen on {}:{}: {}", host, port, failure.code().message()),
              "stop what uses the port, or choose another");
}

HttpRequest HeadOf(const http::request<http::string_body>& parsed) {
  HttpRequest request{parsed.method_string(), parsed.target()};
  for (const auto& field : parsed) {
    request.headers.emplace_back(absl::AsciiStrToLower(std::string(field.name_string())), std::string(field.value()));
  }
  return request;
}

http::response<http::string_body> MessageOf(HttpResponse response, bool keep_alive, bool with_body = true) {
  http::response<http::string_body> message;
  message.result(response.status);
  message.set(http::field::content_type, response.content_type);
  message.content_length(response.body.size());
  message.set(http::field::connection, keep_alive ? "keep-alive" : "close");
  message.set("X-Content-Type-Options", "nosniff");
  message.set("X-Frame-Options", "DENY");
  for (const auto& [name, value] : response.headers) message.insert(name, value);
  if (with_body) message.body() = std::move(response.body);
  return message;
}

// A failure to read or write, or a deadline that passes, is an exception that ends the coroutine and the connection.
class Connection {
 public:
  Connection(tcp::socket socket, const HttpServer::Options& options) : tcp_(std::move(socket)), options_(options) {
    received_.reserve(kMaxHeaderBytes);  // Beast reads no more at a time than there is room for.
  }

  // `identity` is null without TLS.
  awaitable<void> Serve(TlsIdentity* identity) {
    tcp_.socket().set_option(tcp::no_delay(true));
    if (identity == nullptr) {
      co_await ServeRequests(tcp_);
    } else {
      asio::ssl::stream<beast::tcp_stream&> tls(tcp_, identity->Current());
      tcp_.expires_after(kTimeToSendRequest);
      co_await tls.async_handshake(asio::ssl::stream_base::server);
      co_await ServeRequests(tls);
      co_await tls.async_shutdown(asio::as_tuple);
    }
    // To close with a request still unread would reset the connection, and lose the answer.
    tcp_.socket().shutdown(tcp::socket::shutdown_send);
    received_.clear();
    while (true) co_await tcp_.async_read_some(received_.prepare(kMaxHeaderBytes));
  }

  awaitable<void> TurnAway() {
    co_await Send(tcp_, MessageOf(Refusal(503, "the server has too many connections"), false));
  }

  // Never, while the connection works on a request that has passed the screen.
  SteadyTime idle_since() const { return idle_since_; }
  void Close() { tcp_.close(); }

 private:
  template <typename Stream>
  awaitable<void> ServeRequests(Stream& stream) {
    while (co_await ServeRequest(stream)) idle_since_ = SteadyTime::Now();
    idle_since_ = {};
    tcp_.expires_after(kLinger);
  }

  // Returns whether the connection can take another request.
  template <typename Stream>
  awaitable<bool> ServeRequest(Stream& stream) {
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(options_.max_body_bytes);
    tcp_.expires_after(kTimeToSendRequest);
    error_code failure = std::get<0>(co_await http::async_read_header(stream, received_, parser, asio::as_tuple));
    if (failure) co_return co_await Refuse(stream, failure);
    if (!tcp_.socket().is_open()) co_return false;  // Closed to make room, just as the header came.

    HttpRequest request = HeadOf(parser.get());
    const bool wants_body = request.method != "HEAD";
    if (std::optional<HttpResponse> refusal = options_.screen ? options_.screen(request) : std::nullopt) {
      co_await Send(stream, MessageOf(*std::move(refusal), false, wants_body));
      co_return false;
    }
    idle_since_ = SteadyTime::Never();
    if (HeaderOf(request.headers, "expect") == "100-continue")
      co_await asio::async_write(stream, asio::buffer(kContinue));
    failure = std::get<0>(co_await http::async_read(stream, received_, parser, asio::as_tuple));
    if (failure) co_return co_await Refuse(stream, failure);

    request.body = std::move(parser.get().body());
    const bool keep_alive = parser.get().keep_alive();
    HttpResponse response = co_await Handle(request);
    co_await Send(stream, MessageOf(std::move(response), keep_alive, wants_body));
    co_return keep_alive;
  }

  // Tells the client why its request could not be read, unless it has gone. Returns false.
  template <typename Stream>
  awaitable<bool> Refuse(Stream& stream, error_code failure) {
    using enum http::error;
    const bool is_syntax = failure.category() == make_error_code(bad_method).category();
    if (failure == body_limit || failure == header_limit || failure == buffer_overflow) {
      const std::string reason =
          fmt::format("the request is too large: the limits are {} bytes of headers and {} of body", kMaxHeaderBytes,
                      options_.max_body_bytes);
      co_await Send(stream, MessageOf(Refusal(413, reason), false));
    } else if (is_syntax && failure != end_of_stream && failure != partial_message) {
      co_await Send(stream, MessageOf(Refusal(400, "the request is not valid HTTP"), false));
    }
    co_return false;
  }

  template <typename Stream>
  awaitable<void> Send(Stream& stream, http::response<http::string_body> message) {
    tcp_.expires_after(kTimeToTakeResponse);
    co_await http::async_write(stream, message);
  }

  // A handler may wait for long, so each has a thread, and none waits for another as it would in a pool.
  awaitable<HttpResponse> Handle(const HttpRequest& request) {
    HttpResponse response;
    const auto executor = tcp_.get_executor();
    asio::steady_timer until_answered(executor, asio::steady_timer::time_point::max());
    const std::jthread thread([&] {
      response = options_.handler(request);
      asio::post(executor, [&] { until_answered.cancel(); });
    });
    co_await until_answered.async_wait(asio::as_tuple);
    co_return response;
  }

  beast::tcp_stream tcp_;
  const HttpServer::Options& options_;
  // What the parser leaves here is a header, or the line before a chunk, that is not complete.
  beast::flat_buffer received_{kMaxHeaderBytes};
  SteadyTime idle_since_ = SteadyTime::Now();
};

}  // namespace

class HttpServer::Impl {
 public:
  explicit Impl(Options options)
      : options_(std::move(options)),
        tls_(options_.certificate.empty() ? nullptr
                                          : std::make_unique<TlsIdentity>(options_.certificate, options_.key)),
        acceptor_(Listen(context_, options_.host, options_.port)),
        port_(acceptor_.local_endpoint().port()) {
    asio::co_spawn(context_, Accept(), asio::detached);
    thread_ = std::thread([this] {
      NameThisThread("http");
      context_.run();
    });
  }

  // The thread ends with the last coroutine, and a coroutine waits for its handler.
  ~Impl() {
    asio::post(context_, [this] {
      acceptor_.close();
      for (const auto& connection : connections_) connection->Close();
    });
    thread_.join();
  }

  int port() const { return port_; }

 private:
  awaitable<void> Accept() {
    while (true) {
      auto [failure, socket] = co_await acceptor_.async_accept(asio::as_tuple);
      if (!acceptor_.is_open()) co_return;
      if (failure) {  // Such as when the process is out of descriptors.
        asio::steady_timer pause(context_, kPauseAfterFailedAccept);
        co_await pause.async_wait();
      } else {
        Admit(std::move(socket));
      }
    }
  }

  // A connection lives as long as the function that is called at the end of its coroutine.
  void Admit(tcp::socket socket) {
    CloseOnExec(socket.native_handle());
    const auto connection = std::make_shared<Connection>(std::move(socket), options_);
    const auto forget = [this, connection](const std::exception_ptr&) { std::erase(connections_, connection); };
    if (connections_.size() < options_.max_connections || MakeRoom()) {
      connections_.push_back(connection);
      asio::co_spawn(context_, connection->Serve(tls_.get()), forget);
    } else if (!tls_) {  // A handshake would hold the connection past the limit, so with TLS it is only closed.
      asio::co_spawn(context_, connection->TurnAway(), forget);
    }
  }

  // Closes an idle connection, so that connections which send nothing cannot keep others out.
  bool MakeRoom() {
    const auto idlest = std::ranges::min_element(connections_, {}, &Connection::idle_since);
    if (idlest == connections_.end() || (*idlest)->idle_since() == SteadyTime::Never()) return false;
    (*idlest)->Close();
    connections_.erase(idlest);
    return true;
  }

  const Options options_;
  const std::unique_ptr<TlsIdentity> tls_;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  const int port_;
  std::vector<std::shared_ptr<Connection>> connections_;
  std::thread thread_;
};

HttpServer::HttpServer(Options options) : impl_(std::make_unique<Impl>(std::move(options))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return impl_->port(); }

}  // namespace millrace
