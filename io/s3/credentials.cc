#include "io/s3/credentials.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/log.h"
#include "io/file.h"
#include "io/http.h"
#include "io/s3/xml.h"
#include "io/url.h"

namespace millrace::s3 {
namespace {

constexpr Millis kCallTimeout = 10'000;

}  // namespace

Credentials CredentialSource::Get() {
  if (!options_.keys.access_key.empty()) return options_.keys;
  if (options_.web_identity.token_file.empty() || options_.web_identity.role_arn.empty()) {
    throw Error(Fault::kEnvironment, "this process has no credentials for S3",
                "start it with -D s3.access-key and -D s3.secret-key, or with AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or with AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN");
  }
  const std::lock_guard lock(mutex_);
  const Millis now = WallMillis();
  if (now < renew_at_) return assumed_;
  try {
    assumed_ = AssumeRole();
  } catch (const Error& error) {
    if (now >= assumed_.expires) throw;
    log::Warning("the credentials for S3 were not renewed: {}", error.what());
  }
  renew_at_ = now + (assumed_.expires - now) / 2;
  return assumed_;
}

void CredentialSource::Forget() {
  const std::lock_guard lock(mutex_);
  renew_at_ = assumed_.expires = 0;
}

// The file is read each time, because Kubernetes replaces the token.
Credentials CredentialSource::AssumeRole() const {
  const WebIdentity& identity = options_.web_identity;
  std::string token = LocalFileSystem().ReadAll(identity.token_file);
  token.erase(token.find_last_not_of(" \r\n") + 1);
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&WebIdentityToken={}",
      PercentEncoded(identity.role_arn), PercentEncoded(identity.session_name), PercentEncoded(token));
  const HttpResponse response =
      HttpClient(identity.endpoint, {.authorities = options_.authorities_file})
          .Call({"POST", "/", form, {{"Content-Type", "application/x-www-form-urlencoded"}}}, kCallTimeout);
  const Xml answer = Xml::Parse(response.body);
  const Xml& keys = answer["AssumeRoleWithWebIdentityResult"]["Credentials"];
  if (response.status == 200 && !keys["AccessKeyId"].text.empty()) {
    return {keys["AccessKeyId"].text, keys["SecretAccessKey"].text, keys["SessionToken"].text,
            keys["Expiration"].AsTime()};
  }
  // Its message is left out, since it may quote the token.
  const std::string& code = answer["Error"]["Code"].text;
  const bool passes = response.status >= 500 || response.status == 429 || code == "Throttling" ||
                      code == "IDPCommunicationError" || code == "ExpiredTokenException";
  throw Error(passes ? Fault::kTransient : Fault::kEnvironment,
              fmt::format("{} gives no credentials of {} for the token in {}: {} {}", identity.endpoint,
                          identity.role_arn, identity.token_file, response.status, Sample(code)));
}

}  // namespace millrace::s3
