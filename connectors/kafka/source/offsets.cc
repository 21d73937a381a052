#include "connectors/kafka/source/offsets.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "connectors/kafka/source/topic_ids.h"
#include "core/log.h"

namespace millrace::connectors::kafka {
namespace {

using Mode = OffsetRule::Mode;
using Offsets = std::vector<int64_t>;

Error MissingTopic(Client& client, const std::string& topic, const RequestDeadline& deadline) {
  std::vector<std::string> names;
  for (TopicInfo& other : client.DescribeAllTopics(deadline)) {
    if (other.name != topic) names.push_back(std::move(other.name));
  }
  const std::string nearest = SuggestName(topic, names);
  return Error(Fault::kEnvironment, fmt::format("topic {} does not exist in Kafka at {}", topic, client.brokers()),
               nearest.empty() ? "create it, or write to it, before reading it" : nearest);
}

TopicInfo AwaitTopic(Client& client, const std::string& topic, const RequestDeadline& deadline) {
  // A topic that has only just been created may not be known to every broker.
  const SteadyTime missing_after = SteadyTime::Now() + 500ms;
  while (true) {
    const TopicInfo info = client.DescribeTopic(topic, deadline);
    if (info.error == RD_KAFKA_RESP_ERR_NO_ERROR) return info;
    if (info.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && SteadyTime::Now() >= missing_after) {
      throw MissingTopic(client, topic, deadline);
    }
    if (!IsPassing(info.error) || SteadyTime::Now() >= deadline.time) {
      throw client.Failure(info.error, fmt::format("read topic {}", topic), deadline.fault);
    }
    client.Serve(kRetryPause);
  }
}

class OffsetFinder {
 public:
  OffsetFinder(Client& client, const KafkaTable& table, const RequestDeadline& deadline)
      : client_(client), table_(table), deadline_(deadline), partitions_(FindPartitions(client, table, deadline)) {}

  std::vector<Split> Resolve() {
    if (partitions_.empty()) return {};
    earliest_ = AtTime(RD_KAFKA_OFFSET_BEGINNING);
    latest_ = AtTime(RD_KAFKA_OFFSET_END);
    const Offsets starts = Find(table_.start);
    const Offsets stops = table_.stop ? Find(*table_.stop) : Offsets(partitions_.size(), kNoStop);
    std::vector<Split> splits;
    for (size_t i = 0; i < partitions_.size(); ++i)
      splits.push_back({partitions_[i], Start(i, starts[i]), Stop(i, stops[i])});
    TopicIds ids = TopicIdRequest(client_, TopicsOf(splits), deadline_).Await();
    for (Split& split : splits) {
      split.topic_id = ids[split.partition.topic];
      split.first = split.next;
    }
    return splits;
  }

  std::map<Partition, int64_t> ResolveStops() {
    if (partitions_.empty()) return {};
    latest_ = AtTime(RD_KAFKA_OFFSET_END);
    const Offsets found = Find(*table_.stop);
    std::map<Partition, int64_t> stops;
    for (size_t i = 0; i < partitions_.size(); ++i) stops[partitions_[i]] = Stop(i, found[i]);
    return stops;
  }

 private:
  // A negative offset stands for a partition of which the rule says nothing.
  Offsets Find(const OffsetRule& rule) {
    if (rule.mode == Mode::kEarliest) return earliest_;
    if (rule.mode == Mode::kLatest) return latest_;
    if (rule.mode == Mode::kGroup) return Committed();
    if (rule.mode == Mode::kTimestamp) {
      Offsets offsets = AtTime(rule.timestamp);
      for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = offsets[i] < 0 ? latest_[i] : offsets[i];
      return offsets;
    }
    const bool falls_back_on_group =
        &rule == &table_.start && !table_.properties.group.empty() && rule.offsets.size() < partitions_.size();
    Offsets offsets = falls_back_on_group ? Committed() : Offsets(partitions_.size(), -1);
    for (const auto& [partition, offset] : rule.offsets) {
      if (static_cast<size_t>(partition) >= offsets.size()) {
        throw Error(Fault::kEnvironment, fmt::format("topic {} has no partition {}", table_.topics[0], partition),
                    fmt::format("its partitions are 0 to {}", offsets.size() - 1));
      }
      offsets[partition] = offset;
    }
    return offsets;
  }

