#include "io/s3/signature.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>
#include <span>

#include "io/url.h"

namespace millrace::s3 {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* Bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string Hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

std::string HexHash(std::string_view text) {
  Digest digest{};
  SHA256(Bytes(text), text.size(), digest.data());
  return Hex(digest);
}

Digest Hmac(std::span<const unsigned char> key, std::string_view text) {
  Digest digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(text), text.size(), digest.data(), nullptr);
  return digest;
}

}  // namespace

std::string EncodePath(std::string_view path) {
  const size_t slash = path.find('/');
  if (slash == std::string_view::npos) return PercentEncoded(path);
  return PercentEncoded(path.substr(0, slash)) + "/" + EncodePath(path.substr(slash + 1));
}

HttpRequest Sign(const Request& request, const std::string& host, const std::string& path, const std::string& region,
                 const Credentials& credentials, Millis now) {
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now / 1000));
  const std::string day = time.substr(0, time.find('T'));
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string body_hash = HexHash(request.body);

  std::vector<std::string> parameters;
  for (const auto& [name, value] : request.query) parameters.push_back(name + "=" + PercentEncoded(value));
  const std::string query = fmt::to_string(fmt::join(parameters, "&"));
  HttpRequest http{request.method, EncodePath(path) + (query.empty() ? "" : "?") + query, std::string(request.body)};

  Fields headers = request.headers;
  headers.insert({{"host", host}, {"x-amz-content-sha256", body_hash}, {"x-amz-date", time}});
  if (!credentials.session_token.empty()) headers["x-amz-security-token"] = credentials.session_token;
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
    http.headers.emplace_back(name, value);
  }

  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, EncodePath(path), query, lines, names, body_hash);
  const std::string secret = "AWS4" + credentials.secret_key;
  const Digest key = Hmac(Hmac(Hmac(Hmac({Bytes(secret), secret.size()}, day), region), "s3"), "aws4_request");
  const Digest signature = Hmac(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, HexHash(canonical)));
  http.headers.emplace_back("Authorization",
                            fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                        credentials.access_key, scope, names, Hex(signature)));
  return http;
}

}  // namespace millrace::s3
