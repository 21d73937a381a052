#pragma once

#include "connectors/iceberg/catalogs/catalog_options.h"
#include "connectors/iceberg/spec/json.h"
#include "connectors/security/oauth.h"
#include "io/http.h"

namespace millrace::connectors::iceberg {

// Requests to a REST catalog, with its configuration and its login.
class RestClient {
 public:
  static constexpr int kNotFound = 404;
  static constexpr int kConflict = 409;

  explicit RestClient(CatalogOptions options) : options_(std::move(options)) {}

  // `path` follows the catalog's prefix. Gives nothing for the expected status, and throws for any other failure.
  std::optional<Json> Call(const std::string& method, const std::string& path, const Json& body = {},
                           int expected_status = 0);

  // The client's own, with what the server has added. Requires that a call has been made.
  const OptionMap& properties() const { return options_.properties; }

 private:
  void Configure();
  std::optional<Json> Send(const std::string& method, const std::string& target, const Json& body, int expected_status);
  HttpHeaders Headers();
  std::optional<AwsSigning> Signing() const;

  CatalogOptions options_;
  std::string uri_;
  std::optional<HttpClient> http_;
  bool is_configured_ = false;
  BearerToken token_;
  WallTime renew_token_at_;
};

}  // namespace millrace::connectors::iceberg
