#pragma once

#include <cstdint>

#include "connectors/datagen/datagen_table.h"
#include "core/data/column.h"
#include "core/time/time_zone.h"

namespace millrace::connectors {

// Makes values by recipes. The same seed and row number give the same random values, so a replay repeats them.
class ValueGenerator {
 public:
  ValueGenerator(uint64_t seed, TimeZone zone) : seed_(seed), zone_(std::move(zone)) {}

  // Appends the values of `count` rows, numbered `first`, `first + step` and so on. A ROW may leave out fields.
  void Fill(const FieldRecipe& recipe, uint64_t first, uint64_t step, size_t count, Column& out);

 private:
  void Append(const FieldRecipe& recipe, Column& out);
  void AppendSequence(int64_t value, Column& out);
  void AppendBytes(const FieldRecipe& recipe, Column& out);
  void AppendTime(const FieldRecipe& recipe, Column& out);
  void AppendNested(const FieldRecipe& recipe, Column& out);

  uint64_t Next();
  double NextFraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  Int128 Between(Int128 min, Int128 max);

  uint64_t seed_;
  TimeZone zone_;
  uint64_t state_ = 0;
  uint64_t row_ = 0;
  WallTime now_;
  Millis utc_offset_ = 0ms;
};

}  // namespace millrace::connectors
