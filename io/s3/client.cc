#include "io/s3/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <thread>

#include "core/error.h"
#include "core/log.h"
#include "io/s3/xml.h"

namespace millrace::s3 {
namespace {

constexpr Millis kFirstPause = 50;
constexpr Millis kLongestPause = 2000;
constexpr Millis kTidyingTimeout = 2000;
constexpr size_t kMostIdleConnections = 16;

Millis TimeoutOf(const Request& request) {
  constexpr Millis kOfSmallCall = 15'000;
  constexpr Millis kOfAssembly = 300'000;
  constexpr size_t kSlowestBytesPerMilli = 256;
  if (request.headers.contains("x-amz-copy-source") || (request.method == "POST" && !request.body.empty())) {
    return kOfAssembly;
  }
  return kOfSmallCall + static_cast<Millis>(request.body.size() / kSlowestBytesPerMilli);
}

// A copy, or the end of a multipart upload, can fail after its status has been sent.
bool Succeeded(const Request& request, const HttpResponse& response) {
  if (response.status / 100 != 2) return false;
  if (request.method != "POST" && !request.headers.contains("x-amz-copy-source")) return true;
  return Xml::Parse(response.body).name.ends_with("Result");
}

Error Refusal(int status, const Xml& error) {
  const std::string& code = error["Code"].text;
  const bool passes = status >= 500 || status < 300 || status == 408 || status == 429 || code == "RequestTimeout" ||
                      code == "ConditionalRequestConflict" || code == "OperationAborted" || code == "ExpiredToken";
  std::string hint;
  if (status == 403) hint = "check the credentials, and what the bucket's policy allows them";
  if (status == 301 || code == "AuthorizationHeaderMalformed") hint = "set s3.endpoint.region to the bucket's region";
  const std::string reason = code.empty() ? "" : fmt::format(" {}: {}", Sample(code), Sample(error["Message"].text));
  return {passes ? Fault::kTransient : Fault::kEnvironment, fmt::format("S3 answers {}{}", status, reason), hint};
}

}  // namespace

HttpResponse Client::Call(std::string_view action, const Request& request, std::initializer_list<int> expected) {
  const Millis deadline = SteadyMillis() + options_.retry_for;
  for (Millis pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    try {
      HttpResponse response = Send(request, TimeoutOf(request));
      if (Succeeded(request, response)) return response;
      const Xml error = Xml::Parse(response.body);
      if (std::ranges::count(expected, response.status) > 0 && error["Code"].text != "NoSuchBucket") return response;
      if (error["Code"].text == "ExpiredToken") credentials_.Forget();
      throw Refusal(response.status, error);
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient || SteadyMillis() + pause > deadline) {
        const auto prefix = request.query.find("prefix");
        throw error.Within(fmt::format("cannot {} s3://{}/{}", action, request.bucket,
                                       prefix != request.query.end() ? prefix->second : request.key));
      }
    }
    // Of random length, so that the tasks that an outage has stopped do not all come back at once.
    std::random_device random;
    std::this_thread::sleep_for(
        std::chrono::milliseconds(std::uniform_int_distribution<Millis>(pause / 2, pause)(random)));
  }
}

void Client::Try(const Request& request) noexcept try {
  Send(request, kTidyingTimeout);
} catch (const std::exception& error) {
  log::Debug("{}", error.what());
}

HttpResponse Client::Send(const Request& request, Millis timeout) {
  // A certificate for *.HOST does not cover a name with more dots.
  const bool is_in_path = options_.is_path_style || request.bucket.find('.') != std::string::npos;
  const size_t host_begin = options_.endpoint.find("://") + 3;
  const std::string host = (is_in_path ? "" : request.bucket + ".") + options_.endpoint.substr(host_begin);
  const std::string url = options_.endpoint.substr(0, host_begin) + host;
  const std::string path = (is_in_path ? "/" + request.bucket : "") + "/" + request.key;
  HttpRequest http = Sign(request, host, path, options_.region, credentials_.Get(), WallMillis());
  http.headers.emplace_back("Content-Type", "application/octet-stream");

  std::unique_lock lock(mutex_);
  auto kept = idle_.extract(url);
  lock.unlock();
  std::unique_ptr<HttpClient> connection =
      kept ? std::move(kept.mapped()) : std::make_unique<HttpClient>(url, TlsFiles{options_.authorities_file});
  HttpResponse response = connection->Call(http, timeout);
  lock.lock();
  if (idle_.size() < kMostIdleConnections) idle_.emplace(url, std::move(connection));
  return response;
}

}  // namespace millrace::s3
