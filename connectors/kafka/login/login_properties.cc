#include "connectors/kafka/login/login_properties.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "connectors/kafka/login/jaas.h"
#include "connectors/security/secrets.h"
#include "core/error.h"
#include "io/confinement.h"
#include "io/file.h"

namespace millrace::connectors::kafka {
namespace {

constexpr std::string_view kMechanism = "sasl.mechanism";
constexpr std::string_view kJaas = "sasl.jaas.config";
constexpr std::string_view kLoginHandler = "sasl.login.callback.handler.class";
constexpr std::string_view kClientHandler = "sasl.client.callback.handler.class";
constexpr std::string_view kServiceName = "sasl.kerberos.service.name";
constexpr std::string_view kTokenUrl = "sasl.oauthbearer.token.endpoint.url";
constexpr std::string_view kClientId = "sasl.oauthbearer.client.credentials.client.id";
constexpr std::string_view kClientSecret = "sasl.oauthbearer.client.credentials.client.secret";
constexpr std::string_view kScope = "sasl.oauthbearer.scope";
constexpr std::string_view kEncodesClient = "sasl.oauthbearer.header.urlencode";
constexpr std::string_view kRetriever = "sasl.oauthbearer.jwt.retriever.class";

constexpr std::string_view kNames[] = {kMechanism,   kJaas,          kLoginHandler, kClientHandler,
                                       kServiceName, kTokenUrl,      kClientId,     kClientSecret,
                                       kScope,       kEncodesClient, kRetriever};

constexpr std::string_view kMskOAuthHandler = "IAMOAuthBearerLoginCallbackHandler";

std::string Key(std::string_view name) { return fmt::format("properties.{}", name); }

// As in b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com. Empty for brokers that go by other names.
std::string RegionOf(const std::string& brokers) {
  std::string region;
  RE2::PartialMatch(brokers, R"(\.kafka(?:-serverless)?\.([a-z0-9-]+)\.(?:amazonaws\.com|api\.aws))", &region);
  return region;
}

class LoginReader {
 public:
  LoginReader(Options& options, KafkaProperties& properties) : options_(options), properties_(properties) {}

  void Read() {
    // No class is loaded. The well-known ones only say which login is meant.
    RequireClass(kLoginHandler, {"OAuthBearerLoginCallbackHandler", kMskOAuthHandler});
    RequireClass(kClientHandler,
                 {"SaslClientCallbackHandler", "KerberosClientCallbackHandler", "OAuthBearerSaslClientCallbackHandler",
                  "IAMClientCallbackHandler", kMskOAuthHandler});
    RequireClass(kRetriever, {"DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"});
    const auto protocol = properties_.client.find("security.protocol");
    if (protocol == properties_.client.end() || !Lowercase(protocol->second).starts_with("sasl")) return;

    const std::string mechanism = options_.Text(Key(kMechanism)).value_or("GSSAPI");
    const bool has_password = mechanism == "PLAIN" || mechanism == "SCRAM-SHA-256" || mechanism == "SCRAM-SHA-512";
    if (!has_password && mechanism != "GSSAPI" && mechanism != "OAUTHBEARER" && mechanism != "AWS_MSK_IAM") {
      RefuseValue(Key(kMechanism), mechanism,
                  "use 'PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER', 'AWS_MSK_IAM' or 'GSSAPI'");
    }
    // MSK takes the same signature by either mechanism, on the same port.
    properties_.client["sasl.mechanism"] = mechanism == "AWS_MSK_IAM" ? "OAUTHBEARER" : mechanism;
    if (MentionsSecret(Text(kJaas))) return;  // The task parses it again, with the secret in place.
    jaas_ = Jaas::Parse(Text(kJaas));

    if (has_password) {
      ReadPassword();
    } else if (mechanism == "GSSAPI") {
      properties_.login = ReadKerberos();
    } else if (mechanism == "AWS_MSK_IAM" || SimpleName(Text(kLoginHandler)) == kMskOAuthHandler) {
      properties_.login = ReadMsk();
    } else {
      properties_.login = ReadOAuth();
    }
  }

 private:
  std::string Text(std::string_view name) { return options_.Text(Key(name)).value_or(""); }

  // A property, or else the JAAS option that older clients have in its place.
  std::string TextOr(std::string_view name, std::string_view jaas_option) {
    return options_.Text(Key(name)).value_or(jaas_.Text(jaas_option));
  }

  std::string PathIn(std::string_view jaas_option) const {
    const std::string path = jaas_.Text(jaas_option);
    if (path.empty()) return "";
    CheckAllowed(path, PathUse::kRead, fmt::format("the {} that option '{}' names", jaas_option, Key(kJaas)));
    return LocalPath(path);
  }

