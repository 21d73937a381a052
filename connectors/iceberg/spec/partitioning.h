#pragma once

#include "connectors/iceberg/spec/schema.h"
#include "core/data/change_batch.h"

namespace millrace::connectors::iceberg {

struct Transform {
  enum class Kind : uint8_t { kIdentity, kBucket, kTruncate, kYear, kMonth, kDay, kHour, kVoid, kUnknown };

  // Takes "day" or "bucket[16]".
  static Transform Parse(const std::string& text);

  bool Takes(const Type& source) const;
  Type ResultType(const Type& source) const;
  // Appends the bytes of the result. Requires a value that is not NULL, and a kind before kVoid.
  void Apply(const Column& source, size_t row, Buffer& out) const;
  // Two rows: the least and the greatest value of the source whose results lie between these two. Nothing if the
  // results do not say.
  std::optional<Column> SourceRange(std::string_view least, std::string_view greatest, const Type& source) const;

  Kind kind = Kind::kUnknown;
  int32_t width = 0;  // Of a truncation, or the number of buckets.
  std::string text;
};

struct PartitionField {
  int32_t source_id = 0;
  int32_t id = 0;
  std::string name;
  Transform transform;
  Type source_type;
  bool is_of_uuids = false;
};

// A partition is the values of its spec's fields. Each is a 0 for NULL, or else a 1 and its bytes after their length.
using PartitionValues = std::vector<std::optional<std::string_view>>;
PartitionValues ValuesOfPartition(std::string_view partition);
void AppendPartitionValue(std::optional<std::string_view> value, Buffer& partition);

struct PartitionSpec {
  // `schemas` are all that the table has had, since a source may have been dropped.
  static PartitionSpec FromJson(int32_t id, const Json& fields, std::span<const Schema> schemas);
  // Takes such a list as "region, day(ts), bucket(16, id)". A field that one of the earlier specs has keeps its id.
  static PartitionSpec FromSql(std::string_view list, const Schema& schema, std::span<const PartitionSpec> earlier,
                               int32_t& last_id);

  Json FieldsToJson() const;
  std::string ToSql(const Schema& schema) const;
  bool IsUnpartitioned() const;
  // The folders of a partition's files, each with a slash after it. They are only for people.
  std::string FoldersOf(std::string_view partition) const;

  int32_t id = 0;
  std::vector<PartitionField> fields;
};

struct PartitionRows {
  std::string partition;
  std::vector<uint32_t> rows;
};

// The batch has the columns of the schema.
std::vector<PartitionRows> GroupByPartition(const ChangeBatch& batch, const Schema& schema, const PartitionSpec& spec);

}  // namespace millrace::connectors::iceberg
