#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <curl/curl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include "core/error.h"
#include "core/process/installation.h"
#include "io/http.h"

namespace millrace {
namespace {

constexpr long kConnectTimeoutMillis = 5000;
constexpr std::string_view kHttps = "https://";

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

size_t AppendToString(char* data, size_t size, size_t count, void* text) {
  static_cast<std::string*>(text)->append(data, size * count);
  return size * count;
}

HttpHeaders ReceivedHeaders(CURL* curl) {
  HttpHeaders headers;
  for (curl_header* each = nullptr; (each = curl_easy_nextheader(curl, CURLH_HEADER, -1, each)) != nullptr;) {
    headers.emplace_back(absl::AsciiStrToLower(each->name), each->value);
  }
  return headers;
}

// libcurl computes the signature. Some services also want the body's hash in a header.
void Sign(const AwsSigning& signing, std::string_view body, CURL* curl, curl_slist* headers) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(body.data()), body.size(), hash.data());
  curl_slist_append(headers, fmt::format("x-amz-content-sha256: {:02x}", fmt::join(hash, "")).c_str());
  if (!signing.session_token.empty()) {
    curl_slist_append(headers, ("x-amz-security-token: " + signing.session_token).c_str());
  }
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:{}", signing.region, signing.service).c_str());
  curl_easy_setopt(curl, CURLOPT_USERNAME, signing.access_key.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, signing.secret_key.c_str());
}

}  // namespace

std::string_view HeaderOf(const HttpHeaders& headers, std::string_view name) {
  for (const auto& [each, value] : headers) {
    if (absl::EqualsIgnoreCase(each, {name.data(), name.size()})) return value;
  }
  return {};
}

HttpClient::HttpClient(std::string base_url, TlsFiles tls)
    : base_url_(std::move(base_url)), tls_(std::move(tls)), curl_(curl_easy_init()) {
  if (curl_ == nullptr) throw Error(Fault::kEnvironment, "libcurl cannot start");
}

HttpClient::~HttpClient() { curl_easy_cleanup(curl_); }

HttpResponse HttpClient::Call(const HttpRequest& request, Millis timeout, const std::optional<AwsSigning>& signing) {
  const HeaderList headers(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  if (HeaderOf(request.headers, "Content-Type").empty())
    curl_slist_append(headers.get(), "Content-Type: application/json");
  for (const auto& [name, value] : request.headers) {
    curl_slist_append(headers.get(), fmt::format("{}: {}", name, value).c_str());
  }
  HttpResponse response;
  curl_easy_reset(curl_);
  if (signing) Sign(*signing, request.body, curl_, headers.get());
  const bool is_renamed = !tls_.server_name.empty() && base_url_.starts_with(kHttps);
  const HeaderList dialled(
      is_renamed ? curl_slist_append(nullptr, ("::" + base_url_.substr(kHttps.size())).c_str()) : nullptr,
      curl_slist_free_all);
  curl_easy_setopt(curl_, CURLOPT_CONNECT_TO, dialled.get());
  if (is_renamed) curl_easy_setopt(curl_, CURLOPT_PROXY, "");
  const std::string base = is_renamed ? std::string(kHttps) + tls_.server_name : base_url_;
  curl_easy_setopt(curl_, CURLOPT_URL, (base + request.target).c_str());
  curl_easy_setopt(curl_, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl_, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl_, CURLOPT_HTTPHEADER, headers.get());
  if (request.method == "HEAD") curl_easy_setopt(curl_, CURLOPT_NOBODY, 1L);
  if (!request.body.empty() || request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(curl_, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(curl_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  curl_easy_setopt(curl_, CURLOPT_WRITEFUNCTION, AppendToString);
  curl_easy_setopt(curl_, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl_, CURLOPT_NOSIGNAL, 1L);
  if (goes_on) {
    const curl_xferinfo_callback must_stop = [](void* client, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
      return static_cast<HttpClient*>(client)->goes_on() ? 0 : 1;
    };
    curl_easy_setopt(curl_, CURLOPT_XFERINFOFUNCTION, must_stop);
    curl_easy_setopt(curl_, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 0L);
  }
  curl_easy_setopt(curl_, CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMillis);
  curl_easy_setopt(curl_, CURLOPT_TIMEOUT_MS, static_cast<long>(timeout.count()));
  curl_easy_setopt(curl_, CURLOPT_CAINFO,
                   (tls_.authorities.empty() ? SystemAuthoritiesFile() : tls_.authorities).c_str());
  if (!tls_.authorities_pem.empty()) {
    curl_blob authorities{tls_.authorities_pem.data(), tls_.authorities_pem.size(), CURL_BLOB_COPY};
    curl_easy_setopt(curl_, CURLOPT_CAINFO_BLOB, &authorities);  // The blob overrides the CA file.
  }
  if (!tls_.identity.empty()) {
    curl_easy_setopt(curl_, CURLOPT_SSLCERT, tls_.identity.c_str());
    curl_easy_setopt(curl_, CURLOPT_SSLCERTTYPE, tls_.identity_is_pkcs12 ? "P12" : "PEM");
    curl_easy_setopt(curl_, CURLOPT_KEYPASSWD, tls_.identity_password.c_str());
  }
  // libcurl would send even a loopback call to `http_proxy`.
  for (const char* loopback : {"://localhost", "://127.0.0.1", "://[::1]"}) {
    if (base_url_.find(loopback) != std::string::npos)
      curl_easy_setopt(curl_, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
  }
  if (const CURLcode code = curl_easy_perform(curl_); code != CURLE_OK) {
    const bool is_lasting =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CERTPROBLEM;
    throw Error(is_lasting ? Fault::kEnvironment : Fault::kTransient,
                fmt::format("cannot reach {}: {}", base_url_, curl_easy_strerror(code)));
  }
  long status = 0;
  curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  response.headers = ReceivedHeaders(curl_);
  return response;
}

}  // namespace millrace
