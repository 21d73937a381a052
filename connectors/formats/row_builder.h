#pragma once

#include <span>
#include <vector>

#include "connectors/formats/codec.h"

namespace millrace::connectors {

// The batch that a decoder is filling. A column may lag behind the rows: what it lacks is NULL. So a missing value
// costs nothing, and a run of them is appended at once.
class RowBuilder {
 public:
  // With `tolerant`, a message that cannot be decoded is counted rather than rejected.
  RowBuilder(const Projection& projection, bool tolerant);

  size_t rows() const { return rows_; }
  Column& lagging_column(size_t index) { return columns_[index]; }
  // The column, ready for the value of the row that is being built.
  Column& column(size_t index) {
    Column& column = columns_[index];
    if (column.size() < rows_) column.AppendNulls(rows_ - column.size());
    return column;
  }
  void FinishRow() {
    ++rows_;
    CountItem();
  }
  // For each row, and each element of a collection. Throws kData once the rows of one message are past their limit.
  void CountItem() {
    if (++items_ % kItemsPerCheck == 0) CheckRecordSize();
  }
  // Follows each message, and takes its size. Returns whether the batch is full.
  bool FinishRecord(size_t record_bytes) {
    unmeasured_bytes_ += record_bytes + kBytesBesideRecord;
    return unmeasured_bytes_ >= kBytesPerMeasurement && MeasureBatch();
  }
  // Notes that a field of the current message was given NULL because it could not be read.
  void Tolerate() { tolerated_field_ = true; }
  // Drops the rows from `rows` on, and any that is half built.
  void Truncate(size_t rows);

  // Calls `decode(message)` for each message, which builds its rows or throws kData.
  template <typename Decode>
  Decoded Build(std::span<const Message> messages, Decode&& decode) {
    Decoded decoded = Begin(messages.size());
    for (uint32_t i = 0; i < messages.size(); ++i) {
      if (i + kLookAhead < messages.size()) Prefetch(messages[i + kLookAhead]);
      tolerated_field_ = false;
      try {
        decode(messages[i]);
        decoded.tolerated += tolerated_field_;
      } catch (const Error& error) {
        Reject(error, i, decoded);
      }
      decoded.ends[i] = static_cast<uint32_t>(rows_);
      if (FinishRecord(messages[i].size()) && stops_when_full_) {
        decoded.ends.resize(i + 1);
        break;
      }
    }
    decoded.changes = Take();
    return decoded;
  }

  // The rows so far. The builder starts again.
  ChangeBatch Take();

 private:
  static constexpr uint32_t kLookAhead = 3;
  // Measuring the batch takes a look at each column, so it is done only now and then.
  static constexpr uint32_t kItemsPerCheck = 1024;
  static constexpr size_t kBytesPerMeasurement = 8 << 10;
  static constexpr size_t kBytesBesideRecord = 32;

  // Messages were received by another thread, and are seldom in this core's cache.
  static void Prefetch(Message message) {
    constexpr size_t kLine = 64;
    for (size_t at = 0; at < std::min(message.size(), 8 * kLine); at += kLine) __builtin_prefetch(message.data() + at);
  }

  Decoded Begin(size_t messages);
  void Reject(const Error& error, uint32_t message, Decoded& decoded);

  size_t ByteSize() const;
  bool MeasureBatch();
  void CheckRecordSize();

  std::vector<Column> columns_;
  const size_t max_record_bytes_;
  const bool stops_when_full_;
  size_t null_row_bytes_ = 0;  // What a row takes at least, once its columns have caught up.
  uint32_t items_ = 0;
  size_t unmeasured_bytes_ = 0;  // Of the messages since the last measurement.
  size_t measured_bytes_ = 0;    // Of the batch at that time.
  bool is_too_large_ = false;    // The current message is past the limit.
  size_t rows_ = 0;
  bool tolerant_;
  bool tolerated_field_ = false;
  std::vector<size_t> last_data_bytes_;  // The size of each column and its children in the last batch, depth first.
  size_t last_rows_ = 0;
};

}  // namespace millrace::connectors
