#include "taskmanager/task/node_output.h"

#include "core/data/batch_size.h"

namespace millrace {

void NodeOutput::Emit(const ChangeBatch& batch) {
  if (batch.rows == 0) {
    // A join whose condition rejects every pair may work for long and emit nothing else.
    progress_.NotePiece();
    return;
  }
  if (batch.ByteSize() <= kLargestBatchBytes) {
    SendPiece(batch);
    return;
  }
  for (size_t begin = 0; begin < batch.rows;) {
    const size_t end = EndOfPieceByBytes(batch, begin);
    SendPiece(batch.Slice(begin, end));
    begin = end;
  }
}

void NodeOutput::SendPiece(const ChangeBatch& batch) {
  progress_.NotePiece();
  counters_.rows_out += batch.rows;
  for (Partitioner& exchange : exchanges_) exchange.Send(batch);
  if (readers_.empty()) return;
  const Element element{.batch = batch};
  for (const Reader& reader : readers_) reader.node->Accept(reader.input, element);
}

void NodeOutput::SetTime(Watermark watermark, bool is_idle) {
  if (watermark > watermark_ || (is_idle_ && !is_idle)) {
    watermark_ = std::max(watermark_, watermark);
    counters_.output_watermark.Set(watermark_);
    is_idle_ = false;
    Send({.kind = Element::Kind::kWatermark, .watermark = watermark_});
  }
  if (is_idle && !std::exchange(is_idle_, true)) Send({.kind = Element::Kind::kIdle});
}

void NodeOutput::SendBarrier(CheckpointId id, bool closes_output) {
  const Element barrier{.kind = Element::Kind::kBarrier, .checkpoint = id, .closes_output = closes_output};
  for (Partitioner& exchange : exchanges_) exchange.SendToAll(barrier);
}

void NodeOutput::SendEnd() {
  counters_.has_ended.Set(true);
  Send({.kind = Element::Kind::kEnd});
}

void NodeOutput::Send(const Element& element) {
  for (Partitioner& exchange : exchanges_) exchange.SendToAll(element);
  for (const Reader& reader : readers_) reader.node->Accept(reader.input, element);
}

}  // namespace millrace
