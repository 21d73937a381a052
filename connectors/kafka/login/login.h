#pragma once

#include <string>
#include <variant>

#include "connectors/security/oauth.h"
#include "core/settings/settings.h"

// The SASL logins whose credentials expire, as a table's properties describe them. They hold secrets.
namespace millrace::connectors::kafka {

struct OAuthLogin {
  TokenEndpoint endpoint;
  OptionMap extensions;  // Sent to the broker beside the token.
};

// Amazon MSK's IAM access control. What is empty is left to the AWS SDK.
struct MskLogin {
  std::string region;
  std::string profile;

  std::string role_arn;
  std::string role_session_name;
  std::string role_external_id;
  std::string sts_region;
  // Credentials that serve only to assume the role.
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
};

// With neither file, it uses the ticket cache of the user who runs the process.
struct KerberosLogin {
  std::string principal;
  std::string keytab;
  std::string ticket_cache;
  bool is_of_process = false;  // Whether the table leaves the login to the `security.kerberos.login.*` settings.
};

// The first stands for no login, or a password, which librdkafka needs no help with.
using Login = std::variant<std::monostate, OAuthLogin, MskLogin, KerberosLogin>;

}  // namespace millrace::connectors::kafka
