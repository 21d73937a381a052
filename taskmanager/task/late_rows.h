#pragma once

#include <memory>
#include <vector>

#include "connectors/connector.h"
#include "proto/job_graph.pb.h"

namespace millrace {

// Sends the rows that an operator drops as late to the `late-rows.topic` of each table that they may have come from,
// at least once. A message is the row as the operator has it, in JSON.
class LateRowTopics {
 public:
  LateRowTopics(const pb::JobGraph& graph, const pb::Node& node, ConnectorContext context);

  // Notes a row of the batch that the operator is working on. Send passes the rows on.
  void Add(uint32_t port, const ChangeBatch& batch, size_t row);
  void Send();

  void Idle();

  // Waits until Kafka has every row.
  void Flush(CheckpointId id);

 private:
  struct Topic {
    uint32_t port = 0;
    std::vector<uint32_t> columns;  // Those of the port that JSON can hold.
    TableWrite write;
    std::vector<Column> rows;
    size_t row_count = 0;
    std::unique_ptr<SinkWriter> writer;  // Opened for the first row.
  };

  const ConnectorContext context_;
  std::vector<Topic> topics_;
};

}  // namespace millrace
