#include "connectors/iceberg/read/file_rows.h"

#include <absl/strings/escaping.h>

#include "connectors/formats/scalar_text.h"
#include "connectors/iceberg/spec/values.h"

namespace millrace::connectors::iceberg {
namespace {

using columnar::StoredColumn;

// A file that another program has written, and that was added to the table later, has no ids. The table's name mapping
// gives them.
void AssignIds(StoredColumn& parent, const Json& mapping, bool is_by_position) {
  for (size_t i = 0; i < parent.children.size(); ++i) {
    StoredColumn& column = parent.children[i];
    const std::string name = !is_by_position               ? column.name
                             : parent.children.size() == 1 ? "element"
                             : i == 0                      ? "key"
                                                           : "value";
    for (const Json& field : mapping) {
      const Json& names = Items(field, "names");
      if (std::find(names.begin(), names.end(), name) == names.end()) continue;
      column.field_id = Member<int32_t>(field, "field-id");
      AssignIds(column, Items(field, "fields"), column.type && column.type->layout() == Layout::kList);
    }
  }
}

void RenameParts(StoredColumn& stored, const SchemaField& field);

// A column that none of the fields stands for gets a name that nothing matches.
void RenameFields(StoredColumn& row, std::span<const SchemaField> fields) {
  for (StoredColumn& column : row.children) {
    const auto field =
        std::ranges::find(fields, column.field_id, [](const SchemaField& each) { return std::optional(each.id); });
    column.name = field != fields.end() ? field->name : std::string(1, '\0');
    if (field != fields.end()) RenameParts(column, *field);
  }
}

void RenameParts(StoredColumn& stored, const SchemaField& field) {
  if (field.type == "struct") return RenameFields(stored, field.children);
  for (size_t i = 0; i < std::min(stored.children.size(), field.children.size()); ++i)
    RenameParts(stored.children[i], field.children[i]);
}

ColumnPtr DefaultOf(const SchemaField& field, const Type& type) {
  std::string text =
      field.initial_default.is_string() ? field.initial_default.get<std::string>() : ToText(field.initial_default);
  Column value(type);
  std::string bytes;
  if (type.IsBinary()) std::erase(text, '-');
  if (type.IsBinary() && absl::HexStringToBytes(text, &bytes)) {
    value.AppendBytes(bytes);
  } else if (type.IsNested() || !AppendParsed(text, value)) {
    throw Error(Fault::kUnsupported,
                fmt::format("the default of column {} is not supported", QuoteIdentifier(field.name)));
  }
  return Share(std::move(value));
}

// The value of a column that a file lacks: that of its partition, or its default. Null if it is NULL.
ColumnPtr ConstantOf(const SchemaField& field, const Type& type, const ContentFile& file, const TableMetadata& table) {
  const std::vector<PartitionField>& partition = table.SpecOf(file.spec_id()).fields;
  for (size_t i = 0; i < partition.size(); ++i) {
    if (partition[i].source_id != field.id || partition[i].transform.kind != Transform::Kind::kIdentity) continue;
    const std::optional<std::string_view> bytes = ValuesOfPartition(file.partition())[i];
    Column value(type);
    return bytes && ParseValueBytes(*bytes, value) ? Share(std::move(value)) : nullptr;
  }
  return field.initial_default.is_null() ? nullptr : DefaultOf(field, type);
}

}  // namespace

FieldSelection FieldSelection::Of(std::span<const SchemaField> fields) {
  FieldSelection selection{.fields = {fields.begin(), fields.end()}};
  for (const SchemaField& field : fields) selection.columns.push_back(field.SqlField());
  return selection;
}

FieldSelection FieldSelection::Of(std::span<const Field> columns, const Schema& schema) {
  FieldSelection selection{.columns = {columns.begin(), columns.end()}};
  for (const Field& column : columns) {
    selection.fields.push_back(schema.Require(column.name));
    selection.fields.back().name = column.name;
  }
  return selection;
}

Format ParquetFormat(std::vector<Field> columns) {
  return {
      .name = "parquet",
      .columns = std::move(columns),
      .options = ColumnarOptions{.timestamps_are_utc = true, .writes_int64_timestamps = true, .timestamp_digits = 6}};
}

FileRowReader::FileRowReader(const ReadContext& context, const TableMetadata& table, const ContentFile& file,
                             const FieldSelection& selection, std::vector<bool> deleted,
                             std::pair<uint64_t, uint64_t> byte_range, FilePosition from)
    : path_(file.path()), deleted_(std::move(deleted)) {
  const auto rename = [&](StoredColumn& root) {
    if (std::ranges::none_of(root.children, [](const StoredColumn& column) { return column.field_id.has_value(); })) {
      const std::string mapping = table.Property("schema.name-mapping.default");
      if (mapping.empty())
        throw Error(Fault::kData, "its columns have no ids, and the table has no 'schema.name-mapping.default'");
      ReadingJson("the table's name mapping", [&] { AssignIds(root, ParseJson(mapping), false); });
    }
    RenameFields(root, selection.fields);
    for (size_t i = 0; i < selection.fields.size(); ++i) {
      const SchemaField& field = selection.fields[i];
      if (std::ranges::count(root.children, field.name, &StoredColumn::name) > 0) continue;
      if (file.content() != ContentFile::DATA)
        throw Error(Fault::kData, fmt::format("it lacks the column {}", QuoteIdentifier(field.name)));
      if (ColumnPtr constant = ConstantOf(field, selection.columns[i].type, file, table))
        constants_[i] = std::move(constant);
    }
  };
  try {
    if (Lowercase(file.format()) != "parquet" || file.has_key_metadata()) {
      throw Error(Fault::kUnsupported,
                  fmt::format("Iceberg's {} files are not supported",
                              file.has_key_metadata() ? "encrypted" : Sample(file.format())),
                  "rewrite the table's files as plain Parquet");
    }
    decoder_ = columnar::MakeColumnarDecoder(
        ParquetFormat(selection.columns), {.columns = selection.columns, .max_record_bytes = context.max_record_bytes},
        {.columns = selection.columns, .filters = selection.filters}, selection.zone, context.files,
        {path_, byte_range.first, byte_range.second, file.bytes(), rename}, from);
  } catch (const Error& error) {
    throw error.Within(path_);
  }
}

std::optional<FileRowReader::Rows> FileRowReader::Read() try {
  if (is_finished_) return std::nullopt;
  FileRows read = decoder_->Read(kBatchRows);
  is_finished_ = read.finished;
  Rows rows{std::move(read.changes)};
  for (const auto& [column, value] : constants_)
    rows.batch.columns[column] = Gather(*value, std::vector<uint32_t>(rows.batch.rows, 0));
  std::vector<uint32_t> live;
  for (uint32_t row = 0; row < rows.batch.rows; ++row) {
    const uint64_t position = read.first_row + row;
    if (position < deleted_.size() && deleted_[position]) continue;
    live.push_back(row);
    rows.positions.push_back(static_cast<int64_t>(position));
  }
  if (live.size() < rows.batch.rows) rows.batch = rows.batch.Gather(live);
  return rows;
} catch (const Error& error) {
  throw error.Within(path_);
}

}  // namespace millrace::connectors::iceberg
