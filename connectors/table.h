#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/data/type.h"
#include "core/settings/settings.h"
#include "core/warning.h"
#include "functions/expr.h"

// What the planner knows of connectors. Describing a table reads its options, and reaches no outside system.
namespace millrace {

struct TableDefinition {
  std::string name;            // For messages.
  std::vector<Field> columns;  // The physical ones, in declared order.
  std::vector<uint32_t> primary_key;
  std::vector<uint32_t> partition_key;
  OptionMap options;
  // What is known of a connector or a format from a jar, by the key of the option that names it. See jar/jar_table.h.
  OptionMap from_jars;
};

enum class ChangelogMode : uint8_t {
  kAppend,   // +I only.
  kUpsert,   // +I, +U and -D by primary key. A -D may carry the key alone.
  kRetract,  // All four kinds, with whole rows.
};

struct SourceTraits {
  ChangelogMode changes = ChangelogMode::kAppend;
  bool bounded = false;
  std::string how_to_bound;     // A hint that names the option, for an unbounded source.
  std::vector<Field> metadata;  // Readable keys, with the types in which they are read.
  std::optional<uint32_t> parallelism;
  bool watermark_on_event = false;  // Whether the watermark moves with the rows rather than with the clock.
  std::optional<Millis> idle_timeout;
  bool looks_up = false;                    // Whether a join can ask it for the rows of a key.
  std::vector<std::string> filter_columns;  // Physical columns. A condition that reads only these reaches the scan.
  std::optional<OptionMap> late_rows;       // Those of the Kafka table to which its late rows go.
  bool takes_limit = false;                 // Whether TableScan::limit is of use to it.
  std::vector<Warning> warnings;
};

struct SinkTraits {
  // The most that it takes. An upsert sink ignores -U, and needs one subtask to see all the changes of a key.
  ChangelogMode accepts = ChangelogMode::kAppend;
  std::vector<Field> metadata;  // Writable keys, with the types in which they are written.
  std::optional<uint32_t> parallelism;
  bool publishes_at_checkpoints = false;
  bool can_overwrite = false;
  bool needs_watermarks = false;
  std::vector<uint32_t> shuffle_by;  // Columns whose equal values one subtask must get.
  bool keeps_index = false;          // Whether its writer has a table of keyed state, by the primary key.
  std::vector<Warning> warnings;
};

// Both throw Error for an unknown connector, format or option, a missing or invalid option, and a column that the
// format cannot hold.
SourceTraits DescribeSource(const TableDefinition& table);
SinkTraits DescribeSink(const TableDefinition& table);

// What a job reads from a table. Batches hold `columns` and then `metadata`.
struct TableScan {
  TableDefinition table;
  // Physical columns by name, in declared order. The type of a ROW may leave out fields, at any depth of ROWs.
  std::vector<Field> columns;
  std::vector<Field> metadata;  // A selection from SourceTraits::metadata.

  // The source may use these two to read less, or ignore them: the job applies both again. A restore may change them.
  // Deterministic conditions over the scan's columns, of built-in functions. A row is needed only if all are TRUE.
  std::vector<ExprPtr> filters;
  std::optional<uint64_t> limit;  // The job needs no more rows than this.
};

// What a job writes to a table. Batches hold every physical column and then `metadata`.
struct TableWrite {
  TableDefinition table;
  std::vector<Field> metadata;  // A selection from SinkTraits::metadata.
  bool overwrite = false;
  // For a connector from a jar: the physical columns that the INSERT lists, if it lists any.
  std::vector<uint32_t> target_columns;
};

}  // namespace millrace
