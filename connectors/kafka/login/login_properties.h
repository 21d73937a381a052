#pragma once

#include <span>
#include <string_view>

#include "connectors/kafka/properties.h"

namespace millrace::connectors::kafka {

// The names, without "properties.", of all that ReadLogin reads.
std::span<const std::string_view> LoginPropertyNames();

// Reads the Java client's `sasl.*` properties into `properties.login`, and adds librdkafka's to `properties.client`.
// Requires that the brokers and the security protocol have been read.
void ReadLogin(Options& options, KafkaProperties& properties);

}  // namespace millrace::connectors::kafka
