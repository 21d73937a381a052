#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <mutex>
#include <optional>

#include "connectors/kafka/login/login.h"
#include "core/error.h"

namespace millrace::connectors::kafka {

class TicketCache;

// The tokens or tickets of one librdkafka client, which it must outlive. The library's own threads renew them, so a
// task that is held up by backpressure stays logged in.
class Credentials {
 public:
  // Gets the first token or ticket, or throws.
  explicit Credentials(Login login);
  ~Credentials();

  bool expire() const { return !std::holds_alternative<std::monostate>(login_); }
  bool uses_tokens() const;
  // Answers the library's call for a token.
  void GiveToken(rd_kafka_t* handle);
  // Makes a client use these tickets, if there are any.
  void ShareTickets(rd_kafka_conf_t* conf);

  // Why the last renewal failed, if it did. Safe from any thread.
  std::optional<Error> failure() const;

 private:
  static rd_kafka_interceptor_f_on_new_t OnNewClient;
  static rd_kafka_interceptor_f_on_request_sent_t OnRequestSent;

  BearerToken NewToken() const;
  void SetFailure(std::optional<Error> failure);

  const Login login_;
  WallTime grace_until_;                    // Until then, any failure to renew the token may pass.
  std::optional<BearerToken> first_token_;  // Until the library asks for it.
  std::unique_ptr<TicketCache> tickets_;

  mutable std::mutex mutex_;
  std::optional<Error> failure_;
};

}  // namespace millrace::connectors::kafka
