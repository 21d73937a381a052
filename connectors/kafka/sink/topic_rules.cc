#include "connectors/kafka/sink/topic_rules.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors::kafka {

TopicRules TopicRules::Of(const OptionMap& configuration) {
  const auto text = [&](std::string_view name) {
    const auto found = configuration.find(name);
    return found != configuration.end() ? found->second : "";
  };
  const auto limit = [&](std::string_view name) { return ParseInteger<int64_t>(text(name)).value_or(INT64_MAX); };
  TopicRules rules{.are_known = !configuration.empty(),
                   .largest_batch = limit("max.message.bytes"),
                   .needs_keys = text("cleanup.policy").find("compact") != std::string::npos};
  if (text("message.timestamp.type") == "LogAppendTime") return rules;
  const Millis either_way(limit("message.timestamp.difference.max.ms"));  // Kafka 3's one limit.
  rules.most_ahead = std::min(either_way, Millis(limit("message.timestamp.after.max.ms")));
  rules.most_behind = std::min(either_way, Millis(limit("message.timestamp.before.max.ms")));
  return rules;
}

void TopicRules::Check(const Record& record, WallTime now) const {
  if (needs_keys && IsAbsent(record.key)) {
    throw Error(Fault::kData,
                fmt::format("topic {} is compacted, and takes no message without a key: {}", record.topic,
                            Sample(record.value)),
                "give the table 'key.format' and 'key.fields', and no row a NULL key");
  }
  if (record.timestamp == 0) return;
  const Millis ahead = WallTime(record.timestamp) - now;
  if (ahead <= most_ahead && -ahead <= most_behind) return;
  throw Error(
      Fault::kData,
      fmt::format("topic {} takes no message that is stamped {} ms {}: {}", record.topic,
                  std::chrono::abs(ahead).count(), ahead > 0ms ? "ahead" : "ago", Sample(record.value)),
      fmt::format("check the column with the metadata 'timestamp', or raise the topic's message.timestamp.{}.max.ms",
                  ahead > 0ms ? "after" : "before"));
}

}  // namespace millrace::connectors::kafka
