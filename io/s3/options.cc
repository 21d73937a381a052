#include "io/s3/options.h"

#include <cstdlib>
#include <initializer_list>

#include "core/error.h"
#include "core/settings/process_settings.h"
#include "io/url_parser.h"

namespace millrace::s3 {
namespace {

constexpr int64_t kSmallestPart = 5 << 20;
constexpr int64_t kLargestPart = 1 << 30;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string FirstOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!choice.empty()) return std::string(choice);
  }
  return {};
}

std::string AsEndpoint(std::string text) {
  if (text.empty()) return text;
  while (text.ends_with('/')) text.pop_back();
  if (text.find("://") == std::string::npos) text = "https://" + text;
  const std::optional<ParsedUrl> url = ParseUrl(text);
  if (!url || (url->scheme != "http" && url->scheme != "https") || url->user_info || !url->resource.empty()) {
    throw Error(Fault::kQuery, "an endpoint of S3 must be a host with no path or user, after http:// or https://",
                "for example, s3.endpoint=http://storage:8333");
  }
  return text;
}

// A bucket cannot be put in front of such a host.
bool IsAddress(std::string_view endpoint) {
  const std::optional<ParsedUrl> url = ParseUrl(endpoint);
  return url && (url->host_is_address || url->host == "localhost");
}

Credentials ReadKeys(const Settings& settings) {
  const Credentials set{std::string(settings.Get(setting::kS3AccessKey)),
                        std::string(settings.Get(setting::kS3SecretKey))};
  if (set.access_key.empty() != set.secret_key.empty()) {
    throw Error(Fault::kQuery, "s3.access-key and s3.secret-key must be set together");
  }
  if (!set.access_key.empty()) return set;
  return {Variable("AWS_ACCESS_KEY_ID"), Variable("AWS_SECRET_ACCESS_KEY"), Variable("AWS_SESSION_TOKEN")};
}

}  // namespace

void Options::SetEndpoint(std::string text) {
  endpoint = AsEndpoint(std::move(text));
  is_path_style |= IsAddress(endpoint);
}

Options Options::From(const Settings& settings) {
  Options options;
  options.region = FirstOf({settings.Get(setting::kS3Region), Variable("AWS_REGION"), Variable("AWS_DEFAULT_REGION")});
  const std::string any_service = Variable("AWS_ENDPOINT_URL");
  options.is_path_style = settings.Get(setting::kS3PathStyleAccess);
  options.SetEndpoint(FirstOf({settings.Get(setting::kS3Endpoint), Variable("AWS_ENDPOINT_URL_S3"), any_service}));
  const int64_t part_bytes = settings.Get(setting::kS3PartSize);
  if (part_bytes < kSmallestPart || part_bytes > kLargestPart) {
    throw Error(Fault::kQuery, "s3.upload.min.part.size must be from 5 mb to 1 gb");
  }
  options.part_bytes = part_bytes;
  options.retry_for = settings.Get(setting::kS3RetryTimeout);
  options.keys = ReadKeys(settings);
  options.web_identity = {.token_file = Variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
                          .role_arn = Variable("AWS_ROLE_ARN"),
                          .session_name = FirstOf({Variable("AWS_ROLE_SESSION_NAME"), "millrace"}),
                          .endpoint = AsEndpoint(FirstOf({Variable("AWS_ENDPOINT_URL_STS"), any_service}))};
  return options;
}

}  // namespace millrace::s3
