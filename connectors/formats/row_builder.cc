#include "connectors/formats/row_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/batch_size.h"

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

RowBuilder::RowBuilder(const Projection& projection, bool tolerant)
    : columns_(MakeColumns(TypesOf(projection.columns))),
      max_record_bytes_(projection.max_record_bytes),
      stops_when_full_(projection.stops_when_full),
      tolerant_(tolerant) {
  for (Column& column : MakeColumns(TypesOf(projection.columns))) {
    column.AppendNull();
    null_row_bytes_ += BytesOfRow(column, 0);
  }
}

size_t RowBuilder::ByteSize() const {
  size_t bytes = 0;
  for (const Column& column : columns_) bytes += column.ByteSize();
  return std::max(bytes, rows_ * null_row_bytes_);
}

bool RowBuilder::MeasureBatch() {
  unmeasured_bytes_ = 0;
  measured_bytes_ = ByteSize();
  // A source takes about kBatchBytes of messages at a time, and their rows should seldom have to be parted.
  return measured_bytes_ >= kBatchBytes + kBatchBytes / 2;
}

void RowBuilder::CheckRecordSize() {
  const size_t limit = MaxDecodedBytes(max_record_bytes_);
  if (ByteSize() <= measured_bytes_ + limit) return;
  is_too_large_ = true;
  throw Error(Fault::kData, fmt::format("the rows of the record take more than {} MiB", limit >> 20),
              fmt::format("write fewer rows or elements in each record{}", HowToRaise(max_record_bytes_)));
}

void RowBuilder::Truncate(size_t rows) {
  rows_ = rows;
  for (Column& column : columns_) column.Truncate(std::min(column.size(), rows));
}

ChangeBatch RowBuilder::Take() {
  unmeasured_bytes_ = 0;
  measured_bytes_ = 0;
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
  // A record past the limit is no parse error, and must not go missing because a budget is small.
  if (!std::exchange(is_too_large_, false) && tolerant_) {
    ++decoded.tolerated;
  } else {
    decoded.rejected.push_back({message, error});
  }
}

}  // namespace millrace::connectors
