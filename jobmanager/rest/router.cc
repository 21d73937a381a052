#include "jobmanager/rest/router.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "io/url_parser.h"
#include "jobmanager/rest/wire.h"

namespace millrace {
namespace {

bool IsVersion(const std::string& segment) {
  return segment.size() == 2 && (segment[0] == 'v' || segment[0] == 'V') && segment[1] >= '1' && segment[1] <= '4';
}

bool Matches(const std::vector<std::string>& pattern, const std::vector<std::string>& path, RestCall& call) {
  call.values.clear();
  for (size_t i = 0; i < std::min(pattern.size(), path.size()); ++i) {
    if (pattern[i] == "*") {
      call.values.push_back(path[i]);
    } else if (pattern[i] != path[i]) {
      return false;
    }
  }
  return pattern.size() == path.size();
}

}  // namespace

// Flink's Java client rejects JSON members that it does not know. It sends no User-Agent, and "Connection: close".
HttpResponse FittedToCaller(HttpResponse response, const HttpRequest& request) {
  const bool is_flink =
      HeaderOf(request.headers, "user-agent").empty() && HeaderOf(request.headers, "connection") == "close";
  if (is_flink && response.status >= 400) response.body = WithoutExtensions(response.body);
  return response;
}

void Router::Add(std::string method, std::string_view pattern, Route route) {
  entries_.push_back({std::move(method), absl::StrSplit(pattern, '/', absl::SkipEmpty()), std::move(route)});
}

void Router::AddPublic(std::string_view pattern, Route route) {
  Add("GET", pattern, std::move(route));
  entries_.back().is_public = true;
}

bool Router::IsPublic(const HttpRequest& request) const try {
  RestCall call;
  return Find(request, call).is_public;
} catch (const RestRefusal&) {
  return false;
}

bool Router::OnlyWatches(const HttpRequest& request) const try {
  RestCall call;
  const Entry& entry = Find(request, call);
  return entry.method == "GET" && (entry.segments.empty() || entry.segments[0] != "sessions");
} catch (const RestRefusal&) {
  return false;
}

HttpResponse Router::Handle(const HttpRequest& request) const {
  HttpResponse response;
  try {
    RestCall call{.body = request.body};
    response = Find(request, call).route(call);
  } catch (const RestRefusal& refusal) {
    response = {refusal.status, ErrorToJson(refusal.error)};
  } catch (...) {
    response = {500, ErrorToJson(CurrentError())};
  }
  return FittedToCaller(std::move(response), request);
}

const Router::Entry& Router::Find(const HttpRequest& request, RestCall& call) const {
  std::optional<RequestTarget> target = ParseRequestTarget(request.target);
  if (!target) throw RestRefusal{400, {Fault::kQuery, "the target must begin with /"}};
  call.query = std::move(target->query);
  std::vector<std::string>& path = target->segments;
  if (!path.empty() && IsVersion(path[0])) {
    call.version = "/" + path[0];
    path.erase(path.begin());
  }
  bool has_path = false;
  for (const Entry& entry : entries_) {
    if (!Matches(entry.segments, path, call)) continue;
    if (entry.method == request.method || (entry.method == "GET" && request.method == "HEAD")) return entry;
    has_path = true;
  }
  throw RestRefusal{
      has_path ? 405 : 404,
      {Fault::kQuery, fmt::format("there is no route {} {}", Sample(request.method), Sample(request.target))}};
}

}  // namespace millrace
