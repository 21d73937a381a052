#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/options/options.h"
#include "connectors/table.h"
#include "core/time/clock.h"

namespace millrace::connectors {

// How the values of a column, or of a part of one, are made.
struct FieldRecipe {
  std::string name;
  std::optional<int64_t> sequence_start;  // Without it, values are random.
  Int128 min = 0;                         // For integers, intervals and unscaled decimals.
  Int128 max = 0;
  double real_min = 0;
  double real_max = 0;
  Millis max_past = 0ms;
  int64_t length = 0;  // The length of a string, a binary or a collection.
  bool varying_length = false;
  double null_rate = 0;
  std::vector<FieldRecipe> children;
};

struct DatagenTable {
  static DatagenTable Read(const TableDefinition& table, Options& options);

  int64_t rows_per_second = 0;
  std::optional<uint64_t> rows;  // The least of `number-of-rows` and the lengths of the sequences.
  std::vector<FieldRecipe> fields;
};

}  // namespace millrace::connectors
