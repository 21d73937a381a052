#pragma once

#include "connectors/kafka/properties.h"

namespace millrace::connectors {

// What a source does with a record that its format cannot decode.
struct BadRecordOptions {
  enum class Mode : uint8_t { kFail, kSkip, kDeadLetter };

  // `own_properties` are the `properties.*` options of a Kafka table, which its dead letters use too.
  static BadRecordOptions Read(Options& options, const OptionMap& own_properties = {});

  Mode mode = Mode::kFail;
  std::string topic;
  KafkaProperties properties;
};

}  // namespace millrace::connectors
