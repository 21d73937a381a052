#include "taskmanager/exchange/partitioner.h"

namespace millrace {

Partitioner::Partitioner(Mode mode, ChannelSender& sender, std::vector<uint32_t> key_columns, KeyGroups key_groups,
                         std::optional<uint32_t> broadcast_mark)
    : mode_(mode),
      sender_(&sender),
      key_columns_(std::move(key_columns)),
      key_groups_(key_groups),
      broadcast_mark_(broadcast_mark),
      rows_for_(sender.channel_count()) {
  for (uint32_t group = 0; group < key_groups.count(); ++group) {
    owners_.push_back(key_groups.Owner(group, sender.channel_count()));
  }
}

void Partitioner::Send(const ChangeBatch& batch) {
  const size_t channels = sender_->channel_count();
  if (mode_ == Mode::kBroadcast || channels == 1) {
    for (size_t channel = 0; channel < channels; ++channel) sender_->Send(channel, batch);
  } else if (mode_ == Mode::kInTurn) {
    sender_->Send(turn_++ % channels, batch);
  } else {
    SendByKey(batch);
  }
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
  for (size_t owner = 0; owner < rows_for_.size(); ++owner) {
    const std::vector<uint32_t>& rows = rows_for_[owner];
    if (!rows.empty()) sender_->Send(owner, rows.size() == batch.rows ? batch : batch.Gather(rows));
  }
}

}  // namespace millrace
