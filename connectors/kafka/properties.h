#pragma once

#include <optional>
#include <string>

#include "connectors/kafka/login/login.h"
#include "connectors/options/options.h"
#include "connectors/security/tls_stores.h"
#include "core/time/clock.h"

namespace millrace::connectors {

// A table's `properties.*` options, which are written for Kafka's Java client.
struct KafkaProperties {
  static KafkaProperties Read(Options& options);

  // For a consumer or a producer, as the role has it, under librdkafka's names. It holds secrets.
  OptionMap client;
  kafka::Login login;
  TlsStores stores;
  std::string brokers;
  std::string group;              // May be empty.
  std::string_view offset_reset;  // "none", "earliest" or "latest".
  bool commit_offsets = true;
  Millis transaction_timeout = 1min;
  std::optional<Millis> discovery_interval;
};

}  // namespace millrace::connectors
