#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/data/buffer.h"

namespace millrace {

// A row that competes for a rank.
class Candidate {
 public:
  // `sequence` orders rows that tie, and is needed only where rows can come back from the reserve.
  Candidate(std::string_view order, std::string_view sequence, std::string_view row);

  std::string_view order() const { return {bytes_.data(), order_size_}; }
  std::string_view sort_key() const { return {bytes_.data(), size_t{order_size_} + sequence_size_}; }
  std::string_view row() const { return std::string_view(bytes_).substr(order_size_ + sequence_size_); }

  uint64_t shown = 0;  // The rank with which it was last emitted, or 0.

 private:
  std::string bytes_;
  uint32_t order_size_;
  uint32_t sequence_size_;
};

// The rows of one partition that are within the limit, best first.
class Leaders {
 public:
  const std::vector<Candidate>& rows() const { return rows_; }
  void SetShown(size_t position, uint64_t rank) { rows_[position].shown = rank; }

  // The first row that is not better than `order`, and the first that is worse.
  size_t FirstTie(std::string_view order) const;
  size_t PastTies(std::string_view order) const;

  void Insert(size_t position, Candidate candidate);
  Candidate Remove(size_t position);

  size_t HeapBytes() const { return row_bytes_ + rows_.capacity() * sizeof(Candidate); }
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  std::vector<Candidate> rows_;
  size_t row_bytes_ = 0;
};

}  // namespace millrace
