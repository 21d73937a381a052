#include "io/url_parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <boost/url/grammar/lut_chars.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/parse_query.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <boost/url/url.hpp>

#include "io/url.h"

namespace millrace {
namespace {

namespace urls = boost::urls;

OptionMap Decoded(const urls::params_encoded_view& parameters) {
  urls::encoding_opts as_form;
  as_form.space_as_plus = true;
  OptionMap decoded;
  for (const urls::param_pct_view parameter : parameters) {
    if (!parameter.key.empty()) decoded[parameter.key.decode(as_form)] = parameter.value.decode(as_form);
  }
  return decoded;
}

std::string WithUserInfoEscaped(std::string_view url) {
  const size_t scheme_end = url.find("://");
  const size_t at = url.rfind('@');
  if (at == std::string_view::npos || scheme_end > at) return std::string(url);
  const size_t begin = scheme_end + 3;
  const std::string user_info = absl::StrReplaceAll(WithStrayBytesEscaped(url.substr(begin, at - begin)),
                                                    {{"/", "%2F"}, {"?", "%3F"}, {"@", "%40"}});
  return std::string(url).replace(begin, at - begin, user_info);
}

}  // namespace

std::optional<ParsedUrl> ParseUrl(std::string_view text) {
  const std::string escaped = WithUserInfoEscaped(text);
  const auto url = urls::parse_uri(escaped);
  if (!url || url->encoded_host().empty()) return std::nullopt;
  return ParsedUrl{.scheme = absl::AsciiStrToLower(std::string(url->scheme())),
                   .user_info = url->has_userinfo() ? std::optional(url->userinfo()) : std::nullopt,
                   .host = url->host_address(),
                   .host_is_address = url->host_type() != urls::host_type::name,
                   .port = url->port(),
                   .resource = std::string(url->encoded_resource()),
                   .without_user = urls::url(*url).remove_userinfo().buffer()};
}

std::optional<ParsedUrl> ParseHostAndPort(std::string_view text) {
  std::optional<ParsedUrl> url = ParseUrl("any://" + std::string(text));
  if (!url || url->user_info || !url->resource.empty()) return std::nullopt;
  return url;
}

OptionMap ParseQuery(std::string_view text) {
  const std::string escaped = WithStrayBytesEscaped(text);
  return Decoded(urls::parse_query(escaped).value());
}

std::optional<RequestTarget> ParseRequestTarget(std::string_view text) {
  const std::string escaped = WithStrayBytesEscaped(text);
  const auto url = urls::parse_origin_form(escaped);
  if (!url) return std::nullopt;
  RequestTarget target{.query = Decoded(url->encoded_params())};
  for (const std::string& segment : url->segments()) {
    if (!segment.empty()) target.segments.push_back(segment);
  }
  return target;
}

std::string WithStrayBytesEscaped(std::string_view text) {
  constexpr auto kAllowed = urls::pchars + urls::grammar::lut_chars("/?");
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    if (kAllowed(text[at]) || (text[at] == '%' && urls::make_pct_string_view(text.substr(at, 3)))) {
      escaped += text[at];
    } else {
      escaped += PercentEncoded(text.substr(at, 1));
    }
  }
  return escaped;
}

}  // namespace millrace
