#include "connectors/kafka/source/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/description.h"
#include "connectors/kafka/kafka_connector.h"
#include "connectors/kafka/sink/topic_rules.h"
#include "connectors/kafka/source/kafka_position.h"
#include "connectors/support/stored_state.h"

namespace millrace::connectors::kafka {
namespace {

// The table's options with their secrets, and a client of its brokers.
class ReplayedTable {
 public:
  explicit ReplayedTable(const TableDefinition& table)
      : description_(DescribeTable(table, Role::kSource, TaskLease())), client_(OpenOffsetClient(options())) {}

  const KafkaTableSource& source() const { return static_cast<const KafkaTableSource&>(*description_.source); }
  const KafkaTable& options() const { return source().table(); }

  std::vector<Split> Starts() { return ResolveSplits(*client_, options(), deadline_); }

  std::vector<Split> At(OffsetRule::Mode mode) {
    KafkaTable table = options();
    table.start = {.mode = mode};
    return ResolveSplits(*client_, table, deadline_);
  }

  bool IsCompacted(const std::string& topic) {
    return TopicRules::Of(client_->AskTopicConfiguration(topic, deadline_)).needs_keys;
  }

 private:
  const Description description_;
  const std::unique_ptr<Client> client_;
  const RequestDeadline deadline_{Fault::kEnvironment};
};

[[noreturn]] void RefuseReplay(const std::string& problem) {
  throw Error(Fault::kEnvironment, "the state cannot be rebuilt: " + problem,
              "seed it with `millrace state edit`; or, to make do with what the topic holds, give the table another "
              "'scan.startup.mode'");
}

void RequireHistory(const Split& read, const Split& earliest) {
  if (!read.topic_id.empty() && read.topic_id != earliest.topic_id) {
    RefuseReplay(fmt::format("topic {} has been made anew since the job read it", read.partition.topic));
  }
  if (read.first >= 0 && earliest.next > read.first) {
    RefuseReplay(fmt::format("the job has read {} from offset {}, and Kafka has deleted all before offset {}",
                             read.partition.ToString(), read.first, earliest.next));
  }
}

}  // namespace

bool IsReplayable(const TableDefinition& table) {
  const Description description = DescribeTable(table, Role::kSource);
  return dynamic_cast<const KafkaTableSource*>(description.source.get()) != nullptr &&
         !description.source_traits.bounded;
}

bool SharesTopic(const TableDefinition& table, ConnectorState position) {
  const Description description = DescribeTable(table, Role::kSource);
  const KafkaTable& options = static_cast<const KafkaTableSource&>(*description.source).table();
  return std::ranges::any_of(position, [&](const std::string& snapshot) {
    const pb::KafkaSourceState state = LoadSnapshot(snapshot).kafka_source();
    return std::ranges::any_of(state.partitions(),
                               [&](const auto& partition) { return options.Includes(partition.topic()); });
  });
}

std::string StartOfReplay(const TableDefinition& table, ConnectorState reached) {
  ReplayedTable replayed(table);
  const auto starts_alike = [&](const std::string& snapshot) {
    return replayed.source().Misfit({}, LoadSnapshot(snapshot)).empty();
  };
  std::vector<Split> read = std::ranges::all_of(reached, starts_alike) ? LoadSplits(reached) : std::vector<Split>();
  std::erase_if(read, [&](const Split& split) { return !replayed.options().Includes(split.partition.topic); });
  const std::vector<std::string> read_topics = TopicsOf(read);

  std::vector<Split> starts;
  bool has_other_topics = false;
  for (Split& split : replayed.At(OffsetRule::Mode::kEarliest)) {
    if (!std::ranges::binary_search(read_topics, split.partition.topic)) {
      has_other_topics = true;
      continue;
    }
    if (const auto known = std::ranges::find(read, split.partition, &Split::partition); known != read.end()) {
      RequireHistory(*known, split);
      split.first = split.next = std::max(split.next, known->first);
    }
    starts.push_back(std::move(split));
  }
  for (Split& split : has_other_topics ? replayed.Starts() : std::vector<Split>()) {
    if (!std::ranges::binary_search(read_topics, split.partition.topic)) starts.push_back(std::move(split));
  }

  // Compaction leaves a table of upserts as it is, and takes rows from any other.
  for (const std::string& topic : read_topics) {
    if (!replayed.options().upsert && table.primary_key.empty() && replayed.IsCompacted(topic)) {
      RefuseReplay(fmt::format("topic {} is compacted, and may have lost messages that the job has read", topic));
    }
  }
  return StoreSplits(replayed.options(), starts);
}

std::string EndOfReplay(const TableDefinition& table, ConnectorState reached) {
  const Description description = DescribeTable(table, Role::kSource);
  const KafkaTable& options = static_cast<const KafkaTableSource&>(*description.source).table();
  std::vector<Split> ends = LoadSplits(reached);
  std::erase_if(ends, [&](const Split& split) { return !options.Includes(split.partition.topic); });
  const std::vector<std::string> read_topics = TopicsOf(ends);
  if (options.topic_pattern || read_topics.size() < options.topics.size()) {
    for (Split& split : ReplayedTable(table).At(OffsetRule::Mode::kLatest)) {
      if (!std::ranges::binary_search(read_topics, split.partition.topic)) ends.push_back(std::move(split));
    }
  }
  return StoreSplits(options, ends);
}

bool HasReached(ConnectorState position, const std::string& fence) {
  std::map<Partition, int64_t> reached;
  for (const Split& split : LoadSplits(position)) reached[split.partition] = split.next;
  return std::ranges::all_of(LoadSplits({&fence, 1}),
                             [&](const Split& end) { return reached[end.partition] >= end.next; });
}

}  // namespace millrace::connectors::kafka
