#include "io/s3/module/transport.h"

#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/core/platform/Environment.h>
#include <fmt/format.h>

#include <utility>

#include "core/process/installation.h"
#include "io/url_parser.h"

namespace millrace::s3 {
namespace {

namespace http = Aws::Http;

constexpr long kConnectTimeoutMillis = 5000;
constexpr unsigned kMostConnections = 1024;  // Connections are opened as needed. Past this, a request waits.

thread_local Millis current_timeout = 0ms;

class TimedClient final : public http::CurlHttpClient {
 public:
  using CurlHttpClient::CurlHttpClient;

 private:
  void OverrideOptionsOnConnectionHandle(CURL* curl) const override {
    if (current_timeout > 0ms) curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(current_timeout.count()));
  }
};

class Transport final : public http::HttpClientFactory {
 public:
  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }

  std::shared_ptr<http::HttpClient> CreateHttpClient(const Aws::Client::ClientConfiguration& given) const override {
    Aws::Client::ClientConfiguration configuration = given;
    configuration.caFile = AuthoritiesFile();
    return std::make_shared<TimedClient>(configuration);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const Aws::String& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const http::URI& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
};

bool IsOnLoopback(const std::string& endpoint) {
  const std::string host = ParseUrl(endpoint).value_or(ParsedUrl()).host;
  return host == "localhost" || host == "127.0.0.1" || host == "::1";
}

// The SDK passes libcurl's code on only in its message.
bool IsAboutCertificate(const std::string& message) {
  for (const CURLcode code : {CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE, CURLE_SSL_CERTPROBLEM}) {
    if (message.starts_with(fmt::format("curlCode: {},", static_cast<int>(code)))) return true;
  }
  return false;
}

}  // namespace

std::string AuthoritiesFile() {
  const std::string bundle = Aws::Environment::GetEnv("AWS_CA_BUNDLE");
  return bundle.empty() ? SystemAuthoritiesFile() : bundle;
}

std::shared_ptr<http::HttpClientFactory> MakeTransport() { return std::make_shared<Transport>(); }

void Configure(Aws::Client::ClientConfiguration& configuration, const std::string& endpoint,
               const std::string& region) {
  if (!endpoint.empty()) configuration.endpointOverride = endpoint;
  if (!region.empty()) configuration.region = region;
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(/*maxRetries=*/0);
  configuration.connectTimeoutMs = kConnectTimeoutMillis;
  configuration.requestTimeoutMs = 0;  // The SDK's limit on silence. RequestTimeout takes its place.
  configuration.maxConnections = kMostConnections;
  configuration.allowSystemProxy = !IsOnLoopback(endpoint);
  configuration.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  configuration.disableExpectHeader = true;
}

RequestTimeout::RequestTimeout(Millis timeout) : outer_(std::exchange(current_timeout, timeout)) {}

RequestTimeout::~RequestTimeout() { current_timeout = outer_; }

std::optional<Error> Unanswered(const SdkError& error, std::string_view server) {
  using enum Aws::Client::CoreErrors;
  const Aws::Client::CoreErrors type = error.GetErrorType();
  const std::string cause = Sample(error.GetMessage(), 300);
  if (type == NETWORK_CONNECTION) {
    return Error(IsAboutCertificate(cause) ? Fault::kEnvironment : Fault::kTransient,
                 fmt::format("cannot reach {}: {}", server, cause));
  }
  if (error.GetResponseCode() != http::HttpResponseCode::REQUEST_NOT_MADE) return std::nullopt;
  // The SDK has no status either for an answer that began with success and then failed.
  const bool was_not_sent = type == ENDPOINT_RESOLUTION_FAILURE || type == VALIDATION || type == MISSING_PARAMETER;
  return Error(was_not_sent ? Fault::kEnvironment : Fault::kTransient,
               fmt::format("the call to {} has failed: {}", server, cause));
}

}  // namespace millrace::s3
