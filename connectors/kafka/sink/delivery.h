#pragma once

#include <span>
#include <string>

#include "connectors/kafka/record.h"
#include "core/ids.h"

namespace millrace::connectors::kafka {

// The way of a sink's records to Kafka, which makes its guarantee. The calls mean what SinkWriter's do.
class Delivery {
 public:
  virtual ~Delivery() = default;

  virtual void Send(std::span<const Record> records) = 0;
  virtual void Idle() = 0;
  virtual void EndOfInput() = 0;
  virtual std::string Snapshot(CheckpointId id) = 0;
  virtual void CheckpointComplete(CheckpointId) {}
  virtual CheckpointId PublishedThrough(CheckpointId complete) { return complete; }
};

}  // namespace millrace::connectors::kafka