  void RequireClass(std::string_view name, std::initializer_list<std::string_view> known) {
    const std::string given = Text(name);
    if (!given.empty() && std::ranges::find(known, SimpleName(given)) == known.end()) {
      RefuseValue(Key(name), given,
                  "Millrace loads no Java classes, and knows only " + Alternatives({known.begin(), known.end()}));
    }
  }

  void ReadPassword() {
    if (jaas_.IsTrue("tokenauth")) {
      throw BadOption(Key(kJaas), Error(Fault::kUnsupported,
                                        fmt::format("option '{}': delegation tokens are not supported", Key(kJaas))));
    }
    for (const std::string name : {"username", "password"}) {
      if (jaas_.options.contains(name)) properties_.client["sasl." + name] = jaas_.Text(name);
      if (!properties_.client.contains("sasl." + name)) {
        RejectOption(Key(kJaas), "must give a user name and a password",
                     "write it as '...PlainLoginModule required username=\"NAME\" password=\"...\";'");
      }
    }
  }

  KerberosLogin ReadKerberos() {
    const std::string service = TextOr(kServiceName, "serviceName");
    properties_.client["sasl.kerberos.service.name"] = service.empty() ? "kafka" : service;
    properties_.client["sasl.kerberos.min.time.before.relogin"] = "0";  // Otherwise librdkafka runs kinit in a shell.
    if (Text(kJaas).empty()) return {.is_of_process = true};
    if (jaas_.module != "Krb5LoginModule") {
      RejectOption(Key(kJaas), "must name Krb5LoginModule while the mechanism is GSSAPI, which is the default",
                   fmt::format("set '{}'", Key(kMechanism)));
    }
    KerberosLogin login{
        .principal = jaas_.Text("principal"), .keytab = PathIn("keyTab"), .ticket_cache = PathIn("ticketCache")};
    if (login.keytab.empty() ? !jaas_.IsTrue("useTicketCache") : login.principal.empty()) {
      RejectOption(
          Key(kJaas), "must give a keyTab and a principal, or say useTicketCache=true",
          "write it as '...Krb5LoginModule required useKeyTab=true keyTab=\"FILE\" principal=\"NAME@REALM\";'");
    }
    return login;
  }

  MskLogin ReadMsk() const {
    return {.region = RegionOf(properties_.brokers),
            .profile = jaas_.Text("awsProfileName"),
            .role_arn = jaas_.Text("awsRoleArn"),
            .role_session_name = jaas_.Text("awsRoleSessionName"),
            .role_external_id = jaas_.Text("awsRoleExternalId"),
            .sts_region = jaas_.Text("awsStsRegion"),
            .access_key_id = jaas_.Text("awsRoleAccessKeyId"),
            .secret_access_key = jaas_.Text("awsRoleSecretAccessKey"),
            .session_token = jaas_.Text("awsRoleSessionToken")};
  }

  OAuthLogin ReadOAuth() {
    OAuthLogin login;
    login.endpoint = {.url = options_.Required(Key(kTokenUrl)),
                      .client_id = TextOr(kClientId, "clientId"),
                      .client_secret = TextOr(kClientSecret, "clientSecret"),
                      .scope = TextOr(kScope, "scope"),
                      .encodes_client = options_.Bool(Key(kEncodesClient)),
                      .tls = {.trust = {PathIn("ssl.truststore.location"), jaas_.Text("ssl.truststore.password")},
                              .key = {PathIn("ssl.keystore.location"), jaas_.Text("ssl.keystore.password")}}};
    const TokenEndpoint& endpoint = login.endpoint;
    CheckTokenUrl(Key(kTokenUrl), endpoint.url);
    if (endpoint.url.starts_with("http") && (endpoint.client_id.empty() || endpoint.client_secret.empty())) {
      RejectOption(Key(kJaas), "must give a clientId and a clientSecret",
                   "write it as '...OAuthBearerLoginModule required clientId=\"ID\" clientSecret=\"...\";'");
    }
    constexpr std::string_view kExtension = "extension_";
    for (const auto& [name, value] : jaas_.options) {
      if (name.starts_with(kExtension)) login.extensions[name.substr(kExtension.size())] = value;
    }
    return login;
  }

  Options& options_;
  KafkaProperties& properties_;
  Jaas jaas_;
};

}  // namespace

std::span<const std::string_view> LoginPropertyNames() { return kNames; }

void ReadLogin(Options& options, KafkaProperties& properties) { LoginReader(options, properties).Read(); }

}  // namespace millrace::connectors::kafka
