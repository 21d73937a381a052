#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/clock.h"

namespace millrace {

struct HttpRequest {
  std::string method;
  std::string target;  // The path and the query.
  std::string body;
  std::vector<std::string> extra_headers;  // For a client to send, each as "Name: value".
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json; charset=UTF-8";
};

// Serves HTTP/1.1 with a thread for each connection, so that a handler may wait. It bounds the size of requests, the
// time to send one, and the number of connections, and refuses requests that a page from another site has caused.
class HttpServer {
 public:
  static constexpr size_t kMaxBodyBytes = 16 << 20;
  static constexpr size_t kMaxConnections = 256;

  // The handler is called from many threads and must not throw. Port 0 lets the system choose.
  HttpServer(const std::string& host, int port, std::function<HttpResponse(const HttpRequest&)> handler);
  // Waits for the handlers that are running.
  ~HttpServer();

  int port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Files for https. Without them, the system's authorities are trusted and the client shows no certificate.
struct TlsFiles {
  std::string authorities;  // PEM.
  std::string identity;     // A certificate with its key.
  bool identity_is_pkcs12 = false;
  std::string identity_password;
};

// Calls one server over a connection that it keeps. Used by one thread.
class HttpClient {
 public:
  explicit HttpClient(std::string base_url, TlsFiles tls = {});
  ~HttpClient();

  // Throws kTransient if there is no answer in time, and kEnvironment for a bad certificate. Any status is an answer.
  HttpResponse Call(const HttpRequest& request, Millis timeout);

 private:
  std::string base_url_;
  TlsFiles tls_;
  void* curl_;
};

}  // namespace millrace
