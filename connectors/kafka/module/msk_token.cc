#include "connectors/kafka/login/msk_token.h"

#include <absl/strings/escaping.h>
#include <aws/core/auth/ProfileCredentialsProvider.h>
#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>
#include <fmt/format.h>

#include "core/error.h"
#include "io/s3/module/sdk.h"

namespace millrace::connectors::kafka {
namespace {

using Aws::Auth::AWSCredentials;

constexpr int kLifetimeSeconds = 900;
constexpr int kStsRetries = 3;

// For brokers whose names do not tell theirs: that of AWS_REGION, the profile or the machine.
std::string RegionFor(const MskLogin& login) {
  if (!login.region.empty()) return login.region;
  if (login.profile.empty()) return Aws::Client::ClientConfiguration().region;
  return Aws::Client::ClientConfiguration(login.profile.c_str()).region;
}

AWSCredentials OwnCredentials(const MskLogin& login) {
  if (!login.role_arn.empty() && !login.access_key_id.empty()) {
    return {login.access_key_id, login.secret_access_key, login.session_token};
  }
  if (!login.profile.empty()) {
    const AWSCredentials found = Aws::Auth::ProfileCredentialsProvider(login.profile.c_str()).GetAWSCredentials();
    if (!found.IsEmpty()) return found;
    throw Error(Fault::kEnvironment, fmt::format("the AWS profile '{}' gives no credentials", Sample(login.profile)),
                "check awsProfileName in 'properties.sasl.jaas.config', and ~/.aws on every machine");
  }
  const AWSCredentials found = DefaultAwsCredentials()->GetAWSCredentials();
  if (!found.IsEmpty()) return found;
  // The chain does not say whether a source is missing, or only did not answer.
  throw Error(Fault::kTransient, "found no AWS credentials with which to log in to MSK",
              "give every process a role, a profile, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

AWSCredentials AssumeRole(const MskLogin& login, const AWSCredentials& own, const std::string& region) {
  Aws::STS::STSClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  configuration.region = login.sts_region.empty() ? region : login.sts_region;
  // The client does not look for AWS_ENDPOINT_URL_STS and its like by itself.
  configuration.endpointOverride = Aws::Config::EndpointResolver::EndpointSource("sts", configuration.profileName);
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(kStsRetries);

  Aws::STS::Model::AssumeRoleRequest request;
  request.SetRoleArn(login.role_arn);
  request.SetRoleSessionName(login.role_session_name.empty() ? "millrace" : login.role_session_name);
  if (!login.role_external_id.empty()) request.SetExternalId(login.role_external_id);

  const auto outcome = Aws::STS::STSClient(own, nullptr, configuration).AssumeRole(request);
  if (!outcome.IsSuccess()) {
    const auto& error = outcome.GetError();
    throw Error(error.ShouldRetry() ? Fault::kTransient : Fault::kEnvironment,
                fmt::format("cannot assume the AWS role {}: {} {}", Sample(login.role_arn), error.GetExceptionName(),
                            Sample(error.GetMessage(), 400)));
  }
  const auto& assumed = outcome.GetResult().GetCredentials();
  return {assumed.GetAccessKeyId(), assumed.GetSecretAccessKey(), assumed.GetSessionToken(), assumed.GetExpiration()};
}

BearerToken Sign(const AWSCredentials& credentials, const std::string& region) {
  // The SDK is set to keep every slash, and doubles that of the root path if it parses or escapes it.
  const std::string server = fmt::format("https://kafka.{}.amazonaws.com", region);
  Aws::Http::URI url(server);
  url.AddQueryStringParameter("Action", "kafka-cluster:Connect");
  Aws::Http::Standard::StandardHttpRequest request(url, Aws::Http::HttpMethod::HTTP_GET);
  WallTime expires_at = WallTime::Now() + Millis{1000} * kLifetimeSeconds;
  // A profile's permanent keys come with an expiration of 0.
  if (const WallTime end(credentials.GetExpiration().Millis()); end > WallTime())
    expires_at = std::min(expires_at, end);
  const Aws::Client::AWSAuthV4Signer signer(
      std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(credentials), "kafka-cluster", region,
      Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::RequestDependent, /*urlEscapePath=*/false);
  if (!signer.PresignRequest(request, kLifetimeSeconds)) throw Error(Fault::kInternal, "cannot sign a token for MSK");
  request.AddQueryStringParameter("User-Agent", "millrace");  // MSK asks for it, outside the signature.
  return {absl::WebSafeBase64Escape(server + "/" + request.GetQueryString()), expires_at};
}

BearerToken MakeToken(const MskLogin& login) {
  StartAwsSdk();
  const std::string region = RegionFor(login);
  const AWSCredentials own = OwnCredentials(login);
  return Sign(login.role_arn.empty() ? own : AssumeRole(login, own, region), region);
}

}  // namespace
}  // namespace millrace::connectors::kafka

void MillraceSignMskToken(const millrace::connectors::kafka::MskLogin& login,
                          millrace::connectors::BearerToken& token) {
  token = millrace::connectors::kafka::MakeToken(login);
}
