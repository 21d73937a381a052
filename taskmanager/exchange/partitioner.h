#pragma once

#include <optional>
#include <vector>

#include "core/data/key_groups.h"
#include "core/data/row_encoding.h"
#include "taskmanager/exchange/shuffle.h"

namespace millrace {

// Deals one subtask's output to the subtasks of a node in another stage.
class Partitioner {
 public:
  enum class Mode : uint8_t { kHash, kInTurn, kBroadcast };

  // For kHash, `sender` has a channel for each subtask, in order. A row goes to them all if it is true in the BOOLEAN
  // column `broadcast_mark`.
  Partitioner(Mode mode, ChannelSender& sender, std::vector<uint32_t> key_columns, KeyGroups key_groups,
              std::optional<uint32_t> broadcast_mark);

  void Send(const ChangeBatch& batch);
  // For anything but a batch.
  void SendToAll(const Element& element) { sender_->SendToAll(element); }

 private:
  void SendByKey(const ChangeBatch& batch);

  Mode mode_;
  ChannelSender* sender_;
  std::vector<uint32_t> key_columns_;
  KeyGroups key_groups_;
  std::optional<uint32_t> broadcast_mark_;
  std::vector<uint16_t> owners_;  // The subtask that owns each key group.
  size_t turn_ = 0;
  EncodedRows keys_;
  std::vector<std::vector<uint32_t>> rows_for_;
};

}  // namespace millrace
