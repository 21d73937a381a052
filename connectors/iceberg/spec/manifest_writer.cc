#include <cmath>

#include "connectors/formats/avro/container.h"
#include "connectors/iceberg/spec/manifests.h"
#include "connectors/iceberg/spec/values.h"
#include "core/data/decimal.h"

// The Avro schemas have the names and the ids that the specification gives. Each encoder follows its schema's order.
namespace millrace::connectors::iceberg {
namespace {

using avro::AppendLong;
using avro::AppendSizedBytes;

Json RequiredField(int32_t id, const std::string& name, Json type) {
  return {{"name", name}, {"type", std::move(type)}, {"field-id", id}};
}

Json OptionalField(int32_t id, const std::string& name, Json type) {
  Json field = RequiredField(id, name, Json::array({"null", std::move(type)}));
  field["default"] = nullptr;
  return field;
}

Json RecordOf(const std::string& name, std::vector<Json> fields) {
  return {{"type", "record"}, {"name", name}, {"fields", std::move(fields)}};
}
Json ListOf(int32_t element_id, Json items) {
  return {{"type", "array"}, {"items", std::move(items)}, {"element-id", element_id}};
}

Json MapField(int32_t id, const std::string& name, int32_t key_id, const char* values) {
  const Json pair = RecordOf(fmt::format("k{}_v{}", key_id, key_id + 1),
                             {RequiredField(key_id, "key", "int"), RequiredField(key_id + 1, "value", values)});
  return OptionalField(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
}

size_t FixedBytesOf(const Type& type) {
  if (type.kind() != TypeKind::kDecimal) return type.length();
  Buffer greatest;
  AppendDecimalBytes(kPowersOfTen[type.precision()] - 1, greatest);
  return greatest.size();
}

Type TypeOfValues(const PartitionField& field) { return field.transform.ResultType(field.source_type); }

Json AvroTypeOf(const PartitionField& field) {
  const Type type = TypeOfValues(field);
  const auto logical = [](const char* plain, const char* name) { return Json{{"type", plain}, {"logicalType", name}}; };
  Json fixed{{"type", "fixed"}, {"name", fmt::format("fixed_{}", field.id)}, {"size", FixedBytesOf(type)}};
  switch (type.kind()) {
    case TypeKind::kBoolean:
      return "boolean";
    case TypeKind::kBigInt:
      return "long";
    case TypeKind::kFloat:
      return "float";
    case TypeKind::kDouble:
      return "double";
    case TypeKind::kVarchar:
      return "string";
    case TypeKind::kVarbinary:
      return "bytes";
    case TypeKind::kDate:
      return logical("int", "date");
    case TypeKind::kTime:
      return logical("long", "time-micros");
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return {{"type", "long"},
              {"logicalType", "timestamp-micros"},
              {"adjust-to-utc", type.kind() == TypeKind::kTimestampLtz}};
    case TypeKind::kDecimal:
      fixed.update({{"logicalType", "decimal"}, {"precision", type.precision()}, {"scale", type.scale()}});
      return fixed;
    case TypeKind::kBinary:
      if (field.is_of_uuids) fixed["logicalType"] = "uuid";
      return fixed;
    default:
      return "int";
  }
}

// As Iceberg spells a name that Avro does not allow.
std::string AvroName(std::string_view name) {
  std::string spelt = !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" : "";
  for (const unsigned char byte : name)
    spelt +=
        std::isalnum(byte) != 0 || byte == '_' ? std::string(1, static_cast<char>(byte)) : fmt::format("_x{:X}", byte);
  return spelt;
}

Json EntrySchema(const PartitionSpec& spec) {
  std::vector<Json> partition;
  for (const PartitionField& field : spec.fields)
    partition.push_back(OptionalField(field.id, AvroName(field.name), AvroTypeOf(field)));
  const Json file = RecordOf(
      "r2", {RequiredField(134, "content", "int"), RequiredField(100, "file_path", "string"),
             RequiredField(101, "file_format", "string"), RequiredField(102, "partition", RecordOf("r102", partition)),
             RequiredField(103, "record_count", "long"), RequiredField(104, "file_size_in_bytes", "long"),
             MapField(108, "column_sizes", 117, "long"), MapField(109, "value_counts", 119, "long"),
             MapField(110, "null_value_counts", 121, "long"), MapField(137, "nan_value_counts", 138, "long"),
             MapField(125, "lower_bounds", 126, "bytes"), MapField(128, "upper_bounds", 129, "bytes"),
             OptionalField(131, "key_metadata", "bytes"), OptionalField(132, "split_offsets", ListOf(133, "long")),
             OptionalField(135, "equality_ids", ListOf(136, "int")), OptionalField(140, "sort_order_id", "int"),
             OptionalField(143, "referenced_data_file", "string")});
  return RecordOf("manifest_entry",
                  {RequiredField(0, "status", "int"), OptionalField(1, "snapshot_id", "long"),
                   OptionalField(3, "sequence_number", "long"), OptionalField(4, "file_sequence_number", "long"),
                   RequiredField(2, "data_file", file)});
}

// Returns whether there is a value, which must then follow.
bool AppendBranch(bool is_present, Buffer& out) {
  AppendLong(is_present, out);
  return is_present;
}

void AppendItem(int64_t number, Buffer& out) { AppendLong(number, out); }
void AppendItem(const std::string& bytes, Buffer& out) { AppendSizedBytes(bytes, out); }
template <typename Value>
void AppendItem(const std::pair<const int32_t, Value>& pair, Buffer& out) {
  AppendLong(pair.first, out);
  AppendItem(pair.second, out);
}
void AppendItem(const Manifest::Summary& summary, Buffer& out) {
  out.AppendFixed<uint8_t>(summary.has_nulls);
  if (AppendBranch(summary.has_nans.has_value(), out)) out.AppendFixed<uint8_t>(*summary.has_nans);
  for (const auto& bound : {summary.least, summary.greatest}) {
    if (AppendBranch(bound.has_value(), out)) AppendSizedBytes(*bound, out);
  }
}

void AppendList(const auto& items, Buffer& out) {
  if (!items.empty()) AppendLong(std::ssize(items), out);
  for (const auto& item : items) AppendItem(item, out);
  AppendLong(0, out);
}

void AppendOptionalList(const auto& items, Buffer& out) {
  if (AppendBranch(!items.empty(), out)) AppendList(items, out);
}

void AppendPartition(std::string_view partition, const PartitionSpec& spec, Buffer& out) {
  const PartitionValues values = ValuesOfPartition(partition);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!AppendBranch(values[i].has_value(), out)) continue;
    const Type type = TypeOfValues(spec.fields[i]);
    const std::string_view bytes = *values[i];
    if (type.kind() == TypeKind::kDecimal) {
      for (size_t size = bytes.size(); size < FixedBytesOf(type); ++size)
        out.Append(static_cast<int8_t>(bytes[0]) < 0 ? '\xFF' : '\0');
    }
    if (type.kind() == TypeKind::kDouble && bytes.size() == sizeof(float)) {
      out.AppendFixed<double>(ByteReader(bytes).ReadFixed<float>());
    } else if (type.kind() == TypeKind::kVarchar || type.kind() == TypeKind::kVarbinary) {
      AppendSizedBytes(bytes, out);
    } else if (type.IsInteger() || type.IsTemporal()) {
      AppendLong(IntegerIn(bytes).value_or(0), out);
    } else {
      out.Append(bytes);
    }
  }
}

std::string EncodeEntry(const ManifestEntry& entry, const PartitionSpec& spec) {
  const ContentFile& file = entry.file;
  Buffer out;
  AppendLong(entry.status, out);
  for (const int64_t number : {entry.snapshot, entry.sequence, entry.file_sequence}) {
    AppendBranch(true, out);
    AppendLong(number, out);
  }
  AppendLong(file.content(), out);
  AppendSizedBytes(file.path(), out);
  AppendSizedBytes(file.format(), out);
  AppendPartition(file.partition(), spec, out);
  AppendLong(file.rows(), out);
  AppendLong(file.bytes(), out);
  for (const auto* counts : {&file.column_sizes(), &file.value_counts(), &file.null_counts(), &file.nan_counts()})
    AppendOptionalList(*counts, out);
  AppendOptionalList(file.lower_bounds(), out);
  AppendOptionalList(file.upper_bounds(), out);
  if (AppendBranch(file.has_key_metadata(), out)) AppendSizedBytes(file.key_metadata(), out);
  AppendOptionalList(file.split_offsets(), out);
  AppendOptionalList(file.equality_ids(), out);
  if (AppendBranch(file.has_sort_order_id(), out)) AppendLong(file.sort_order_id(), out);
  if (AppendBranch(file.has_referenced_file(), out)) AppendSizedBytes(file.referenced_file(), out);
  return std::string(out.view());
}

std::optional<double> FloatIn(std::string_view bytes, const Type& type) {
  Column value(Type::Double());
  return type.IsFloating() && ParseValueBytes(bytes, value) ? std::optional(value.Get<double>(0)) : std::nullopt;
}

// Readers take a field without bounds for one that is always NULL or NaN.
void Summarize(std::optional<std::string_view> value, const Type& type, Manifest::Summary& summary) {
  summary.has_nulls |= !value;
  if (!value) return;
  if (std::isnan(FloatIn(*value, type).value_or(0))) {
    summary.has_nans = true;
    return;
  }
  const auto is_less = [&](std::string_view left, std::string_view right) {
    return type.IsFloating() ? std::is_lt(std::strong_order(*FloatIn(left, type), *FloatIn(right, type)))
                             : IsLess(left, right, type);
  };
  if (!summary.least || is_less(*value, *summary.least)) summary.least = *value;
  if (!summary.greatest || is_less(*summary.greatest, *value)) summary.greatest = *value;
}

Json ManifestListSchema() {
  const Json summary =
      RecordOf("r508", {RequiredField(509, "contains_null", "boolean"), OptionalField(518, "contains_nan", "boolean"),
                        OptionalField(510, "lower_bound", "bytes"), OptionalField(511, "upper_bound", "bytes")});
  return RecordOf(
      "manifest_file",
      {RequiredField(500, "manifest_path", "string"), RequiredField(501, "manifest_length", "long"),
       RequiredField(502, "partition_spec_id", "int"), RequiredField(517, "content", "int"),
       RequiredField(515, "sequence_number", "long"), RequiredField(516, "min_sequence_number", "long"),
       RequiredField(503, "added_snapshot_id", "long"), RequiredField(504, "added_files_count", "int"),
       RequiredField(505, "existing_files_count", "int"), RequiredField(506, "deleted_files_count", "int"),
       RequiredField(512, "added_rows_count", "long"), RequiredField(513, "existing_rows_count", "long"),
       RequiredField(514, "deleted_rows_count", "long"), OptionalField(507, "partitions", ListOf(508, summary))});
}

}  // namespace

