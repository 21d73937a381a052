#include "savepoints/tables/table_rows.h"

#include <fmt/format.h>

#include <numeric>

#include "core/check.h"
#include "core/data/batch_size.h"
#include "core/time/datetime.h"

namespace millrace::savepoints {

std::vector<Field> FieldsAt(std::span<const Field> fields, std::span<const uint32_t> columns) {
  std::vector<Field> selected;
  for (const uint32_t column : columns) selected.push_back(fields[column]);
  return selected;
}

std::vector<Field> Joined(std::vector<Field> first, std::span<const Field> more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

std::vector<uint32_t> ColumnRange(size_t count) {
  std::vector<uint32_t> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

ColumnPtr NullColumn(const Type& type, size_t rows) {
  Column nulls(type);
  nulls.AppendNulls(rows);
  return Share(std::move(nulls));
}

EncodedRows KeysAt(const ChangeBatch& rows, std::span<const uint32_t> columns) {
  EncodedRows keys;
  EncodeKeys(rows.Select(columns), rows.rows, keys);
  return keys;
}

RowCollector& RowCollector::Keys(ByteReader& in, size_t count, SortOrder order) {
  bytes_ += in.rest().size();
  while (count-- > 0) DecodeKeyColumn({&in, 1}, columns_[next_++], order);
  return *this;
}

RowCollector& RowCollector::Keys(std::string_view bytes, size_t count, SortOrder order) {
  ByteReader in(bytes);
  return Keys(in, count, order);
}

RowCollector& RowCollector::Values(std::string_view bytes, size_t count) {
  bytes_ += bytes.size();
  for (ByteReader in(bytes); count-- > 0;) DecodeValue(in, columns_[next_++]);
  return *this;
}

RowCollector& RowCollector::Number(uint64_t value) {
  columns_[next_++].Append<int64_t>(static_cast<int64_t>(value));
  return *this;
}

RowCollector& RowCollector::Flag(bool value) {
  columns_[next_++].Append<uint8_t>(value);
  return *this;
}

RowCollector& RowCollector::Time(int64_t millis) {
  AppendTimestamp(Timestamp::FromMillis(millis), columns_[next_++]);
  return *this;
}

RowCollector& RowCollector::Text(std::string_view text) {
  columns_[next_++].AppendBytes(text);
  return *this;
}

RowCollector& RowCollector::Nulls(size_t count) {
  while (count-- > 0) columns_[next_++].AppendNull();
  return *this;
}

void RowCollector::EndRow() {
  CHECK(std::exchange(next_, 0) == columns_.size(), "a row of a state table lacks some values");
  if (++rows_ == kBatchRows || bytes_ >= kBatchBytes) Finish();
}

void RowCollector::Finish() {
  bytes_ = 0;
  if (rows_ > 0) out_.Emit(TakeBatch(columns_, std::exchange(rows_, 0)));
}

int64_t CopiesAt(const Column& copies, size_t row) {
  const int64_t count = copies.IsNull(row) ? 1 : copies.Get<int64_t>(row);
  if (count < 0 || count > INT32_MAX) {
    throw Error(Fault::kData, fmt::format("copies is {}, and must be from 0 to {}", count, INT32_MAX));
  }
  return count;
}

void Repeat(const ChangeBatch& rows, const Column& copies, absl::FunctionRef<void(const ChangeBatch&)> take) {
  const size_t row_bytes = rows.ByteSize() / std::max<size_t>(rows.rows, 1) + 1;
  const size_t most_rows = std::clamp<size_t>(kBatchBytes / row_bytes, 1, kBatchRows);
  std::vector<uint32_t> chosen;
  for (uint32_t row = 0; row < rows.rows; ++row) {
    for (int64_t left = CopiesAt(copies, row); left > 0; --left) {
      chosen.push_back(row);
      if (chosen.size() == most_rows) take(rows.Gather(std::exchange(chosen, {})));
    }
  }
  if (!chosen.empty()) take(rows.Gather(chosen));
}

void PendingKeys::Add(KeyGroup group, std::string_view key) {
  if (keys_[group].emplace(key).second) bytes_ += sizeof(std::string) + key.size();
}

bool PendingKeys::IsFull() const {
  constexpr size_t kMostBytes = 32 << 20;
  return bytes_ > kMostBytes;
}

void PendingKeys::Drain(absl::FunctionRef<void(KeyGroup, const Keys&)> take) {
  bytes_ = 0;
  for (const auto& [group, keys] : std::exchange(keys_, {})) take(group, keys);
}

std::string_view KeyPrefix(std::string_view bytes, std::span<const Type> types) {
  ByteReader in(bytes);
  for (Column& skipped : MakeColumns(types)) DecodeKeyColumn({&in, 1}, skipped);
  return bytes.substr(0, bytes.size() - in.rest().size());
}

}  // namespace millrace::savepoints
