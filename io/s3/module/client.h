#pragma once

#include <aws/s3/S3Client.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "io/s3/module/credentials.h"
#include "io/s3/module/transport.h"

namespace millrace::s3 {

using Sdk = Aws::S3::S3Client;

inline constexpr int kMissing = 404;
inline constexpr Millis kTimeoutOfSmallCall = 15s;
inline constexpr Millis kTimeoutOfAssembly = 5min;  // A copy, or the end of a multipart upload.
Millis TimeoutOfUpload(size_t bytes);

std::string BucketOf(std::string_view path);
std::string KeyOf(std::string_view path);

// A request about the object at s3://BUCKET/KEY.
template <typename Request>
Request RequestFor(std::string_view path) {
  Request request;
  request.SetBucket(BucketOf(path));
  request.SetKey(KeyOf(path));
  return request;
}

// Does not copy the bytes. Each try of a request needs its own.
std::shared_ptr<Aws::IOStream> BodyOf(std::string_view bytes);

// A copy or a multipart upload can fail after its status has been sent, and a proxy may answer with any page. The SDK
// then gives an empty result, so a caller passes a field that every true answer has. Throws kTransient if it is empty.
template <typename Outcome, typename Field>
Outcome Requiring(Outcome outcome, Field field) {
  if (outcome.IsSuccess() && std::invoke(field, outcome.GetResult()).empty()) {
    throw Error(Fault::kTransient, "the answer is not complete, or not that of S3");
  }
  return outcome;
}

// The SDK's client, with our credentials, errors and rule for trying again. Safe from any thread.
class Client {
 public:
  struct Purpose {
    std::string_view action;
    std::string_view path;
    int expected_status = 0;  // A refusal that is no error.
    Millis timeout = kTimeoutOfSmallCall;
  };

  // Requires that the SDK has been started.
  explicit Client(Options options);

  // Calls `send(sdk)` until its outcome is a success, and returns the result, or nothing for the expected status.
  // Otherwise throws "cannot ACTION PATH: ...". A request may reach S3 more than once.
  template <typename Send>
  auto Call(const Purpose& purpose, Send send) {
    std::optional<std::decay_t<decltype(send(sdk_).GetResult())>> result;
    Repeat(purpose, [&]() -> std::optional<SdkError> {
      auto outcome = send(sdk_);
      if (!outcome.IsSuccess()) return SdkError(outcome.GetError());
      result.emplace(outcome.GetResultWithOwnership());
      return std::nullopt;
    });
    return result;
  }

  // Sends a request once and briefly, for tidying up.
  void Try(const std::function<void(const Sdk&)>& send) noexcept;

  const Options& options() const { return options_; }
  // For messages.
  std::string server() const { return options_.endpoint.empty() ? "S3" : options_.endpoint; }

 private:
  void Repeat(const Purpose& purpose, const std::function<std::optional<SdkError>()>& attempt);

  const Options options_;
  const std::shared_ptr<CredentialSource> credentials_;
  const Sdk sdk_;
};

}  // namespace millrace::s3
