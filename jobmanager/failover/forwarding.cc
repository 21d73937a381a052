#include "jobmanager/failover/forwarding.h"

#include "core/error.h"
#include "jobmanager/rest/wire.h"

namespace millrace {
namespace {

constexpr Millis kCallTimeout = 10s;
// Two standbys whose news is old must not pass a request back and forth.
constexpr const char* kForwardedMark = "x-millrace-forwarded";

// Hop-by-hop headers concern one connection, and each end sets its own.
void DropFraming(HttpHeaders& headers) {
  std::erase_if(headers, [](const auto& header) {
    const std::string& name = header.first;
    return name == "connection" || name == "content-length" || name == "transfer-encoding" || name == "expect";
  });
}

HttpResponse Unavailable(const std::string& reason) {
  return {502, ErrorToJson({Fault::kTransient, "this job manager is a standby, and " + reason,
                            "try again once a leader has been elected"})};
}

}  // namespace

HttpResponse ForwardToLeader(HttpRequest request, const std::string& leader, const Security& security) try {
  if (leader.empty() || !HeaderOf(request.headers, kForwardedMark).empty()) return Unavailable("knows of no leader");
  // Anything else would become part of the leader's host.
  if (!request.target.starts_with('/')) return {400, ErrorToJson({Fault::kQuery, "the target must begin with /"})};
  DropFraming(request.headers);
  request.headers.emplace_back(kForwardedMark, "true");
  HttpClient http((security.UsesTls() ? "https://" : "http://") + leader,
                  {.authorities = security.authorities, .server_name = security.server_name});
  HttpResponse response = http.Call(request, kCallTimeout);
  DropFraming(response.headers);
  response.content_type = HeaderOf(response.headers, "content-type");
  std::erase_if(response.headers, [](const auto& header) { return header.first == "content-type"; });
  return response;
} catch (const Error& error) {
  return Unavailable(error.what());
}

}  // namespace millrace
