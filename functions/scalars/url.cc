#include <algorithm>

#include "core/text/number_text.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

using Part = std::optional<std::string_view>;

struct Url {
  std::string_view protocol;
  Part authority;
  Part user_info;
  std::string_view host;
  std::string_view file;  // The path and the query.
  std::string_view path;
  Part query;
  Part ref;
};

// Cuts the text at a separator, and returns what follows that.
Part CutAt(std::string_view& text, size_t separator) {
  if (separator == std::string_view::npos) return std::nullopt;
  const std::string_view rest = text.substr(separator + 1);
  text = text.substr(0, separator);
  return rest;
}

bool ParseAuthority(std::string_view authority, Url& url) {
  url.authority = authority;
  const size_t at = authority.find('@');
  if (at != authority.rfind('@')) return true;
  if (at != std::string_view::npos) url.user_info = authority.substr(0, at);
  url.host = authority.substr(at + 1);
  const size_t address_end = url.host.starts_with('[') ? url.host.find(']') : 0;
  if (address_end == std::string_view::npos) return false;
  const std::string_view port = CutAt(url.host, url.host.find(':', address_end)).value_or("");
  return port.empty() || ParseInteger<int32_t>(port).value_or(-2) >= -1;
}

// As java.net.URL reads it, which knows only these protocols.
std::optional<Url> ParseUrl(std::string_view text) {
  Url url;
  text = TrimBlanks(text);
  url.ref = CutAt(text, text.find('#'));
  const Part rest = CutAt(text, text.find(':'));
  for (const std::string_view protocol : {"http", "https", "ftp", "file", "mailto"}) {
    const auto same = [](char written, char lower) { return (written | 0x20) == lower; };
    if (std::equal(text.begin(), text.end(), protocol.begin(), protocol.end(), same)) url.protocol = protocol;
  }
  if (!rest || url.protocol.empty()) return std::nullopt;
  url.file = *rest;
  if (url.file.starts_with("//") && !url.file.starts_with("////")) {
    const auto ends_authority = [](char c) { return c == '/' || c == '?'; };
    const size_t end = std::find_if(url.file.begin() + 2, url.file.end(), ends_authority) - url.file.begin();
    if (!ParseAuthority(url.file.substr(2, end - 2), url)) return std::nullopt;
    url.file.remove_prefix(end);
  }
  url.path = url.file;
  url.query = CutAt(url.path, url.path.find('?'));
  return url;
}

Part UrlPart(std::string_view text, std::string_view name) {
  const std::optional<Url> url = ParseUrl(text);
  if (!url) return std::nullopt;
  if (name == "HOST") return url->host;
  if (name == "PATH") return url->path;
  if (name == "QUERY") return url->query;
  if (name == "REF") return url->ref;
  if (name == "PROTOCOL") return url->protocol;
  if (name == "FILE") return url->file;
  if (name == "AUTHORITY") return url->authority;
  return name == "USERINFO" ? url->user_info : std::nullopt;
}

Part UrlParameter(std::string_view text, std::string_view name, std::string_view key) {
  for (Part rest = name == "QUERY" ? UrlPart(text, name) : std::nullopt; rest;) {
    std::string_view pair = *rest;
    rest = CutAt(pair, pair.find('&'));
    if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) return pair.substr(key.size() + 1);
  }
  return std::nullopt;
}

}  // namespace

void RegisterUrl(Registry& r) {
  r.Add("PARSE_URL(url, part[, key])",
        "The URL's PROTOCOL, HOST, PATH, QUERY, REF, AUTHORITY, FILE or USERINFO, or one parameter of its QUERY.")
      .Scalar<&UrlPart>()
      .Scalar<&UrlParameter>();
}

}  // namespace millrace::functions
