#include "connectors/security/oauth.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "connectors/options/options.h"
#include "connectors/security/secrets.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/http.h"
#include "io/url.h"

namespace millrace::connectors {
namespace {

using Json = nlohmann::json;

constexpr Millis kCallTimeout = 10s;
constexpr Millis kUnstatedLifetime = 5min;

// The server, and the path with the query.
const RE2& HttpUrl() {
  static const RE2 kPattern(R"((https?://[^/?@\s]+)([/?]\S*)?)");
  return kPattern;
}

std::string TextIn(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

// A count of seconds, which some servers write as a string.
std::optional<Millis> SecondsIn(const Json& object, const char* name) {
  constexpr double kMostSeconds = 1e11;
  const auto found = object.find(name);
  const std::optional<double> seconds =
      found != object.end() && found->is_number() ? found->get<double>() : ParseDouble(TextIn(object, name));
  if (!seconds || !(*seconds >= 0)) return std::nullopt;
  return Millis(static_cast<int64_t>(std::min(*seconds, kMostSeconds) * 1000));
}

// Nothing unless the token is a JSON Web Token that says when it expires.
std::optional<WallTime> ExpiryClaimOf(const std::string& token) {
  const std::vector<std::string> parts = absl::StrSplit(token, '.');
  std::string claims;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &claims)) return std::nullopt;
  const std::optional<Millis> since_1970 = SecondsIn(Json::parse(claims, nullptr, /*allow_exceptions=*/false), "exp");
  return since_1970 ? std::optional(WallTime() + *since_1970) : std::nullopt;
}

BearerToken CheckedToken(std::string value, std::optional<Millis> lifetime, std::string_view source) {
  static const RE2 kBearerToken(R"([\w.~+/:=-]+)");  // RFC 6750, section 2.1, and the colons of some catalogs.
  if (!RE2::FullMatch(value, kBearerToken)) {
    throw Error(Fault::kEnvironment, fmt::format("{} gave no valid access token", source),
                "check the URL of the token endpoint");
  }
  const WallTime expires_at = ExpiryClaimOf(value).value_or(WallTime::Now() + lifetime.value_or(kUnstatedLifetime));
  if (expires_at <= WallTime::Now()) {
    throw Error(Fault::kEnvironment, fmt::format("{} gave an access token that has expired", source),
                "check this machine's clock");
  }
  return {std::move(value), expires_at};
}

BearerToken ReadToken(const std::string& url) {
  const std::string path = LocalPath(url);
  CheckAllowed(path, PathUse::kRead, "the file of the token");
  return CheckedToken(std::string(TrimBlanks(LocalFileSystem().ReadAll(path))), std::nullopt, path);
}

HttpRequest RequestFor(const TokenEndpoint& endpoint, std::string target) {
  const auto encoded = [&](const std::string& text) { return endpoint.encodes_client ? PercentEncoded(text) : text; };
  const std::string client = encoded(endpoint.client_id) + ":" + encoded(endpoint.client_secret);
  std::string body = "grant_type=client_credentials";
  if (!endpoint.scope.empty()) body += "&scope=" + PercentEncoded(endpoint.scope);
  HttpHeaders headers{{"Accept", "application/json"}, {"Content-Type", "application/x-www-form-urlencoded"}};
  if (endpoint.puts_client_in_form) {
    if (!endpoint.client_id.empty()) body += "&client_id=" + PercentEncoded(endpoint.client_id);
    body += "&client_secret=" + PercentEncoded(endpoint.client_secret);
  } else {
    headers.emplace_back("Authorization", "Basic " + absl::Base64Escape(client));
  }
  return {.method = "POST", .target = std::move(target), .body = std::move(body), .headers = std::move(headers)};
}

HttpResponse Ask(const TokenEndpoint& endpoint, const std::string& server, const std::string& target) {
  HttpClient client(server, LoadForHttps(endpoint.tls));
  try {
    return client.Call(RequestFor(endpoint, target), kCallTimeout);
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("cannot get a token: {}", error.what()),
                error.fault() == Fault::kTransient ? "check the URL of the token endpoint"
                                                   : "give the login an 'ssl.truststore.location' for the endpoint");
  }
}

}  // namespace

void CheckTokenUrl(std::string_view key, const std::string& url) {
  if (MentionsSecret(url)) return;  // The task checks the URL, with the secret in place.
  if (url.starts_with("file:")) {
    CheckAllowed(LocalPath(url), PathUse::kRead, fmt::format("the file that option '{}' names", key));
  } else if (!RE2::FullMatch(url, HttpUrl())) {
    RejectOption(key, "must be an https://, http:// or file: URL, with no user name or password in it");
  }
}

BearerToken FetchToken(const TokenEndpoint& endpoint) {
  if (endpoint.is_file()) return ReadToken(endpoint.url);
  std::string server;
  std::string target;
  RE2::FullMatch(endpoint.url, HttpUrl(), &server, &target);
  const HttpResponse response = Ask(endpoint, server, target);
  const std::string source = "the token endpoint at " + server;
  if (response.status >= 500 || response.status == 408 || response.status == 429) {
    throw Error(Fault::kTransient, fmt::format("{} answered with status {}", source, response.status));
  }
  const Json answer = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (response.status != 200) {
    // Only the error's code is shown, since its description may repeat the request.
    throw Error(
        Fault::kEnvironment,
        fmt::format("{} refused the client: status {} {}", source, response.status, Sample(TextIn(answer, "error"))),
        "check the client's id, secret and scope, and the URL");
  }
  return CheckedToken(TextIn(answer, "access_token"), SecondsIn(answer, "expires_in"), source);
}

}  // namespace millrace::connectors
