#include "jobmanager/rest/access.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "io/url_parser.h"
#include "jobmanager/rest/wire.h"

namespace millrace {
namespace {

HttpResponse Refusal(int status, std::string message, std::string hint = {}) {
  return {status, ErrorToJson({Fault::kEnvironment, std::move(message), std::move(hint)})};
}

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

}  // namespace

// A page can point its own site's name at this machine, and then passes the check of its origin. It cannot know a
// token, so the name matters only where there is none.
AccessControl::AccessControl(Security security, const std::string& bind_host, const Router& router)
    : security_(std::move(security)),
      checks_host_(!security_.allowed_hosts.empty() || (security_.token.empty() && IsLoopback(bind_host))),
      router_(router) {
  security_.allowed_hosts.insert(security_.allowed_hosts.end(), {"localhost", bind_host});
}

std::optional<HttpResponse> AccessControl::Refuse(const HttpRequest& request) const {
  const std::optional<HttpResponse> refusal = FindRefusal(request);
  return refusal ? std::optional(FittedToCaller(*refusal, request)) : std::nullopt;
}

std::optional<HttpResponse> AccessControl::FindRefusal(const HttpRequest& request) const {
  const std::string host = Lower(HeaderOf(request.headers, "host"));
  if (checks_host_ && !IsOwnHost(host)) {
    return Refusal(403, fmt::format("this server does not answer to the name '{}'", Sample(host)),
                   "its operator can add the name to millrace.security.allowed-hosts");
  }
  const std::string origin = Lower(HeaderOf(request.headers, "origin"));
  if (!origin.empty() && origin != "http://" + host && origin != "https://" + host) {
    return Refusal(403, "a page from another site may not call this server");
  }
  const std::string_view authorization = HeaderOf(request.headers, "authorization");
  if (security_.token.empty() || CarriesToken(authorization, security_.token) || router_.IsPublic(request)) {
    return std::nullopt;
  }
  if (!security_.read_token.empty() && CarriesToken(authorization, security_.read_token)) {
    if (router_.OnlyWatches(request)) return std::nullopt;
    return Refusal(403, "this token may only watch jobs and read metrics", "give the cluster's own token");
  }
  HttpResponse refusal =
      Refusal(401, authorization.empty() ? "the cluster asks for a token" : "the token is not the cluster's",
              "give it in MILLRACE_TOKEN or with --token-file, or send the header Authorization: Bearer TOKEN");
  refusal.headers.emplace_back("WWW-Authenticate", "Bearer");
  return refusal;
}

bool AccessControl::IsOwnHost(std::string_view host_and_port) const {
  const std::optional<ParsedUrl> named = ParseHostAndPort(host_and_port);
  if (!named) return false;
  const auto is_named = [&](const std::string& allowed) { return Lower(allowed) == named->host; };
  return named->host_is_address || std::ranges::any_of(security_.allowed_hosts, is_named);
}

}  // namespace millrace
