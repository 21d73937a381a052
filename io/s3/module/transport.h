#pragma once

#include <aws/core/client/AWSError.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/client/CoreErrors.h>
#include <aws/core/http/HttpClientFactory.h>

#include <memory>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/time/clock.h"

// How the SDK's clients reach their servers.
namespace millrace::s3 {

// AWS_CA_BUNDLE, or else the machine's.
std::string AuthoritiesFile();

// The SDK's libcurl client, but with those authorities, also for the clients that the SDK makes for itself.
std::shared_ptr<Aws::Http::HttpClientFactory> MakeTransport();

// Makes a client try each request once. An empty `endpoint` or `region` is left to the SDK.
void Configure(Aws::Client::ClientConfiguration& configuration, const std::string& endpoint, const std::string& region);

// While it lives, bounds the time of each request of this thread. The SDK has only one bound for all of a client's.
class RequestTimeout {
 public:
  explicit RequestTimeout(Millis timeout);
  RequestTimeout(const RequestTimeout&) = delete;
  ~RequestTimeout();

 private:
  const Millis outer_;
};

using SdkError = Aws::Client::AWSError<Aws::Client::CoreErrors>;

// If the error has no status, says why: kEnvironment for a bad certificate or endpoint, and kTransient otherwise.
std::optional<Error> Unanswered(const SdkError& error, std::string_view server);

}  // namespace millrace::s3
