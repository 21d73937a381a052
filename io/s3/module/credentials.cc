#include "io/s3/module/credentials.h"

#include <aws/core/platform/Environment.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleWithWebIdentityRequest.h>
#include <fmt/format.h>

#include "core/error.h"
#include "core/log.h"
#include "io/file.h"
#include "io/s3/module/sdk.h"
#include "io/s3/module/transport.h"

namespace millrace::s3 {
namespace {

using Aws::Auth::AWSCredentials;

constexpr Millis kCallTimeout = 10s;

// STS's message is left out, since it may quote the token.
Error Refusal(const SdkError& error, const WebIdentity& identity) {
  const std::string server = identity.endpoint.empty() ? "STS" : identity.endpoint;
  if (const std::optional<Error> failure = Unanswered(error, server)) return *failure;
  const auto status = static_cast<int>(error.GetResponseCode());
  const std::string& code = error.GetExceptionName();
  const bool passes = status >= 500 || status == 429 || code == "Throttling" || code == "IDPCommunicationError" ||
                      code == "ExpiredTokenException";
  return {passes ? Fault::kTransient : Fault::kEnvironment,
          fmt::format("{} gives no credentials of {} for the token in {}: {} {}", server, identity.role_arn,
                      identity.token_file, status, Sample(code))};
}

// The default chain can do this too, but only with an STS on port 443, and it goes on to the machine's own role if STS
// refuses. The file is read each time, because Kubernetes replaces the token.
AWSCredentials AssumeRole(const WebIdentity& identity, const std::string& region) {
  std::string token = LocalFileSystem().ReadAll(identity.token_file);
  token.erase(token.find_last_not_of(" \r\n") + 1);
  Aws::STS::Model::AssumeRoleWithWebIdentityRequest request;
  request.WithRoleArn(identity.role_arn).WithRoleSessionName(identity.session_name).WithWebIdentityToken(token);

  Aws::STS::STSClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  Configure(configuration, identity.endpoint, region);
  const RequestTimeout timeout(kCallTimeout);
  const auto outcome = Aws::STS::STSClient(AWSCredentials(), nullptr, configuration).AssumeRoleWithWebIdentity(request);
  if (!outcome.IsSuccess()) throw Refusal(outcome.GetError(), identity);
  const Aws::STS::Model::Credentials& keys = outcome.GetResult().GetCredentials();
  if (keys.GetAccessKeyId().empty()) throw Error(Fault::kEnvironment, "the answer from STS holds no credentials");
  return {keys.GetAccessKeyId(), keys.GetSecretAccessKey(), keys.GetSessionToken(), keys.GetExpiration()};
}

bool HasContainerRole() {
  return !Aws::Environment::GetEnv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").empty() ||
         !Aws::Environment::GetEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI").empty();
}

}  // namespace

void CredentialSource::Renew() {
  const std::lock_guard lock(mutex_);
  if (const Credentials& keys = options_.keys; !keys.access_key.empty()) {
    // The SDK would send its requests unsigned.
    if (keys.secret_key.empty())
      throw Error(Fault::kEnvironment, "AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not");
    current_ = {keys.access_key, keys.secret_key, keys.session_token};
  } else if (!options_.web_identity.token_file.empty() && !options_.web_identity.role_arn.empty()) {
    RenewWebIdentity();
  } else {
    RenewFromChain();
  }
}

AWSCredentials CredentialSource::GetAWSCredentials() {
  const std::lock_guard lock(mutex_);
  return current_;
}

void CredentialSource::Forget() {
  const std::lock_guard lock(mutex_);
  renew_at_ = {};
  expires_ = {};
}

void CredentialSource::RenewWebIdentity() {
  const WallTime now = WallTime::Now();
  if (now < renew_at_) return;
  try {
    current_ = AssumeRole(options_.web_identity, options_.region);
    expires_ = WallTime(current_.GetExpiration().Millis());
  } catch (const Error& error) {
    if (now >= expires_) throw;
    log::Warning("the credentials for S3 were not renewed: {}", error.what());
  }
  renew_at_ = now + (expires_ - now) / 2;
}

void CredentialSource::RenewFromChain() {
  if (const AWSCredentials found = DefaultAwsCredentials()->GetAWSCredentials(); !found.IsEmpty()) {
    current_ = found;
    return;
  }
  if (!current_.IsExpiredOrEmpty()) return;
  if (HasContainerRole()) {
    throw Error(Fault::kTransient, "the container's agent gives no credentials for S3",
                "check the role of the task or the pod, and the variables AWS_CONTAINER_*");
  }
  if (!current_.IsEmpty()) throw Error(Fault::kTransient, "the credentials for S3 have expired, and were not renewed");
  throw Error(Fault::kEnvironment, "this process has no credentials for S3",
              "start it with -D s3.access-key and -D s3.secret-key, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
              "or with AWS_PROFILE, or give its pod or machine a role");
}

}  // namespace millrace::s3
