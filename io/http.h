#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/time/clock.h"

namespace millrace {

// Names and values. The names of those that were received are in lower case.
using HttpHeaders = std::vector<std::pair<std::string, std::string>>;
// "" if there is none of that name.
std::string_view HeaderOf(const HttpHeaders& headers, std::string_view name);

struct HttpRequest {
  std::string method;
  std::string target;  // The path and the query.
  std::string body;
  HttpHeaders headers;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json; charset=UTF-8";
  HttpHeaders headers;
};

// Serves HTTP/1.1. Each running handler has a thread, so that it may wait. The server bounds the size of requests, the
// time to send one, and the number of connections.
class HttpServer {
 public:
  // Neither function may throw.
  struct Options {
    std::string host;
    int port = 0;             // 0 lets the system choose.
    std::string certificate;  // With the key, for https.
    std::string key;
    size_t max_body_bytes = 16 << 20;
    size_t max_connections = 256;
    // Sees a request before its body is read, and may answer in place of the handler. It must not wait, since it
    // runs on the thread that serves all connections.
    std::function<std::optional<HttpResponse>(const HttpRequest&)> screen;
    std::function<HttpResponse(const HttpRequest&)> handler;
  };

  explicit HttpServer(Options options);
  // Waits for the handlers that are running.
  ~HttpServer();

  int port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Files for https. Without them, the system's authorities are trusted and the client shows no certificate.
struct TlsFiles {
  std::string authorities;      // PEM.
  std::string authorities_pem;  // The content of such a file, in its place.
  std::string identity;         // A certificate with its key.
  bool identity_is_pkcs12 = false;
  std::string identity_password;
  std::string server_name;  // The name that the certificate must bear, if not the URL's host.
};

// For Signature Version 4.
struct AwsSigning {
  std::string region;
  std::string service;
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

// Calls one server over a connection that it keeps. Used by one thread.
class HttpClient {
 public:
  explicit HttpClient(std::string base_url, TlsFiles tls = {});
  ~HttpClient();

  // Throws kTransient if there is no answer in time, and kEnvironment for a bad certificate. Any status is an answer.
  // The body is sent as JSON unless the request has a Content-Type.
  HttpResponse Call(const HttpRequest& request, Millis timeout, const std::optional<AwsSigning>& signing = {});

  std::function<bool()> goes_on;  // Asked about once a second during a call, which it can end. May be null.

 private:
  std::string base_url_;
  TlsFiles tls_;
  void* curl_;
};

}  // namespace millrace
