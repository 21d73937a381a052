#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/settings.h"

// Takes URLs apart, and decodes each %XX in the parts. People write passwords into URLs as they are, so a byte that
// should have been escaped stands for itself, as does a percent sign that no two hexadecimal digits follow.
namespace millrace {

// SCHEME://USER_INFO@HOST:PORT/PATH?QUERY
struct ParsedUrl {
  std::string scheme;                    // In lower case.
  std::optional<std::string> user_info;  // All that comes before the last @.
  std::string host;                      // Without the brackets of an IPv6 address.
  bool host_is_address = false;
  std::string port;
  std::string resource;      // All that follows the port, still encoded.
  std::string without_user;  // The whole URL but for the user info, still encoded.
};

// Nothing if the text is not a URL with a host.
std::optional<ParsedUrl> ParseUrl(std::string_view text);
// Parses HOST or HOST:PORT, with nothing before or after.
std::optional<ParsedUrl> ParseHostAndPort(std::string_view text);

// NAME=VALUE&NAME=VALUE, where a plus stands for a space. Of equal names, the last counts.
OptionMap ParseQuery(std::string_view text);

// What an HTTP request asks for: /SEGMENT/SEGMENT?QUERY
struct RequestTarget {
  std::vector<std::string> segments;  // Without the empty ones.
  OptionMap query;
};

// Nothing if the text does not begin with a slash.
std::optional<RequestTarget> ParseRequestTarget(std::string_view text);

// With %XX for each byte that a URL's path or query may not hold. An escape that is there already is kept.
std::string WithStrayBytesEscaped(std::string_view text);

}  // namespace millrace
