#include "connectors/iceberg/catalogs/rest_client.h"

#include <re2/re2.h>

#include "io/confinement.h"
#include "io/s3/options.h"
#include "io/storage.h"
#include "io/url.h"
#include "io/url_parser.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr Millis kRequestTimeout = 30s;
constexpr int kUnauthorized = 401;
constexpr int kLoginTimedOut = 419;

void AddHeader(const std::string& name, const std::string& value, HttpHeaders& headers) {
  static const RE2 kName(R"([\w-]+)");
  if (!RE2::FullMatch(name, kName) || value.find_first_of("\r\n") != std::string::npos) {
    throw Error(Fault::kQuery,
                fmt::format("the catalog's header {} has a character that HTTP does not allow", Sample(name)));
  }
  if (HeaderOf(headers, name).empty()) headers.emplace_back(name, value);
}

Error Refusal(const std::string& uri, const HttpResponse& response) {
  const int status = response.status;
  std::string message;
  try {
    message =
        ReadingJson("", [&] { return Items(ParseJson(response.body), "error").at("message").get<std::string>(); });
  } catch (const Error&) {
    message = response.body;  // A proxy's page.
  }
  // A server that refuses a login may repeat it.
  const bool is_of_login = status == kUnauthorized || status == kLoginTimedOut;
  return {status >= 500 || status == 408 || status == 429 ? Fault::kTransient : Fault::kEnvironment,
          fmt::format("the catalog at {} answers {}{}", uri, status, is_of_login ? "" : ": " + Sample(message, 400)),
          is_of_login || status == 403
              ? "check the catalog's 'credential', 'token' or 'rest.sigv4-enabled', and the user's rights"
              : ""};
}

}  // namespace

std::optional<Json> RestClient::Call(const std::string& method, const std::string& path, const Json& body,
                                     int expected_status) {
  if (!is_configured_) Configure();
  const std::string prefix = options_.Get("prefix");
  return Send(method, fmt::format("/v1/{}{}{}", WithStrayBytesEscaped(prefix), prefix.empty() ? "" : "/", path), body,
              expected_status);
}

// The server may not send the client, and its login, to another address.
void RestClient::Configure() {
  uri_ = options_.Get("uri");
  while (uri_.ends_with('/')) uri_.pop_back();
  http_.emplace(uri_);
  const std::string query = options_.warehouse.empty() ? "" : "?warehouse=" + PercentEncoded(options_.warehouse);
  const Json configuration = *Send("GET", "/v1/config" + query, {}, 0);
  OptionMap merged = PropertiesIn(configuration, "overrides");
  OptionMap defaults = PropertiesIn(configuration, "defaults");
  for (OptionMap* given : {&merged, &defaults}) given->erase("oauth2-server-uri");
  merged.merge(options_.properties);
  merged.merge(defaults);
  options_.properties = std::move(merged);
  is_configured_ = true;
}

std::optional<Json> RestClient::Send(const std::string& method, const std::string& target, const Json& body,
                                     int expected_status) {
  const auto send = [&] {
    return http_->Call({method, target, body.is_null() ? "" : ToText(body), Headers()}, kRequestTimeout, Signing());
  };
  HttpResponse response = send();
  if ((response.status == kUnauthorized || response.status == kLoginTimedOut) && !token_.value.empty()) {
    renew_token_at_ = {};
    response = send();
  }
  if (response.status == expected_status) return std::nullopt;
  if (response.status / 100 != 2) throw Refusal(uri_, response);
  try {
    return response.body.empty() || response.body == "null" ? Json::object() : ParseJson(response.body);
  } catch (const Error& error) {
    throw Error(Fault::kEnvironment, error.what(), "check the catalog's 'uri'")
        .Within(fmt::format("the answer of {}", uri_));
  }
}

HttpHeaders RestClient::Headers() {
  HttpHeaders headers;
  for (const auto& [key, value] : options_.properties) {
    if (key.starts_with("header.")) AddHeader(key.substr(key.find('.') + 1), value, headers);
  }
  AddHeader("X-Iceberg-Access-Delegation", "vended-credentials", headers);
  const std::string credential = options_.Get("credential");
  if (const WallTime now = WallTime::Now(); !credential.empty() && now >= renew_token_at_) {
    const size_t colon = credential.find(':');
    const TokenEndpoint endpoint{.url = options_.Get("oauth2-server-uri", uri_ + "/v1/oauth/tokens"),
                                 .client_id = colon == std::string::npos ? "" : credential.substr(0, colon),
                                 .client_secret = credential.substr(colon + 1),
                                 .scope = options_.Get("scope", "catalog"),
                                 .puts_client_in_form = true};
    CheckTokenUrl("oauth2-server-uri", endpoint.url);
    token_ = FetchToken(endpoint);
    renew_token_at_ = now + (token_.expires_at - now) / 2;
  }
  const std::string token = credential.empty() ? options_.Get("token") : token_.value;
  // A signature takes the usual header for itself.
  if (!token.empty()) AddHeader(Signing() ? "Original-Authorization" : "Authorization", "Bearer " + token, headers);
  return headers;
}

std::optional<AwsSigning> RestClient::Signing() const {
  if (Lowercase(options_.Get("rest.sigv4-enabled")) != "true" && Lowercase(options_.Get("rest.auth.type")) != "sigv4")
    return std::nullopt;
  AwsSigning signing{options_.Get("rest.signing-region", options_.Get("client.region", StorageOptions().region)),
                     options_.Get("rest.signing-name", "execute-api"), options_.Get("rest.access-key-id"),
                     options_.Get("rest.secret-access-key"), options_.Get("rest.session-token")};
  if (!RE2::FullMatch(signing.region + " " + signing.service, R"([\w-]+ [\w-]+)")) {
    throw Error(Fault::kQuery,
                "a catalog with SigV4 needs 'rest.signing-region', and a 'rest.signing-name' such as 'glue'");
  }
  if (!signing.access_key.empty()) return signing;
  // Any other server could pass the signed request on to AWS.
  if (CurrentConfinement().HasLists() &&
      !RE2::PartialMatch(uri_, R"(^https://(glue|s3tables)\.[\w-]+\.amazonaws\.com(/|$))")) {
    throw Error(Fault::kEnvironment, "this process signs requests only for AWS's own catalogs",
                "give the catalog 'rest.access-key-id' and 'rest.secret-access-key'");
  }
  const s3::Credentials keys = StorageCredentials();
  return AwsSigning{signing.region, signing.service, keys.access_key, keys.secret_key, keys.session_token};
}

}  // namespace millrace::connectors::iceberg
