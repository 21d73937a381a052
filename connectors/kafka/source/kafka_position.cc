#include "connectors/kafka/source/kafka_position.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "connectors/kafka/kafka_connector.h"
#include "connectors/kafka/source/topic_ids.h"
#include "connectors/support/stored_state.h"

namespace millrace::connectors {
namespace kafka {
namespace {

using google::protobuf::util::MessageDifferencer;
using StoredRule = pb::KafkaSourceState::OffsetRule;
using Origin = pb::KafkaSourceState::Origin;

StoredRule::Mode ToProto(OffsetRule::Mode mode) {
  switch (mode) {
    case OffsetRule::Mode::kGroup:
      return StoredRule::GROUP_OFFSETS;
    case OffsetRule::Mode::kEarliest:
      return StoredRule::EARLIEST_OFFSET;
    case OffsetRule::Mode::kLatest:
      return StoredRule::LATEST_OFFSET;
    case OffsetRule::Mode::kTimestamp:
      return StoredRule::TIMESTAMP;
    default:
      return StoredRule::SPECIFIC_OFFSETS;
  }
}

StoredRule ToProto(const OffsetRule& rule) {
  StoredRule stored;
  stored.set_mode(ToProto(rule.mode));
  stored.set_timestamp_millis(rule.timestamp);
  stored.mutable_offsets()->insert(rule.offsets.begin(), rule.offsets.end());
  return stored;
}

// As the option spells it, such as "earliest-offset".
std::string ModeName(const StoredRule& rule) {
  std::string name = Lowercase(StoredRule::Mode_Name(rule.mode()));
  std::ranges::replace(name, '_', '-');
  return name;
}

pb::ConnectorSnapshot SnapshotOf(const KafkaTable& table, const std::vector<Split>& splits) {
  pb::ConnectorSnapshot snapshot;
  Origin& origin = *snapshot.mutable_kafka_source()->mutable_origin();
  origin.set_is_upsert(table.upsert);
  if (table.topic_pattern) origin.set_topic_pattern(table.topic_pattern->text());
  *origin.mutable_start() = ToProto(table.start);
  if (table.stop) *origin.mutable_stop() = ToProto(*table.stop);
  for (const Split& split : splits) {
    pb::KafkaSourceState::Partition& stored = *snapshot.mutable_kafka_source()->add_partitions();
    stored.set_topic(split.partition.topic);
    stored.set_index(split.partition.index);
    if (split.next >= 0) stored.set_next_offset(split.next);
    if (split.stop != kNoStop) stored.set_stop_offset(split.stop);
    if (split.first >= 0) stored.set_first_offset(split.first);
    stored.set_topic_id(split.topic_id);
    if (split.leader_epoch != kNoEpoch) stored.set_leader_epoch(split.leader_epoch);
  }
  return snapshot;
}

// Works out the splits that an edited table starts from, and which topics lose their position on the way.
class TopicFitter {
 public:
  TopicFitter(const KafkaTable& table, ConnectorState state) : table_(table), splits_(LoadSplits(state)) {
    for (const std::string& bytes : state) saved_.MergeFrom(LoadSnapshot(bytes));
  }

  PositionFit Fit() {
    for (const std::string& topic : TopicsOf(splits_)) {
      if (!table_.Includes(topic)) Drop(topic, "the table no longer reads it");
    }
    // With 'scan.fail-on-data-loss' = 'false' the table itself says that a new topic is read from its start.
    if (table_.fail_on_data_loss || table_.stop) DropTopicsMadeAnew();
    if (table_.stop && HasAnotherStop()) MoveStops();
    PositionFit fit;
    for (const std::string& topic : TopicsOf(splits_)) fit.kept.push_back({PartOf(topic)});
    for (const auto& [topic, reason] : dropped_) fit.dropped.push_back({PartOf(topic), reason});
    for (const std::string& topic : StartNewTopics()) fit.starts_empty.push_back({PartOf(topic)});
    return fit;
  }

  std::string Snapshot() const {
    pb::ConnectorSnapshot snapshot = SnapshotOf(table_, splits_);
    *snapshot.mutable_watermarks() = saved_.watermarks();
    google::protobuf::erase_if(*snapshot.mutable_watermarks()->mutable_splits(),
                               [&](const auto& split) { return dropped_partitions_.contains(split.name()); });
    return StoreSnapshot(std::move(snapshot));
  }

 private:
  static std::string PartOf(const std::string& topic) { return "position in topic " + topic; }

  bool knows_origin() const { return saved_.kafka_source().has_origin(); }
  const Origin& origin() const { return saved_.kafka_source().origin(); }

  Client& client() {
    if (!client_) client_ = OpenOffsetClient(table_);
    return *client_;
  }

  void Drop(const std::string& topic, std::string reason) {
    dropped_.emplace(topic, std::move(reason));
    for (const Split& split : splits_) {
      if (split.partition.topic == topic) dropped_partitions_.insert(split.partition.ToString());
    }
    std::erase_if(splits_, [&](const Split& split) { return split.partition.topic == topic; });
  }

  void DropTopicsMadeAnew() {
    if (std::ranges::all_of(splits_, [](const Split& split) { return split.topic_id.empty(); })) return;
    FindPartitions(client(), table_, deadline_);
    for (const auto& [topic, id] : TopicIdRequest(client(), TopicsOf(splits_), deadline_).Await()) {
      const auto is_in_another = [&](const Split& split) {
        return split.partition.topic == topic && !split.topic_id.empty() && split.topic_id != id;
      };
      if (std::ranges::any_of(splits_, is_in_another)) Drop(topic, "it has been made anew, or is on another cluster");
    }
  }

