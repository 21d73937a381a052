#pragma once

#include <string>
#include <string_view>

#include "connectors/security/tls_stores.h"
#include "core/time/clock.h"

// OAuth's client credentials grant (RFC 6749, section 4.4), by which the clients of Kafka and Iceberg get their tokens.
namespace millrace::connectors {

struct TokenEndpoint {
  std::string url;  // An http or https URL, or the file: URL of a token that another program keeps fresh.
  std::string client_id;
  std::string client_secret;
  std::string scope;
  bool encodes_client = false;  // Whether the id and the secret are percent-encoded, as the RFC asks and Java does not.
  TlsStores tls;
  bool puts_client_in_form = false;  // As Iceberg's clients do, and not in a header.

  bool is_file() const { return url.starts_with("file:"); }
};

struct BearerToken {
  std::string value;
  WallTime expires_at;
};

// Throws unless the value of the option can be a TokenEndpoint's URL.
void CheckTokenUrl(std::string_view key, const std::string& url);

// Throws kTransient if the endpoint is down, and kEnvironment if it refuses. No error shows a secret.
BearerToken FetchToken(const TokenEndpoint& endpoint);

}  // namespace millrace::connectors
