#include "connectors/kafka/login/credentials.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "connectors/kafka/login/msk_token.h"
#include "connectors/kafka/login/ticket_cache.h"
#include "core/log.h"
#include "core/process/installation.h"

namespace millrace::connectors::kafka {
namespace {

constexpr int16_t kSaslHandshakeRequest = 17;
constexpr Millis kGraceAfterExpiry = 1min;

void SetToken(rd_kafka_t* handle, const BearerToken& token, const OptionMap& extensions) {
  std::vector<const char*> names_and_values;
  for (const auto& [name, value] : extensions)
    names_and_values.insert(names_and_values.end(), {name.c_str(), value.c_str()});
  char problem[512];
  // The principal is only for the library's debugging output. The broker takes it from the token.
  if (rd_kafka_oauthbearer_set_token(handle, token.value.c_str(), token.expires_at.millis(), "millrace",
                                     names_and_values.data(), names_and_values.size(), problem,
                                     sizeof(problem)) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error(Fault::kEnvironment, fmt::format("cannot log in to Kafka with the token: {}", problem));
  }
}

}  // namespace

Credentials::Credentials(Login login) : login_(std::move(login)) {
  if (uses_tokens()) first_token_ = NewToken();
  if (const auto* kerberos = std::get_if<KerberosLogin>(&login_)) {
    tickets_ = std::make_unique<TicketCache>(*kerberos);
    tickets_->Refresh();
  }
}

Credentials::~Credentials() = default;

bool Credentials::uses_tokens() const {
  return std::holds_alternative<OAuthLogin>(login_) || std::holds_alternative<MskLogin>(login_);
}

BearerToken Credentials::NewToken() const {
  if (const auto* oauth = std::get_if<OAuthLogin>(&login_)) return FetchToken(oauth->endpoint);
  const auto sign = reinterpret_cast<decltype(&MillraceSignMskToken)>(ModuleSymbol("aws", "MillraceSignMskToken"));
  BearerToken token;
  sign(std::get<MskLogin>(login_), token);
  return token;
}

// The library asks when four fifths of a token's life have passed, and every ten seconds after a failure.
void Credentials::GiveToken(rd_kafka_t* handle) try {
  const BearerToken token = first_token_ ? *std::exchange(first_token_, std::nullopt) : NewToken();
  const auto* oauth = std::get_if<OAuthLogin>(&login_);
  SetToken(handle, token, oauth != nullptr ? oauth->extensions : OptionMap());
  grace_until_ = token.expires_at + kGraceAfterExpiry;
  SetFailure(std::nullopt);
} catch (...) {
  // What worked before may be refused for a moment, as when another program is writing the token's file.
  ErrorDetails details = CurrentError().details();
  if (WallTime::Now() < grace_until_) details.fault = Fault::kTransient;
  const Error error(std::move(details));
  SetFailure(error);
  rd_kafka_oauthbearer_set_token_failure(handle, error.what());
}

void Credentials::ShareTickets(rd_kafka_conf_t* conf) {
  if (tickets_) rd_kafka_conf_interceptor_add_on_new(conf, "kerberos", OnNewClient, this);
}

rd_kafka_resp_err_t Credentials::OnNewClient(rd_kafka_t* handle, const rd_kafka_conf_t*, void* self, char*, size_t) {
  return rd_kafka_interceptor_add_on_request_sent(handle, "kerberos", OnRequestSent, self);
}

// The library cannot be given a ticket cache. But each broker has a thread, on which every login, the first or a later
// one, begins with this request and goes on to GSSAPI, which has a cache for each thread.
rd_kafka_resp_err_t Credentials::OnRequestSent(rd_kafka_t*, int, const char*, int32_t, int16_t request, int16_t,
                                               int32_t, size_t, void* opaque) {
  if (request != kSaslHandshakeRequest) return RD_KAFKA_RESP_ERR_NO_ERROR;
  Credentials& self = *static_cast<Credentials*>(opaque);
  try {
    self.tickets_->UseOnThisThread();
    self.tickets_->Refresh();
    self.SetFailure(std::nullopt);
  } catch (...) {
    self.SetFailure(CurrentError());
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

std::optional<Error> Credentials::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Credentials::SetFailure(std::optional<Error> failure) {
  const std::lock_guard lock(mutex_);
  if (failure && !failure_) log::Warning("cannot renew the login to Kafka: {}", failure->what());
  failure_ = std::move(failure);
}

}  // namespace millrace::connectors::kafka
