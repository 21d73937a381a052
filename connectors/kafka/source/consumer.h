#pragma once

#include <span>
#include <vector>

#include "connectors/connector.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/source/fetch_size.h"
#include "connectors/kafka/source/fetch_wait.h"
#include "connectors/kafka/source/offsets.h"

namespace millrace::connectors::kafka {

inline bool CommitsOffsets(const KafkaTable& table) {
  return !table.properties.group.empty() && table.properties.commit_offsets;
}

// Fetches the partitions that it is given. It applies backpressure by not being polled.
class Consumer {
 public:
  Consumer(const KafkaTable& table, const ConnectorContext& context);
  ~Consumer();

  Client& client() { return client_; }

  // The leader of a split with an epoch is first asked whether its log still holds what was read. If it has been
  // truncated, Fetch reports the offset as lost.
  void Start(std::span<const Split> splits);
  void Stop(const Partition& partition);

  // The leader epoch of what lies before the offset, if that is how far the partition has been fetched.
  int32_t EpochBefore(const Partition& partition, int64_t offset) const;

  // Whether the partition held more than the split has read, when it was last fetched. Asks no broker.
  bool HasBacklog(const Split& split) const;
  // By the same knowledge. Nothing is known to be pending while no broker can be reached.
  PartitionProgress ProgressOf(const Split& split) const;

  // Up to `most` messages or about a megabyte, waiting only while there are none. Some may be errors or the end of a
  // partition. They last until the next Fetch or Release.
  std::span<rd_kafka_message_t* const> Fetch(size_t most, Millis max_wait);
  void Release();
  // Ends the wait of a Fetch. Safe from any thread.
  void Wake() { rd_kafka_queue_yield(messages_.get()); }

  // Sends the offsets to the group without waiting. Only lag monitors and later jobs read them, so a failure is logged.
  void Commit(std::span<const Split> splits);

 private:
  void Validate(std::vector<Split> splits);
  size_t Take(size_t most, Millis max_wait);
  void AdaptFetchSize(Millis waited);
  void AdaptFetchWait(Millis waited);
  void Reconfigure(const char* name, int64_t value);

  Client client_;
  QueuePtr messages_;
  QueuePtr commit_results_;
  std::optional<FetchSize> fetch_size_;  // Absent if the table sets the size.
  std::optional<FetchWait> fetch_wait_;  // Absent if the table sets the wait, or the least size of a response.
  int commits_in_flight_ = 0;
  std::vector<rd_kafka_message_t*> fetched_;
};

}  // namespace millrace::connectors::kafka
