#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <thread>

#include "core/error.h"
#include "io/http.h"

namespace millrace {
namespace {

HttpResponse Get(int port, const std::string& target) {
  return HttpClient("http://127.0.0.1:" + std::to_string(port)).Call({"GET", target}, 1min);
}

TEST(HttpServer, HandlersThatWaitHoldUpNoOther) {
  constexpr int kWaiting = 100;
  std::latch all_inside(kWaiting);
  std::latch released(1);
  const HttpServer server({.host = "127.0.0.1", .handler = [&](const HttpRequest& request) {
                             if (request.target == "/wait") {
                               all_inside.count_down();
                               released.wait();
                             }
                             return HttpResponse{.body = request.target};
                           }});
  std::vector<std::future<HttpResponse>> waiting;
  for (int i = 0; i < kWaiting; ++i) waiting.push_back(std::async(std::launch::async, Get, server.port(), "/wait"));
  all_inside.wait();
  EXPECT_EQ(Get(server.port(), "/healthz").body, "/healthz");
  released.count_down();
  for (std::future<HttpResponse>& response : waiting) EXPECT_EQ(response.get().body, "/wait");
}

TEST(HttpServer, ClosesItsConnectionsAndThenWaitsForItsHandlers) {
  std::latch inside(1);
  std::latch client_has_failed(1);
  bool has_returned = false;
  std::optional<HttpServer> server;
  server.emplace(HttpServer::Options{.host = "127.0.0.1", .handler = [&](const HttpRequest&) {
                                       inside.count_down();
                                       client_has_failed.wait();
                                       has_returned = true;
                                       return HttpResponse();
                                     }});
  const std::jthread client([&, port = server->port()] {
    EXPECT_THROW(Get(port, "/"), Error);
    client_has_failed.count_down();
  });
  inside.wait();
  server.reset();
  EXPECT_TRUE(has_returned);
}

}  // namespace
}  // namespace millrace
