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
  RowBuilder(std::span<const Field> fields, bool tolerant);

  size_t rows() const { return rows_; }
  Column& lagging_column(size_t index) { return columns_[index]; }
  // The column, ready for the value of the row that is being built.
  Column& column(size_t index) {
    Column& column = columns_[index];
    if (column.size() < rows_) column.AppendNulls(rows_ - column.size());
    return column;
  }
  void FinishRow() { ++rows_; }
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
    }
    decoded.changes = Take();
    return decoded;
  }

  // The rows so far. The builder starts again.
  ChangeBatch Take();

 private:
  static constexpr uint32_t kLookAhead = 3;

  // Messages were received by another thread, and are seldom in this core's cache.
  static void Prefetch(Message message) {
    constexpr size_t kLine = 64;
    for (size_t at = 0; at < std::min(message.size(), 8 * kLine); at += kLine) __builtin_prefetch(message.data() + at);
  }

  Decoded Begin(size_t messages);
  void Reject(const Error& error, uint32_t message, Decoded& decoded);

  std::vector<Column> columns_;
  size_t rows_ = 0;
  bool tolerant_;
  bool tolerated_field_ = false;
  std::vector<size_t> last_data_bytes_;  // The size of each column and its children in the last batch, depth first.
  size_t last_rows_ = 0;
};

}  // namespace millrace::connectors
