#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/connector.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"

// Which partitions a source reads, from where to where, and in which subtask.
namespace millrace::connectors::kafka {

inline constexpr int64_t kNoStop = INT64_MAX;
inline constexpr int32_t kNoEpoch = -1;

struct Split {
  Partition partition;
  int64_t next = RD_KAFKA_OFFSET_BEGINNING;   // The offset after the last message that was handed on.
  int64_t stop = kNoStop;                     // The first offset that is not read.
  std::string topic_id;                       // The id of the topic that these offsets are in. Empty if unknown.
  int32_t leader_epoch = kNoEpoch;            // The epoch of the last message that was handed on.
  int64_t first = RD_KAFKA_OFFSET_BEGINNING;  // Where the job's history begins. Negative until that is known.

  bool finished() const { return next >= stop; }
};

// Each name once.
std::vector<std::string> TopicsOf(const std::vector<Split>& splits);

// What every consumer is set up with.
OptionMap ConsumerDefaults(const KafkaTable& table);

// A client for ResolveSplits and ResolveStops.
std::unique_ptr<Client> OpenOffsetClient(const KafkaTable& table);

// The partitions of the table's topics. Throws if a topic that it names does not exist.
std::vector<Partition> FindPartitions(Client& client, const KafkaTable& table, const RequestDeadline& deadline);

// Turns the startup and bounded modes into offsets.
std::vector<Split> ResolveSplits(Client& client, const KafkaTable& table, const RequestDeadline& deadline);
// Resolves only where each partition stops. Requires a table with a bounded mode.
std::map<Partition, int64_t> ResolveStops(Client& client, const KafkaTable& table, const RequestDeadline& deadline);

// Every subtask works out the same owner for a partition, from the state that the attempt began with. The partitions
// in that state are spread evenly, and a topic's later ones carry on in turn.
class Assignment {
 public:
  Assignment(const std::vector<Split>& restored, Subtask subtask);

  bool Owns(const Partition& partition) const;

 private:
  std::map<std::string, uint64_t> first_turns_;  // By topic.
  Subtask subtask_;
};

}  // namespace millrace::connectors::kafka
