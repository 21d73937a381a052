#pragma once

#include <millrace/functions.h>

// An aggregate function is a struct, of which each group has one as its accumulator.
struct Average {
  int64_t sum = 0;
  int64_t count = 0;
  MILLRACE_FIELDS(sum, count)

  void Accumulate(int32_t value) { Merge({value, 1}); }
  void Retract(int32_t value) { Merge({-int64_t{value}, -1}); }
  void Merge(const Average& other) {
    sum += other.sum;
    count += other.count;
  }
  std::optional<double> Result() const {
    if (count == 0) return std::nullopt;
    return static_cast<double>(sum) / static_cast<double>(count);
  }
};

// Keeps its accumulator as bytes, as one would a sketch or a bitmap, and gives those.
struct SerializedAverage {
  millrace::Bytes bytes = millrace::Serialize(Average());
  MILLRACE_FIELDS(bytes)

  void Accumulate(int32_t value) {
    auto average = millrace::Deserialize<Average>(bytes);
    average.Accumulate(value);
    bytes = millrace::Serialize(average);
  }
  millrace::Bytes Result() const { return bytes; }
};
