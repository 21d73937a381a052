#include "taskmanager/result_channel.h"

#include <algorithm>

namespace millrace {

// The job manager holds a batch whole, and hands it to the client as one page, so a large one is cut between its rows.
// Rows differ in size, so a slice may have to be cut again.
void ResultChannel::Send(const ChangeBatch& batch, CheckpointId after) {
  const size_t slices = std::min(batch.rows, batch.ByteSize() / kLargestPiece + 1);
  if (slices <= 1) {
    SendInPieces(batch, after);
    return;
  }
  for (size_t slice = 0; slice < slices; ++slice) {
    Send(batch.Slice(batch.rows * slice / slices, batch.rows * (slice + 1) / slices), after);
  }
}

void ResultChannel::SendInPieces(const ChangeBatch& batch, CheckpointId after) {
  Buffer bytes;
  SerializeBatch(batch, bytes);
  for (std::string_view left = bytes.view(); !left.empty();) {
    const std::string_view piece = left.substr(0, kLargestPiece);
    left.remove_prefix(piece.size());
    credits_.Take(piece.size());
    pb::WorkerMessage message;
    message.mutable_results()->set_batch(piece);
    message.mutable_results()->set_after_checkpoint(after.number());
    message.mutable_results()->set_is_continued(!left.empty());
    report_(std::move(message));
  }
}

}  // namespace millrace