void WriteWholeFile(FileSystem& files, const std::string& path, std::string_view content) {
  const std::unique_ptr<FileWriter> file = files.Create(path);
  file->Write(content);
  file->Close();
}

Manifest WriteManifest(FileSystem& files, const std::string& path, const TableMetadata& table, const Snapshot& snapshot,
                       std::span<const ManifestEntry> entries) {
  const PartitionSpec& spec = table.SpecOf(entries[0].file.spec_id());
  Manifest manifest{.path = path,
                    .spec_id = spec.id,
                    .has_deletes = entries[0].file.content() != ContentFile::DATA,
                    .sequence = snapshot.sequence,
                    .least_sequence = snapshot.sequence,
                    .snapshot = snapshot.id,
                    .summaries = {spec.fields.size(), {.has_nulls = false, .has_nans = false}}};
  std::vector<std::string> records;
  for (const ManifestEntry& entry : entries) {
    records.push_back(EncodeEntry(entry, spec));
    ++manifest.files[entry.status];
    manifest.rows[entry.status] += entry.file.rows();
    if (entry.status != ManifestEntry::kDeleted)
      manifest.least_sequence = std::min(manifest.least_sequence, entry.sequence);
    const PartitionValues values = ValuesOfPartition(entry.file.partition());
    for (size_t i = 0; i < values.size(); ++i)
      Summarize(values[i], TypeOfValues(spec.fields[i]), manifest.summaries[i]);
  }
  const std::string content = avro::MakeContainer({{"avro.schema", ToText(EntrySchema(spec))},
                                                   {"schema", ToText(table.schema().ToJson())},
                                                   {"schema-id", std::to_string(table.schema_id)},
                                                   {"partition-spec", ToText(spec.FieldsToJson())},
                                                   {"partition-spec-id", std::to_string(spec.id)},
                                                   {"format-version", "2"},
                                                   {"content", manifest.has_deletes ? "deletes" : "data"}},
                                                  records);
  WriteWholeFile(files, path, content);
  manifest.bytes = std::ssize(content);
  return manifest;
}

