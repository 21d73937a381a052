#include "connectors/elasticsearch/cluster.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/check.h"
#include "core/log.h"

namespace millrace::connectors::elasticsearch {
namespace {

constexpr Millis kLongestCheck = 8s;
constexpr size_t kLongestReason = 400;

bool IsOutOfService(int status) { return status == 502 || status == 503 || status == 504; }

}  // namespace

Cluster::Cluster(Access access, size_t first_host, TaskLease lease)
    : access_(std::move(access)), lease_(std::move(lease)) {
  CHECK(!access_.hosts.empty(), "the table's secrets have not been looked up");
  const TlsFiles tls = LoadForHttps(access_.tls);
  for (const std::string& host : access_.hosts) {
    clients_.push_back(std::make_unique<HttpClient>(host, tls));
    clients_.back()->goes_on = [this] { return lease_.IsHeld(); };
  }
  current_ = first_host % clients_.size();
}

void Cluster::Check() try {
  const HttpResponse response = CallWithin({.method = "GET", .target = "/"}, kLongestCheck / std::ssize(clients_));
  // A user who may only write is not allowed to see that page, and an overloaded cluster will be waited for.
  if (response.status == 403 || response.status == 429) return;
  if (response.status != 200) throw Refusal(response);
  const std::optional<json::Tree> page = json::Tree::Parse(response.body);
  if (!page || page->Find("version") == nullptr) {
    throw Error(Fault::kEnvironment,
                fmt::format("{} is neither Elasticsearch nor OpenSearch: it answers '{}'", access_.hosts[current_],
                            Sample(response.body)),
                "check 'hosts' and 'connection.path-prefix'");
  }
} catch (const Error& error) {
  if (error.fault() != Fault::kTransient) throw;
  throw Error(Fault::kEnvironment, error.what(), "check 'hosts', and that the cluster is running");
}

HttpResponse Cluster::CallWithin(HttpRequest request, Millis timeout) {
  request.target.insert(0, access_.path_prefix);
  if (!access_.authorization.empty()) request.headers.emplace_back("Authorization", access_.authorization);
  std::vector<std::string> failures;
  for (; failures.size() < clients_.size(); current_ = (current_ + 1) % clients_.size()) {
    lease_.Require();
    try {
      HttpResponse response = clients_[current_]->Call(request, timeout);
      if (IsOutOfService(response.status)) throw Refusal(response);
      if (!failures.empty()) log::Warning("{}; using {} instead", fmt::join(failures, "; "), access_.hosts[current_]);
      return response;
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) {
        throw Error(error.fault(), error.what(), "check 'ssl.truststore.location' and 'ssl.keystore.location'");
      }
      failures.emplace_back(error.what());
    }
  }
  throw Error(Fault::kTransient, fmt::format("{}", fmt::join(failures, "; ")));
}

Error Cluster::Refusal(const HttpResponse& response) const {
  const std::optional<json::Tree> body = json::Tree::Parse(response.body);
  const json::Tree* const error = body ? body->Find("error") : nullptr;
  const std::string reason = error != nullptr ? ReasonOf(*error) : Sample(response.body);
  const std::string message = fmt::format("{} answers with the status {}{}{}", access_.hosts[current_], response.status,
                                          reason.empty() ? "" : ": ", reason);
  if (IsPassingStatus(response.status)) return {Fault::kTransient, message};
  std::string hint = "check 'hosts' and 'connection.path-prefix'";
  if (response.status == 401) hint = "check 'username' and 'password'";
  if (response.status == 403) hint = "allow the user to write to the index";
  if (response.status == 413) hint = "lower 'sink.bulk-flush.max-size', or raise the server's http.max_content_length";
  return {Fault::kEnvironment, message, hint};
}

// The status 409 says that another writer has changed a document while the server was updating it.
bool IsPassingStatus(int status) { return status == 408 || status == 409 || status == 429 || status >= 500; }

std::string ReasonOf(const json::Tree& error) {
  if (error.kind != json::Tree::Kind::kObject) return Sample(error.text, kLongestReason);
  std::string reason = Sample(fmt::format("{}: {}", error.TextOf("type"), error.TextOf("reason")), kLongestReason);
  if (const json::Tree* const cause = error.Find("caused_by")) reason += "; caused by " + ReasonOf(*cause);
  return reason;
}

}  // namespace millrace::connectors::elasticsearch
