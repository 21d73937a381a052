#pragma once

#include <string>
#include <vector>

#include "connectors/formats/avro/schema.h"

// Matches a schema with the columns of a table, once, so that each record only follows the steps.
namespace millrace::connectors::avro {

struct Step {
  static constexpr int32_t kNoColumn = -1;

  enum class Action : uint8_t {
    kNull,
    kBoolean,
    kInteger,  // An int or a long, as any number.
    kFloat,
    kDouble,
    kString,
    kBytes,
    kEnum,
    kUuid,
    kDecimal,
    kTime,
    kTimestamp,
    kZoned,            // Reading: Debezium's text for a time with a zone.
    kVariableDecimal,  // Reading: its record of a scale and bytes.
    kRecord,
    kArray,
    kMap,
    kUnion,
    kSkip,     // Reading: a field that no column wants.
    kDefault,  // A field that one side lacks. `fallback` holds its value.
    kRefuse,   // Reading: a branch that the column cannot hold.
  };

  Action action = Action::kNull;
  const Node* node = nullptr;
  Type type;
  std::string path;
  int32_t column = kNoColumn;  // For the field of a record: its place in the row.
  // The fields of a record in the order of the schema, the branches of a union, the items of a collection, or the
  // step that reads a default.
  std::vector<Step> steps;
  std::string_view fallback;
  std::vector<std::optional<std::string>> symbols;  // What each of an enum's symbols is read as.
};

// Both throw kData, and name the column that does not fit. The schemas must outlive the steps.
// `reader` may be null. It supplies defaults, aliases and the symbols that an enum may have.
Step ResolveForReading(const Schema& writer, const Schema* reader, std::span<const Field> columns);
Step ResolveForWriting(const Schema& schema, std::span<const Field> columns);

}  // namespace millrace::connectors::avro
