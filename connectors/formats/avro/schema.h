#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/cdc/connect_types.h"
#include "core/data/type.h"

namespace millrace::connectors::avro {

// Schemas and values that nest deeper are refused.
inline constexpr int kMaxDepth = 200;

// The primitive kinds come first, in the order of their names in schema.cc.
enum class Kind : uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kRecord,
  kEnum,
  kArray,
  kMap,
  kFixed,
  kUnion,
};

// Local timestamps count as timestamps: the column's type says whether a value is an instant.
enum class Logical : uint8_t { kNone, kDecimal, kUuid, kDate, kTime, kTimestamp };

struct Node;

// A field of a record, a branch of a union, or the items of an array or a map.
struct Member {
  std::string name;
  const Node* type = nullptr;
  std::vector<std::string> aliases;
  std::optional<std::string> fallback;  // The field's default, in the binary encoding.

  bool IsCalled(std::string_view other) const;
};

struct Node {
  Kind kind = Kind::kNull;
  std::string name;  // The full name of a named type, and else that of the kind.
  Logical logical = Logical::kNone;
  int64_t ticks_per_second = 1000;            // The unit of a time or a timestamp.
  const cdc::ConnectType* connect = nullptr;  // What `connect.name` says, if `logicalType` says nothing.
  int32_t precision = 0;
  int32_t scale = 0;
  size_t size = 0;  // The size of an Avro `fixed`.
  std::vector<Member> members;
  std::vector<std::string> symbols;
  std::optional<std::string> fallback_symbol;
  bool takes_no_bytes = false;

  const Node& item() const { return *members[0].type; }
  // The first branch of a union that is not null. Any other type is its own.
  const Node& WithoutNull() const;
  // For messages: "long", "array of string", "record a.b".
  std::string ToString() const;
};

class Schema {
 public:
  // Throws kData for a text that is not a schema. It may use the types that `earlier` schemas define.
  static Schema Parse(std::string_view text, std::span<const std::string> earlier = {});
  // The schema that Flink gives to these columns. `legacy_timestamps` writes TIMESTAMP as an instant.
  static Schema Of(std::span<const Field> columns, bool legacy_timestamps);

  Schema(Schema&&) = default;

  // The columns that hold the fields of its record. Throws kUnsupported for a union of several types, and for a record
  // that holds itself.
  std::vector<Field> Columns() const;

  const Node& root() const { return *root_; }
  // As compact JSON.
  const std::string& text() const { return text_; }

 private:
  class Parser;
  Schema() = default;

  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
  std::string text_;
};

}  // namespace millrace::connectors::avro
