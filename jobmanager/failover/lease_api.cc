#include "jobmanager/failover/lease_api.h"

#include <fmt/chrono.h>

#include <cstdlib>

#include "core/error.h"
#include "core/settings/process_settings.h"
#include "io/file.h"
#include "io/url.h"
#include "jobmanager/rest/json.h"

namespace millrace {
namespace {

constexpr int kMissing = 404;
constexpr int kConflict = 409;

std::string ServerUrl() {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr) {
    throw Error(Fault::kEnvironment, "high-availability.type is kubernetes, but this process is not in a pod",
                "outside one, set KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT and "
                "millrace.kubernetes.service-account-dir");
  }
  return "https://" +
         JoinHostPort(host, static_cast<int>(ParseIntOption("KUBERNETES_SERVICE_PORT", port, 1, UINT16_MAX)));
}

std::string ReadLine(const std::string& path) {
  const std::string text = LocalFileSystem().ReadAll(path);
  return text.substr(0, text.find_first_of("\r\n"));
}

std::string TimeNow() {
  const int64_t now = WallTime::Now().millis();
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}000Z", fmt::gmtime(now / 1000), now % 1000);
}

LeaseApi::Record RecordOf(const std::string& body) try {
  const Json lease = Json::parse(body);
  const Json spec = lease.value("spec", Json::object());
  return {lease.at("metadata").at("resourceVersion"), spec.value("holderIdentity", ""),
          std::chrono::seconds(spec.value("leaseDurationSeconds", int64_t{0})), body};
} catch (const Json::exception&) {
  throw Error(Fault::kTransient, "the answer from the Kubernetes API is not a Lease: " + Sample(body));
}

}  // namespace

LeaseApi::LeaseApi(const Settings& settings, Millis call_timeout)
    : account_directory_(settings.Get(setting::kServiceAccountDirectory)),
      name_(settings.Get(setting::kKubernetesClusterId)),
      call_timeout_(call_timeout),
      http_(ServerUrl(), {.authorities = account_directory_ + "/ca.crt"}) {
  const std::string chosen(settings.Get(setting::kKubernetesNamespace));
  collection_ = fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                            PercentEncoded(chosen.empty() ? ReadLine(account_directory_ + "/namespace") : chosen));
}

LeaseApi::Record LeaseApi::Read() {
  const HttpResponse response = Call("GET", collection_ + "/" + PercentEncoded(name_));
  return response.status == kMissing ? Record() : RecordOf(response.body);
}

std::optional<LeaseApi::Record> LeaseApi::Write(const Record& seen, const std::string& holder, Millis duration) {
  const bool exists = !seen.version.empty();
  Json lease = exists
                   ? Json::parse(seen.whole)
                   : Json{{"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}, {"metadata", {{"name", name_}}}};
  Json& spec = lease["spec"];
  spec["holderIdentity"] = holder;
  spec["leaseDurationSeconds"] = std::chrono::ceil<std::chrono::seconds>(duration).count();
  spec["renewTime"] = TimeNow();
  if (!holder.empty() && holder != seen.holder) {
    spec["acquireTime"] = TimeNow();
    spec["leaseTransitions"] = spec.value("leaseTransitions", 0) + 1;
  }
  const HttpResponse response = exists ? Call("PUT", collection_ + "/" + PercentEncoded(name_), Dump(lease))
                                       : Call("POST", collection_, Dump(lease));
  return response.status == kConflict ? std::nullopt : std::optional(RecordOf(response.body));
}

// The token is read each time, because Kubernetes replaces it.
HttpResponse LeaseApi::Call(const std::string& method, const std::string& target, std::string body) {
  const HttpHeaders headers{{"Authorization", "Bearer " + ReadLine(account_directory_ + "/token")}};
  HttpResponse response = http_.Call({method, target, std::move(body), headers}, call_timeout_);
  const int status = response.status;
  if (status < 300 || status == kConflict || (status == kMissing && method == "GET")) return response;
  const Json answer = Json::parse(response.body, nullptr, false);
  throw Error(status >= 500 || status == 429 || status == 401 ? Fault::kTransient : Fault::kEnvironment,
              fmt::format("the Kubernetes API answers {} about the Lease {}: {}", status, Sample(name_),
                          Sample(answer.is_object() ? answer.value("message", "") : response.body, 400)),
              status == 403 ? "the service account must be allowed to get and update it, or to create it" : "");
}

}  // namespace millrace
