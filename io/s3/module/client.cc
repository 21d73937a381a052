#include "io/s3/module/client.h"

#include <absl/strings/strip.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3EndpointProvider.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "io/retry.h"

namespace millrace::s3 {
namespace {

constexpr std::string_view kScheme = "s3://";
constexpr Millis kTidyingTimeout = 2s;

// Puts a bucket with a dot in the path, which the SDK does only for https. Lets a store of one's own have a region of
// any name, where the SDK wants one that could be part of a host's.
class Endpoints final : public Aws::S3::Endpoint::S3EndpointProvider {
 public:
  explicit Endpoints(const Options& options) : own_region_(options.endpoint.empty() ? "" : options.region) {}

  S3ResolveEndpointOutcome ResolveEndpoint(const Aws::Endpoint::EndpointParameters& given) const override {
    Aws::Endpoint::EndpointParameters parameters = given;
    const auto is_bucket_with_dot = [](const Aws::Endpoint::EndpointParameter& parameter) {
      return parameter.GetName() == "Bucket" && parameter.GetStrValueNoCheck().find('.') != std::string::npos;
    };
    if (std::ranges::any_of(given, is_bucket_with_dot)) parameters.emplace_back("ForcePathStyle", true);
    if (own_region_.empty()) return S3EndpointProvider::ResolveEndpoint(parameters);
    parameters.emplace_back("Region", Aws::String("us-east-1"));
    S3ResolveEndpointOutcome outcome = S3EndpointProvider::ResolveEndpoint(parameters);
    if (outcome.IsSuccess()) outcome.GetResult().AccessAttributes()->authScheme.SetSigningRegion(own_region_);
    return outcome;
  }

 private:
  std::string own_region_;
};

Aws::S3::S3ClientConfiguration ConfigurationOf(const Options& options) {
  // Without this, the SDK would ask the instance metadata for the region.
  Aws::S3::S3ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  Configure(configuration, options.endpoint, options.region);
  configuration.useVirtualAddressing = !options.is_path_style;
  configuration.useUSEast1RegionalEndPointOption = Aws::S3::US_EAST_1_REGIONAL_ENDPOINT_OPTION::REGIONAL;
  // Many stores refuse the SDK's checksums, which follow a chunked body. The signature's SHA-256 guards it instead.
  configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  configuration.payloadSigningPolicy = Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Always;
  return configuration;
}

Error Refusal(const SdkError& error) {
  const auto status = static_cast<int>(error.GetResponseCode());
  const std::string& code = error.GetExceptionName();
  const bool passes = error.ShouldRetry() || status >= 500 || status < 300 || status == 408 || status == 429 ||
                      code == "RequestTimeout" || code == "ConditionalRequestConflict" || code == "OperationAborted" ||
                      code == "ExpiredToken";
  std::string hint;
  if (status == 403) hint = "check the credentials, and what the bucket's policy allows them";
  if (status == 301 || code == "AuthorizationHeaderMalformed") hint = "set s3.endpoint.region to the bucket's region";
  // The SDK puts this before the store's own words if it does not know the code.
  const std::string preamble = fmt::format("Unable to parse ExceptionName: {} Message: ", code);
  const std::string_view message = absl::StripPrefix(error.GetMessage(), preamble);
  const std::string reason = code.empty() ? "" : fmt::format(" {}: {}", Sample(code), Sample(message, 300));
  return {passes ? Fault::kTransient : Fault::kEnvironment, fmt::format("S3 answers {}{}", status, reason), hint};
}

}  // namespace

Millis TimeoutOfUpload(size_t bytes) {
  constexpr size_t kSlowestBytesPerMilli = 256;
  return kTimeoutOfSmallCall + static_cast<Millis>(bytes / kSlowestBytesPerMilli);
}

std::string BucketOf(std::string_view path) {
  path.remove_prefix(kScheme.size());
  return std::string(path.substr(0, path.find('/')));
}

std::string KeyOf(std::string_view path) {
  const size_t slash = path.find('/', kScheme.size());
  return slash == std::string_view::npos ? "" : std::string(path.substr(slash + 1));
}

std::shared_ptr<Aws::IOStream> BodyOf(std::string_view bytes) {
  auto* const only_read = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return std::make_shared<Aws::Utils::Stream::DefaultUnderlyingStream>(
      Aws::MakeUnique<Aws::Utils::Stream::PreallocatedStreamBuf>("millrace", only_read, bytes.size()));
}

Client::Client(Options options)
    : options_(std::move(options)),
      credentials_(std::make_shared<CredentialSource>(options_)),
      sdk_(credentials_, std::make_shared<Endpoints>(options_), ConfigurationOf(options_)) {}

// The SDK's own strategies count tries, and s3.retry.timeout is a time.
void Client::Repeat(const Purpose& purpose, const std::function<std::optional<SdkError>()>& attempt) try {
  Retry({.deadline = SteadyTime::Now() + options_.retry_for}, [&] {
    credentials_->Renew();
    const RequestTimeout timeout(purpose.timeout);
    const std::optional<SdkError> error = attempt();
    if (!error) return;
    if (const std::optional<Error> failure = Unanswered(*error, server())) throw *failure;
    const std::string& code = error->GetExceptionName();
    if (static_cast<int>(error->GetResponseCode()) == purpose.expected_status && code != "NoSuchBucket") return;
    if (code == "ExpiredToken") credentials_->Forget();
    throw Refusal(*error);
  });
} catch (const Error& error) {
  throw error.Within(fmt::format("cannot {} {}", purpose.action, purpose.path));
}

void Client::Try(const std::function<void(const Sdk&)>& send) noexcept try {
  credentials_->Renew();
  const RequestTimeout timeout(kTidyingTimeout);
  send(sdk_);
} catch (const std::exception& error) {
  log::Debug("{}", error.what());
}

}  // namespace millrace::s3
