#include "io/url.h"

#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "io/url_parser.h"

namespace millrace {

std::string PercentEncoded(std::string_view text) { return boost::urls::encode(text, boost::urls::unreserved_chars); }

std::string PercentDecoded(std::string_view text) {
  const std::string escaped = WithStrayBytesEscaped(text);
  return boost::urls::pct_string_view(escaped).decode();
}

std::string JoinHostPort(const std::string& host, int port) {
  return (host.find(':') != std::string::npos ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

}  // namespace millrace
