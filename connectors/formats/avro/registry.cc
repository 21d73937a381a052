#include "connectors/formats/avro/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "connectors/formats/avro/schema.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text/number_text.h"
#include "io/retry.h"
#include "io/url.h"

namespace millrace::connectors::avro {
namespace {

using json::Tree;

constexpr Millis kCallTimeout = 10s;
constexpr Millis kProbeTimeout = 3s;
constexpr int kOk = 200;
constexpr int kNotFound = 404;
constexpr int kConflict = 409;

bool IsPassing(int status) { return status >= 500 || status == 408 || status == 429; }

// A proxy in front of a registry that is down may answer 404 too, but not with this code.
bool SaysNoSuchSchema(const Tree& body) { return body.TextOf("error_code") == "40403"; }

}  // namespace

Registry::Registry(RegistryOptions options) : options_(std::move(options)), authorization_(options_.authorization) {
  const TlsFiles tls = LoadForHttps(options_.tls);
  for (const std::string& url : options_.urls) servers_.push_back(std::make_unique<HttpClient>(url, tls));
}

Schema Registry::Fetch(int32_t id) {
  const Answer answer = Call({.method = "GET", .target = fmt::format("/schemas/ids/{}", id)});
  if (answer.status == kNotFound && SaysNoSuchSchema(answer.body)) {
    throw Error(Fault::kData, fmt::format("the schema registry at {} has no schema with the id {}", url(), id));
  }
  if (answer.status != kOk || answer.body.Find("schema") == nullptr) {
    throw Error(Fault::kEnvironment,
                fmt::format("{} does not answer as a schema registry does: status {}", url(), answer.status),
                "check the format's 'url' option");
  }
  if (const std::string_view type = answer.body.TextOf("schemaType"); !type.empty() && type != "AVRO") {
    throw Error(Fault::kData, fmt::format("schema {} in the registry is of {}, not of Avro", id, Sample(type)));
  }
  std::vector<std::string> referenced;
  if (const Tree* references = answer.body.Find("references")) FetchReferences(*references, 0, referenced);
  return Schema::Parse(answer.body.TextOf("schema"), referenced);
}

void Registry::FetchReferences(const Tree& references, int depth, std::vector<std::string>& texts) {
  constexpr int kDeepest = 20;
  if (depth > kDeepest) throw Error(Fault::kData, "the references of a schema in the registry nest too deep");
  for (const Tree& reference : references.items) {
    const std::string target = fmt::format("/subjects/{}/versions/{}", PercentEncoded(reference.TextOf("subject")),
                                           PercentEncoded(reference.TextOf("version")));
    const Answer answer = Call({.method = "GET", .target = target + "?deleted=true"});
    if (answer.status != kOk) {
      throw Error(Fault::kEnvironment, fmt::format("the schema registry at {} lacks {}", url(), target));
    }
    const std::string text(answer.body.TextOf("schema"));
    if (std::find(texts.begin(), texts.end(), text) != texts.end()) continue;
    if (const Tree* further = answer.body.Find("references")) FetchReferences(*further, depth + 1, texts);
    texts.push_back(text);
  }
}

int32_t Registry::Identify(const std::string& subject, const Schema& schema, bool registers) {
  const Tree body{.kind = Tree::Kind::kObject, .items = {{Tree::Kind::kString, "schema", schema.text()}}};
  const Answer answer = Call({.method = "POST",
                              .target = "/subjects/" + PercentEncoded(subject) + (registers ? "/versions" : ""),
                              .body = body.ToString()});
  const std::optional<int32_t> id = ParseInteger<int32_t>(answer.body.TextOf("id"));
  if (answer.status == kOk && id) return *id;
  const std::string reason = Sample(answer.body.TextOf("message"), 500);
  if (answer.status == kConflict) {
    throw Error(Fault::kEnvironment,
                fmt::format("the table's schema is incompatible with subject {} in the schema registry at {}: {}",
                            subject, url(), reason),
                "change the columns, give the format's 'schema' option, or relax the subject's compatibility");
  }
  throw Error(Fault::kEnvironment,
              fmt::format("the schema registry at {} {} the table's schema for subject {}: status {} {}", url(),
                          registers ? "refused" : "does not have", subject, answer.status, reason));
}

bool Registry::Answers() {
  if (TryCall({.method = "GET", .target = "/schemas/types"}, kProbeTimeout)) return true;
  log::Warning("the schema registry is down, and the job will wait for it: {}", problem_);
  return false;
}

Registry::Answer Registry::Call(HttpRequest request) {
  bool has_warned = false;
  std::optional<Answer> answer;
  const RetryPolicy policy{.limit = options_.retry_time, .goes_on = [&] { return options_.lease.IsHeld(); }};
  Retry(policy, [&] {
    answer = TryCall(request, kCallTimeout);
    if (answer) return;
    if (!std::exchange(has_warned, true)) log::Warning("the schema registry is down, and is tried again: {}", problem_);
    throw Error(Fault::kTransient, "the schema registry is down: " + problem_);
  });
  if (answer->status != 403) return *std::move(answer);
  throw Error(Fault::kEnvironment,
              fmt::format("the schema registry at {} does not let this user reach {}", url(), request.target));
}

const std::string& Registry::Authorization() {
  if (!options_.token_endpoint || WallTime::Now() < renew_at_) return authorization_;
  try {
    const BearerToken token = FetchToken(*options_.token_endpoint);
    authorization_ = "Bearer " + token.value;
    expires_at_ = token.expires_at;
  } catch (const Error& error) {
    if (WallTime::Now() >= expires_at_) throw;
    log::Warning("cannot renew the login to the schema registry: {}", error.what());
  }
  renew_at_ = expires_at_ - (expires_at_ - WallTime::Now()) / 2;
  return authorization_;
}

std::optional<Registry::Answer> Registry::TryCall(HttpRequest request, Millis timeout) {
  const bool reuses_token = WallTime::Now() < renew_at_;
  try {
    if (const std::string& value = Authorization(); !value.empty())
      request.headers.emplace_back("Authorization", value);
  } catch (const Error& error) {
    if (error.fault() != Fault::kTransient) throw error.Within("logging in to the schema registry");
    problem_ = error.what();
    return std::nullopt;
  }
  request.headers.insert(request.headers.end(), options_.headers.begin(), options_.headers.end());
  for (size_t tried = 0; tried < servers_.size(); ++tried, current_ = (current_ + 1) % servers_.size()) {
    HttpResponse response;
    try {
      response = servers_[current_]->Call(request, timeout / std::ssize(servers_));
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) {
        throw Error(error.fault(), error.what(),
                    "check the format's 'ssl.truststore.location' and 'ssl.keystore.location'");
      }
      problem_ = error.what();
      continue;
    }
    if (response.status == 401 && reuses_token) {
      // The token may have been revoked. The next try gets a new one.
      renew_at_ = {};
      expires_at_ = {};
      problem_ = fmt::format("{} no longer takes the token", url());
      return std::nullopt;
    }
    if (response.status == 401) {
      throw Error(Fault::kEnvironment, fmt::format("the schema registry at {} refused the login", url()),
                  "check the format's 'basic-auth.user-info', 'bearer-auth.token' or 'properties.bearer.auth.*'");
    }
    if (!IsPassing(response.status)) return Answer{response.status, Tree::Parse(response.body).value_or(Tree())};
    problem_ = fmt::format("{} answered with status {}", url(), response.status);
  }
  return std::nullopt;
}

}  // namespace millrace::connectors::avro