void WriteManifestList(FileSystem& files, const Snapshot& snapshot, std::span<const Manifest> manifests) {
  std::vector<std::string> records;
  for (const Manifest& manifest : manifests) {
    Buffer out;
    AppendSizedBytes(manifest.path, out);
    for (const int64_t number : {manifest.bytes, int64_t{manifest.spec_id}, int64_t{manifest.has_deletes},
                                 manifest.sequence, manifest.least_sequence, manifest.snapshot}) {
      AppendLong(number, out);
    }
    for (const auto& counts : {manifest.files, manifest.rows}) {
      for (const auto status : {ManifestEntry::kAdded, ManifestEntry::kExisting, ManifestEntry::kDeleted})
        AppendLong(counts[status], out);
    }
    AppendOptionalList(manifest.summaries, out);
    records.emplace_back(out.view());
  }
  WriteWholeFile(
      files, snapshot.manifest_list,
      avro::MakeContainer({{"avro.schema", ToText(ManifestListSchema())},
                           {"snapshot-id", std::to_string(snapshot.id)},
                           {"parent-snapshot-id", snapshot.parent ? std::to_string(*snapshot.parent) : "null"},
                           {"sequence-number", std::to_string(snapshot.sequence)},
                           {"format-version", "2"}},
                          records));
}

}  // namespace millrace::connectors::iceberg