  bool HasAnotherStop() const {
    if (!knows_origin()) return std::ranges::count(splits_, kNoStop, &Split::stop) > 0;
    return !origin().has_stop() || !MessageDifferencer::Equals(origin().stop(), ToProto(*table_.stop));
  }

  // A bounded source discovers no partitions, so those that have appeared since the savepoint are added here.
  void MoveStops() {
    std::set<std::string> overrun;
    const std::vector<std::string> kept = TopicsOf(splits_);
    if (kept.empty()) return;
    for (const auto& [partition, stop] : ResolveStops(client(), table_, deadline_)) {
      if (!std::ranges::binary_search(kept, partition.topic)) continue;
      auto split = std::ranges::find(splits_, partition, &Split::partition);
      if (split == splits_.end()) split = splits_.insert(split, {partition});
      split->stop = stop;
      if (split->next > stop) overrun.insert(partition.topic);
    }
    for (const std::string& topic : overrun) Drop(topic, "it lies beyond where 'scan.bounded.mode' now ends the table");
  }

  // A topic that the saved job would have discovered by itself is not new, and is read from its beginning.
  bool WouldHaveDiscovered(const std::string& topic) const {
    if (dropped_.contains(topic)) return false;
    if (!knows_origin()) return table_.topic_pattern && dropped_.empty();
    return origin().has_topic_pattern() && RE2::FullMatch(topic, origin().topic_pattern());
  }

  std::vector<std::string> StartNewTopics() {
    const std::vector<std::string> kept = TopicsOf(splits_);
    std::vector<std::string> topics = table_.topics;
    if (table_.topic_pattern) {
      for (const Partition& partition : FindPartitions(client(), table_, deadline_)) {
        if (partition.index == 0) topics.push_back(partition.topic);
      }
    }
    std::erase_if(topics, [&](const std::string& topic) {
      return std::ranges::binary_search(kept, topic) || WouldHaveDiscovered(topic);
    });
    if (topics.empty()) return {};
    KafkaTable added = table_;
    added.topic_pattern.reset();
    added.topics = topics;
    std::ranges::move(ResolveSplits(client(), added, deadline_), std::back_inserter(splits_));
    return topics;
  }

  const KafkaTable& table_;
  const RequestDeadline deadline_{Fault::kEnvironment};
  std::unique_ptr<Client> client_;
  pb::ConnectorSnapshot saved_;  // The snapshots of all subtasks, merged.
  std::vector<Split> splits_;
  std::map<std::string, std::string> dropped_;  // The reason, by topic.
  std::set<std::string> dropped_partitions_;
};

}  // namespace

std::string StoreSplits(const KafkaTable& table, const std::vector<Split>& splits) {
  return StoreSnapshot(SnapshotOf(table, splits));
}

std::vector<Split> LoadSplits(ConnectorState state) {
  std::vector<Split> splits;
  for (const std::string& bytes : state) {
    const pb::ConnectorSnapshot snapshot = LoadSnapshot(bytes, pb::ConnectorSnapshot::kKafkaSource);
    for (const pb::KafkaSourceState::Partition& stored : snapshot.kafka_source().partitions()) {
      splits.push_back({.partition = {stored.topic(), stored.index()},
                        .next = stored.has_next_offset() ? stored.next_offset() : RD_KAFKA_OFFSET_BEGINNING,
                        .stop = stored.has_stop_offset() ? stored.stop_offset() : kNoStop,
                        .topic_id = stored.topic_id(),
                        .leader_epoch = stored.has_leader_epoch() ? stored.leader_epoch() : kNoEpoch});
      // A job that does not know where it began may have read all that the partition ever held.
      if (stored.has_first_offset() || stored.has_next_offset()) splits.back().first = stored.first_offset();
    }
  }
  std::ranges::sort(splits, {}, &Split::partition);
  return splits;
}

}  // namespace kafka

std::string KafkaTableSource::Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const {
  if (!snapshot.has_kafka_source()) return OfAnotherConnector(snapshot);
  if (!snapshot.kafka_source().has_origin()) return {};
  const kafka::Origin& origin = snapshot.kafka_source().origin();
  if (origin.is_upsert() != table_.upsert) {
    return fmt::format("it is that of the connector {}", origin.is_upsert() ? "upsert-kafka" : "kafka");
  }
  const kafka::StoredRule start = kafka::ToProto(table_.start);
  if (origin.start().mode() != start.mode()) {
    return fmt::format("'scan.startup.mode' was '{}' and is now '{}'", kafka::ModeName(origin.start()),
                       kafka::ModeName(start));
  }
  if (origin.start().timestamp_millis() != start.timestamp_millis()) {
    return fmt::format("'scan.startup.timestamp-millis' was {} and is now {}", origin.start().timestamp_millis(),
                       start.timestamp_millis());
  }
  if (!kafka::MessageDifferencer::Equals(origin.start(), start)) return "'scan.startup.specific-offsets' has changed";
  return {};
}

std::optional<PositionFit> KafkaTableSource::FitParts(const TableScan&, const ConnectorContext&,
                                                      std::vector<std::string>& snapshots) const {
  kafka::TopicFitter fitter(table_, snapshots);
  PositionFit fit = fitter.Fit();
  snapshots = {fitter.Snapshot()};
  if (fit.starts_empty.empty() && fit.dropped.empty()) return std::nullopt;
  return fit;
}

}  // namespace millrace::connectors
