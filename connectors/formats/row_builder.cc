#include "connectors/formats/row_builder.h"

#include <algorithm>

namespace millrace::connectors {
namespace {

void NoteSizes(const Column& column, std::vector<size_t>& sizes) {
  sizes.push_back(column.data().size());
  if (column.layout() != Layout::kStruct) return;
  for (size_t i = 0; i < column.child_count(); ++i) NoteSizes(column.child(i), sizes);
}

// Batches of one stream resemble each other, so the last one tells how much room to make.
void ReserveLike(Column& column, size_t rows, size_t last_rows, const size_t*& last_size) {
  const size_t expected = *last_size++ * std::min(rows, last_rows) / last_rows;
  if (column.layout() != Layout::kStruct) return column.Reserve(rows, expected + expected / 8);
  for (size_t i = 0; i < column.child_count(); ++i) ReserveLike(column.mutable_child(i), rows, last_rows, last_size);
}

}  // namespace

RowBuilder::RowBuilder(std::span<const Field> fields, bool tolerant)
    : columns_(MakeColumns(TypesOf(fields))), tolerant_(tolerant) {}

void RowBuilder::Truncate(size_t rows) {
  rows_ = rows;
  for (Column& column : columns_) column.Truncate(std::min(column.size(), rows));
}

ChangeBatch RowBuilder::Take() {
  last_data_bytes_.clear();
  for (size_t i = 0; i < columns_.size(); ++i) NoteSizes(column(i), last_data_bytes_);
  last_rows_ = std::exchange(rows_, 0);
  return TakeBatch(columns_, last_rows_);
}

Decoded RowBuilder::Begin(size_t messages) {
  if (last_rows_ > 0) {
    const size_t* last_size = last_data_bytes_.data();
    for (Column& column : columns_) ReserveLike(column, messages, last_rows_, last_size);
  }
  return {.ends = std::vector<uint32_t>(messages)};
}

void RowBuilder::Reject(const Error& error, uint32_t message, Decoded& decoded) {
  if (error.fault() != Fault::kData) {
    Truncate(0);
    throw error;
  }
  Truncate(decoded.Begin(message));
  if (tolerant_) {
    ++decoded.tolerated;
  } else {
    decoded.rejected.push_back({message, error});
  }
}

}  // namespace millrace::connectors
