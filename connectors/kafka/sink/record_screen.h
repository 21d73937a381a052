#pragma once

#include <map>
#include <optional>
#include <string>

#include "connectors/kafka/sink/publisher.h"

namespace millrace::connectors::kafka {

// Keeps a record that Kafka will never take out of a checkpoint, from which it would be sent again and again. Most are
// judged by their topic's rules. Where those cannot tell, the record is sent in a transaction that is then aborted.
class RecordScreen {
 public:
  RecordScreen(const KafkaTable& table, ConnectorContext context);

  // Throws kData for the first that would be refused.
  void Check(std::span<const Record> records);

 private:
  struct Topic {
    TopicRules rules;
    size_t largest_record = 0;
    size_t largest_certain = 0;  // Beyond this size it depends on how well the record compresses.
    // For a topic whose rules are not known.
    bool has_taken_no_key = false;
    bool has_taken_the_future = false;
  };

  Topic& Find(std::string_view name);
  static bool NeedsTrial(const Record& record, WallTime now, Topic& topic);
  void Try(const Record& record);

  const Destination destination_;
  const ConnectorContext context_;
  const std::string trial_id_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::optional<Publisher> trials_;
};

}  // namespace millrace::connectors::kafka
