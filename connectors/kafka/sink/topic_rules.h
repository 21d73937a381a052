#pragma once

#include <string>

#include "connectors/kafka/record.h"
#include "core/time/clock.h"

namespace millrace::connectors::kafka {

// What the brokers ask of a topic's records.
struct TopicRules {
  // From the topic's configuration, which is empty if the brokers do not tell it.
  static TopicRules Of(const OptionMap& configuration);

  // Throws kData if the record's key or timestamp breaks a rule.
  void Check(const Record& record, WallTime now) const;

  bool are_known = false;
  int64_t largest_batch = INT64_MAX;  // In bytes, after compression.
  bool needs_keys = false;
  Millis most_ahead = kNever;  // How far a timestamp may be ahead of the broker's clock.
  Millis most_behind = kNever;
};

}  // namespace millrace::connectors::kafka
