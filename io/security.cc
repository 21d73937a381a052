#include "io/security.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "core/error.h"
#include "core/log.h"
#include "core/settings/process_settings.h"
#include "io/file.h"
#include "io/tls_identity.h"

namespace millrace {
namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 4096;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string CheckedToken(std::string token, const std::string& source) {
  absl::StripAsciiWhitespace(&token);
  if (token.size() < kShortestToken || token.size() > kLongestToken ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    throw Error(
        Fault::kEnvironment,
        fmt::format("the token in {} must be {} to {} visible ASCII characters", source, kShortestToken, kLongestToken),
        "make one with `openssl rand -hex 32`");
  }
  return token;
}

// Empty if neither the file nor the variable is given.
std::string ReadToken(const std::string& path, const char* variable) {
  if (!path.empty()) return CheckedToken(LocalFileSystem().ReadAll(path), path);
  const std::string token = Variable(variable);
  return token.empty() ? token : CheckedToken(token, variable);
}

// A list that is set but empty must not read as "no limit", so it keeps one item that matches nothing.
std::vector<std::string> ListOf(const Settings& settings, const TextSetting& list) {
  std::vector<std::string> items = absl::StrSplit(settings.Get(list), ';', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  if (items.empty() && settings.IsSet(list)) items.emplace_back();
  return items;
}

std::array<unsigned char, SHA256_DIGEST_LENGTH> Digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

bool IsLoopbackAddress(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

}  // namespace

Security Security::Take(Settings& settings) {
  const auto text = [&](const TextSetting& wanted) { return std::string(settings.Get(wanted)); };
  Security security{.allows_anonymous = settings.Get(setting::kAllowAnonymous),
                    .allowed_hosts = ListOf(settings, setting::kAllowedHosts),
                    .certificate = text(setting::kTlsCertificate),
                    .key = text(setting::kTlsKey),
                    .authorities = text(setting::kTlsAuthorities),
                    .server_name = text(setting::kTlsServerName),
                    .readable_paths = ListOf(settings, setting::kReadablePaths),
                    .writable_paths = ListOf(settings, setting::kWritablePaths)};
  if (security.authorities.empty()) security.authorities = Variable("MILLRACE_CA_FILE");
  if (security.certificate.empty() != security.key.empty()) {
    throw Error(Fault::kEnvironment, "millrace.security.tls.certificate and millrace.security.tls.key go together");
  }
  const std::string token_file = text(setting::kTokenFile);
  const std::string rpc_token_file = text(setting::kRpcTokenFile);
  const std::string read_token_file = text(setting::kReadTokenFile);
  security.token = ReadToken(token_file, "MILLRACE_TOKEN");
  security.read_token = ReadToken(read_token_file, "MILLRACE_READ_TOKEN");
  security.rpc_token = ReadToken(rpc_token_file, "MILLRACE_RPC_TOKEN");
  if (security.rpc_token.empty()) security.rpc_token = security.token;
  security.secret_files = {token_file, read_token_file, rpc_token_file, security.key};
  for (const OptionMap entries = settings.entries(); const auto& [key, value] : entries) {
    if (key.starts_with(kSecurityPrefix)) settings.Reset(key);
  }
  return security;
}

void Security::CheckListening(const std::string& host, const std::string& guard) const {
  if (UsesTls()) TlsIdentity(certificate, key);
  if (!authorities.empty()) LocalFileSystem().ReadAll(authorities);
  if (IsLoopback(host)) return;
  if (!guard.empty()) {
    if (!UsesTls())
      log::Warning("listening on {} without TLS: the token and all data cross the network in clear", host);
  } else if (allows_anonymous) {
    log::Warning("listening on {} without a token: whoever can reach this process can run jobs as its user", host);
  } else {
    throw Error(Fault::kEnvironment, fmt::format("refusing to listen on {} without a token", Sample(host)),
                "set MILLRACE_TOKEN or -D millrace.security.token-file=FILE, or, on a network that you trust, "
                "-D millrace.security.allow-anonymous=true");
  }
}

void Security::CheckTokensDiffer() const {
  if (!token.empty() && rpc_token == token) {
    throw Error(
        Fault::kEnvironment,
        "task managers need a token of their own, or a client could join as one and be sent other jobs' secrets",
        "give a second token to the job manager and the task managers, in MILLRACE_RPC_TOKEN or with "
        "-D millrace.security.rpc-token-file=FILE");
  }
  if (!read_token.empty() && (token.empty() || read_token == token || read_token == rpc_token)) {
    throw Error(Fault::kEnvironment,
                "the read-only token needs a cluster's token beside it, and must differ from both others",
                "make each with `openssl rand -hex 32`");
  }
}

bool CarriesToken(std::string_view authorization, std::string_view token) {
  constexpr std::string_view kScheme = "bearer ";
  if (absl::AsciiStrToLower(std::string(authorization.substr(0, kScheme.size()))) != kScheme) return false;
  return CRYPTO_memcmp(Digest(authorization.substr(kScheme.size())).data(), Digest(token).data(),
                       SHA256_DIGEST_LENGTH) == 0;
}

bool IsLoopback(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    if (!IsLoopbackAddress(found->ai_addr)) return false;
  }
  return true;
}

}  // namespace millrace
