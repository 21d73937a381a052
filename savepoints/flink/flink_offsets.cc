#include "savepoints/flink/flink_offsets.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "connectors/kafka/source/replay.h"
#include "connectors/support/stored_state.h"
#include "functions/base64.h"
#include "savepoints/flink/flink_values.h"

namespace millrace::savepoints {
namespace {

// What a partition of which nothing has been read may have in place of an offset.
constexpr int64_t kAtBeginning = -2;

// A split is a version and a length, then the topic, the partition, and the offsets of its start and its end.
std::pair<std::pair<std::string, int32_t>, int64_t> ParseSplit(const Json& item) {
  Buffer bytes;
  if (!item.contains("bytes") || !functions::DecodeBase64(item.at("bytes").get<std::string>(), bytes))
    throw NoMatch{"its splits cannot be read"};
  ByteReader in(bytes.view());
  if (in.ReadFixed<uint32_t>() != 0) throw NoMatch{"its splits are of a later version"};
  in.ReadFixed<uint32_t>();
  const std::string topic(in.Read(__builtin_bswap16(in.ReadFixed<uint16_t>())));
  const auto partition = static_cast<int32_t>(__builtin_bswap32(in.ReadFixed<uint32_t>()));
  return {{topic, partition}, static_cast<int64_t>(__builtin_bswap64(in.ReadFixed<uint64_t>()))};
}

// Flink has left it to the table's startup mode, such as the offsets of its group.
int64_t StartOfUnreadPartition(const TableScan& scan, const std::string& topic, int32_t index) {
  const pb::ConnectorSnapshot start = connectors::LoadSnapshot(PrepareSource(scan, {}));
  for (const pb::KafkaSourceState::Partition& partition : start.kafka_source().partitions()) {
    if (partition.topic() == topic && partition.index() == index) return partition.next_offset();
  }
  return kAtBeginning;
}

}  // namespace

std::string PositionOfFlinkSource(const FlinkOperator& saved, const TableScan& scan) {
  if (!connectors::kafka::IsReplayable(scan.table))
    throw NoMatch{"only the offsets of an unbounded Kafka table can be taken over"};
  std::map<std::pair<std::string, int32_t>, int64_t> offsets;
  for (const Json& item : saved.lists.value("SourceReaderState", Json::array())) offsets.insert(ParseSplit(item));
  if (offsets.empty()) throw NoMatch{"Flink had not yet found its partitions"};

  pb::ConnectorSnapshot position;
  for (auto [place, offset] : offsets) {
    pb::KafkaSourceState::Partition& partition = *position.mutable_kafka_source()->add_partitions();
    partition.set_topic(place.first);
    partition.set_index(place.second);
    if (offset < 0 && offset != kAtBeginning) offset = StartOfUnreadPartition(scan, place.first, place.second);
    if (offset >= 0) partition.set_next_offset(offset);
  }
  std::string bytes = connectors::StoreSnapshot(std::move(position));
  if (!connectors::kafka::SharesTopic(scan.table, {&bytes, 1})) {
    throw NoMatch{fmt::format("Flink has read the topic {}", offsets.begin()->first.first)};
  }
  return bytes;
}

}  // namespace millrace::savepoints
