#include "connectors/kafka/sink/record_screen.h"

#include <fmt/format.h>

namespace millrace::connectors::kafka {
namespace {

constexpr Millis kMostAheadByDefault = 1h;  // In Kafka 4.

}  // namespace

RecordScreen::RecordScreen(const KafkaTable& table, ConnectorContext context)
    : destination_(Destination::Of(table)),
      context_(std::move(context)),
      trial_id_(fmt::format("{}-trial-{}", table.transactional_id_prefix, RandomId().substr(0, 16))) {}

void RecordScreen::Check(std::span<const Record> records) {
  const WallTime now = WallTime::Now();
  std::string_view name;
  Topic* topic = nullptr;
  for (const Record& record : records) {
    if (topic == nullptr || record.topic != name) {
      name = record.topic;
      topic = &Find(name);
    }
    if (record.size() > topic->largest_record) throw TooLarge(record);
    topic->rules.Check(record, now);
    if (NeedsTrial(record, now, *topic)) Try(record);
  }
}

RecordScreen::Topic& RecordScreen::Find(std::string_view name) {
  if (const auto known = topics_.find(name); known != topics_.end()) return known->second;
  const std::string topic(name);
  Destination one = destination_;
  one.topics = {topic};
  const Producer probe(one, context_, RequestDeadline(Fault::kTransient));
  Topic& found = topics_[topic];
  found = {.rules = probe.RulesOf(topic),
           .largest_record = probe.LargestRecord(topic),
           .largest_certain = probe.LargestUncompressedRecord(topic)};
  return found;
}

// A trial that fails ends the task, so the topic may be noted as having passed it.
bool RecordScreen::NeedsTrial(const Record& record, WallTime now, Topic& topic) {
  const bool may_be_too_large = record.size() > topic.largest_certain;
  if (topic.rules.are_known) return may_be_too_large;
  const bool is_first_without_key = IsAbsent(record.key) && !std::exchange(topic.has_taken_no_key, true);
  const bool is_first_in_future =
      WallTime(record.timestamp) - now > kMostAheadByDefault && !std::exchange(topic.has_taken_the_future, true);
  return may_be_too_large || is_first_without_key || is_first_in_future;
}

void RecordScreen::Try(const Record& record) {
  if (!trials_) {
    const OutputLog log{.id = trial_id_, .marker_topic = std::string(record.topic), .subtask = context_.subtask.index};
    trials_.emplace(destination_, log, context_);
  }
  trials_->Try(record);
}

}  // namespace millrace::connectors::kafka
