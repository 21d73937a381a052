#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/data/change_batch.h"
#include "core/data/row_encoding.h"
#include "proto/operators/ordered.pb.h"

namespace millrace {

// The rows of a batch as OVER keeps them: a few byte strings each.
class RowParts {
 public:
  // The bounds of a RANGE compare with orders as bytes.
  enum Part : uint8_t { kOrder, kStart, kEnd, kArguments, kWhole };

  // The part that holds the least order of a row's frame, and the greatest, if the frame is a RANGE.
  static Part StartOf(const pb::OverSpec& spec) { return spec.start().has_column() ? kStart : kOrder; }
  static Part EndOf(const pb::OverSpec& spec) { return spec.end().has_column() ? kEnd : kOrder; }

  void Encode(const ChangeBatch& batch, const pb::OverSpec& spec, std::span<const uint32_t> argument_columns);
  std::string_view Get(size_t row, Part part) const { return parts_[part][row]; }
  // All parts of a row, as PartOf reads them, with `last` in place of the whole row. It lasts until the next call.
  std::string_view Join(size_t row, std::string_view last);

 private:
  std::array<EncodedRows, kWhole + 1> parts_;
  Buffer joined_;
};

// A position that has moved, but not out of the range from 0 to `limit`.
inline uint64_t Shifted(uint64_t position, int64_t distance, uint64_t limit) {
  return static_cast<uint64_t>(std::clamp<Int128>(Int128{position} + distance, 0, limit));
}

}  // namespace millrace