  int64_t Start(size_t i, int64_t found) const {
    const bool from_group = table_.start.mode == Mode::kGroup;
    if (found >= earliest_[i] && (found <= latest_[i] || !from_group)) return found;
    if (found < 0 && !from_group) return earliest_[i];
    const std::string_view reset = table_.properties.offset_reset;
    const std::string place = partitions_[i].ToString();
    if (found >= 0) {
      const std::string problem =
          fmt::format("{}: cannot start at offset {}, as it holds only the offsets from {} up to {}", place, found,
                      earliest_[i], latest_[i]);
      if (reset == "none") {
        throw Error(Fault::kEnvironment, problem, "set 'properties.auto.offset.reset' to 'earliest' or 'latest'");
      }
      log::Warning("{}; starting at the {}", problem, reset);
    } else if (reset == "none") {
      throw Error(Fault::kEnvironment, NoCommittedOffset(i),
                  "set 'properties.auto.offset.reset' to 'earliest' or 'latest', or choose a 'scan.startup.mode'");
    }
    return reset == "earliest" ? earliest_[i] : latest_[i];
  }

  int64_t Stop(size_t i, int64_t found) const {
    if (found < 0 && table_.stop->mode == Mode::kGroup) {
      throw Error(Fault::kEnvironment, NoCommittedOffset(i), "choose another 'scan.bounded.mode'");
    }
    return std::max<int64_t>(found, 0);
  }

  std::string NoCommittedOffset(size_t i) const {
    return fmt::format("consumer group {} has no committed offset for {}", table_.properties.group,
                       partitions_[i].ToString());
  }

  Offsets AtTime(int64_t time) {
    return client_.AskOffsets(rd_kafka_offsets_for_times, partitions_, time, "look up offsets", deadline_);
  }
  Offsets Committed() {
    return client_.AskOffsets(rd_kafka_committed, partitions_, RD_KAFKA_OFFSET_INVALID,
                              fmt::format("read the offsets of group {}", table_.properties.group), deadline_);
  }

  Client& client_;
  const KafkaTable& table_;
  const RequestDeadline& deadline_;
  const std::vector<Partition> partitions_;
  Offsets earliest_;
  Offsets latest_;
};

}  // namespace

std::vector<std::string> TopicsOf(const std::vector<Split>& splits) {
  std::set<std::string> topics;
  for (const Split& split : splits) topics.insert(split.partition.topic);
  return {topics.begin(), topics.end()};
}

OptionMap ConsumerDefaults(const KafkaTable& table) {
  // The library assigns partitions only within a group, though it never joins it here.
  return {{"group.id", table.properties.group.empty() ? "millrace" : table.properties.group},
          {"enable.auto.commit", "false"},
          {"enable.auto.offset.store", "false"},
          {"allow.auto.create.topics", "false"},
          {"auto.offset.reset", "error"},
          {"message.max.bytes", "1000"},  // Only a floor for fetch.max.bytes: a broker sends a larger batch whole.
          {"receive.message.max.bytes", "2147483647"}};
}

std::unique_ptr<Client> OpenOffsetClient(const KafkaTable& table) {
  // To a reader of committed messages a partition seems to end where an open transaction begins.
  KafkaProperties properties = table.properties;
  properties.client["isolation.level"] = "read_uncommitted";
  return std::make_unique<Client>(RD_KAFKA_CONSUMER, properties, ConsumerDefaults(table));
}

std::vector<Partition> FindPartitions(Client& client, const KafkaTable& table, const RequestDeadline& deadline) {
  std::vector<TopicInfo> topics;
  if (table.topic_pattern) topics = client.DescribeAllTopics(deadline);
  for (const std::string& topic : table.topics) topics.push_back(AwaitTopic(client, topic, deadline));
  std::vector<Partition> partitions;
  for (const TopicInfo& topic : topics) {
    const bool internal = topic.name == "__consumer_offsets" || topic.name == "__transaction_state";
    if (!table.Includes(topic.name) || (internal && table.topic_pattern)) continue;
    for (int32_t index = 0; index < topic.partitions; ++index) partitions.push_back({topic.name, index});
  }
  std::sort(partitions.begin(), partitions.end());
  return partitions;
}

std::vector<Split> ResolveSplits(Client& client, const KafkaTable& table, const RequestDeadline& deadline) {
  return OffsetFinder(client, table, deadline).Resolve();
}

std::map<Partition, int64_t> ResolveStops(Client& client, const KafkaTable& table, const RequestDeadline& deadline) {
  return OffsetFinder(client, table, deadline).ResolveStops();
}

Assignment::Assignment(const std::vector<Split>& restored, Subtask subtask) : subtask_(subtask) {
  uint64_t next_turn = 0;
  for (const Split& split : restored) {
    next_turn = first_turns_.try_emplace(split.partition.topic, next_turn).first->second + split.partition.index + 1;
  }
}

bool Assignment::Owns(const Partition& partition) const {
  const auto known = first_turns_.find(partition.topic);
  const uint64_t first_turn = known != first_turns_.end() ? known->second : HashBytes(partition.topic) >> 1;
  return (first_turn + partition.index) % subtask_.count == subtask_.index;
}

}  // namespace millrace::connectors::kafka
