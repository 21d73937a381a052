#pragma once

#include "connectors/source_coordinator.h"

namespace millrace::connectors {

// A source at parallelism 1, with its coordinator if it has one. Messages arrive before the next Poll.
class CoordinatedReader {
 public:
  CoordinatedReader(const TableScan& scan, ConnectorContext context, ConnectorState state) {
    if (HasCoordinator(scan)) {
      const auto send = [this](uint32_t, std::string message) { messages_.push_back(std::move(message)); };
      coordinator_ = OpenCoordinator(scan, context, state, send);
      context.send_to_coordinator = [this](const std::string& message) { coordinator_->Receive(0, message); };
    }
    reader_ = OpenSource(scan, context, state);
  }

  // Waits for the coordinator's answer if the reader has asked.
  SourceBatch Poll(size_t max_rows, Millis max_wait) {
    SourceBatch batch = reader_->Poll(max_rows, max_wait);
    const bool was_answered = !messages_.empty();
    for (const std::string& message : std::exchange(messages_, {})) reader_->Receive(message);
    return was_answered && batch.changes.rows == 0 ? reader_->Poll(max_rows, max_wait) : batch;
  }

  std::vector<std::string> Snapshot() {
    std::vector<std::string> snapshots{""};
    if (coordinator_) snapshots.push_back(coordinator_->Snapshot(CheckpointId(1)));
    for (const std::string& message : std::exchange(messages_, {})) reader_->Receive(message);
    snapshots[0] = reader_->Snapshot(CheckpointId(1));
    return snapshots;
  }

 private:
  std::unique_ptr<SourceCoordinator> coordinator_;
  std::unique_ptr<SourceReader> reader_;
  std::vector<std::string> messages_;
};

}  // namespace millrace::connectors
