#include "taskmanager/exchange/partitioner.h"

namespace millrace {

Partitioner::Partitioner(Mode mode, std::vector<ChannelSender*> channels, std::vector<uint32_t> key_columns,
                         KeyGroups key_groups, std::optional<uint32_t> broadcast_mark)
    : mode_(mode),
      channels_(std::move(channels)),
      key_columns_(std::move(key_columns)),
      key_groups_(key_groups),
      broadcast_mark_(broadcast_mark),
      rows_for_(channels_.size()) {
  for (uint32_t group = 0; group < key_groups.count(); ++group) {
    owners_.push_back(key_groups.Owner(group, channels_.size()));
  }
}

void Partitioner::Send(const ChangeBatch& batch) {
  if (mode_ == Mode::kBroadcast || channels_.size() == 1) {
    SendToAll({.batch = batch});
  } else if (mode_ == Mode::kInTurn) {
    channels_[turn_++ % channels_.size()]->Send({.batch = batch});
  } else {
    SendByKey(batch);
  }
}

void Partitioner::SendToAll(const Element& element) {
  for (ChannelSender* channel : channels_) channel->Send(element);
}

void Partitioner::SendByKey(const ChangeBatch& batch) {
  EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
  for (std::vector<uint32_t>& rows : rows_for_) rows.clear();
  for (uint32_t row = 0; row < batch.rows; ++row) {
    if (broadcast_mark_ && batch.columns[*broadcast_mark_]->Get<uint8_t>(row) != 0) {
      for (std::vector<uint32_t>& rows : rows_for_) rows.push_back(row);
    } else {
      rows_for_[owners_[key_groups_.OfHash(HashBytes(keys_[row]))]].push_back(row);
    }
  }
  for (size_t owner = 0; owner < channels_.size(); ++owner) {
    const std::vector<uint32_t>& rows = rows_for_[owner];
    if (!rows.empty()) channels_[owner]->Send({.batch = rows.size() == batch.rows ? batch : batch.Gather(rows)});
  }
}

}  // namespace millrace
