#include "connectors/iceberg/spec/partitioning.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "connectors/iceberg/spec/values.h"
#include "connectors/options/options.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr int32_t kFirstPartitionId = 1000;
constexpr size_t kLongestFolderValue = 64;

// The column of a field, which may lie within structs.
const Column& SourceColumn(const ChangeBatch& batch, const Schema& schema, const PartitionField& field) {
  const std::vector<const SchemaField*> path = schema.PathTo(field.source_id);
  if (path.empty() || !field.transform.Takes(field.source_type)) {
    throw Error(Fault::kUnsupported, fmt::format("the partition field {}, by {}, cannot be computed",
                                                 QuoteIdentifier(field.name), Sample(field.transform.text)));
  }
  const Column* column = batch.columns[path[0] - schema.fields.data()].get();
  for (size_t depth = 1; depth < path.size(); ++depth)
    column = &column->child(path[depth] - path[depth - 1]->children.data());
  return *column;
}

// Takes one item of a list, in Spark's order of arguments or in Trino's, and the comma after it.
PartitionField ConsumePartitionField(std::string_view& list, const Schema& schema) {
  static const RE2 kCall(
      R"(\s*(?i)(identity|bucket|truncate|year|month|day|hour)s?\s*\(\s*(?:(\d+)\s*,\s*)?(`[^`]+`|[^\s,()`]+)\s*(?:,\s*(\d+)\s*)?\)\s*(?:,|$))");
  static const RE2 kColumn(R"(\s*(`[^`]+`|[^\s,()`]+)\s*(?:,|$))");
  std::string function = "identity";
  std::string column;
  std::string before;
  std::string after;
  if (!RE2::Consume(&list, kCall, &function, &before, &column, &after) && !RE2::Consume(&list, kColumn, &column)) {
    RejectOption(
        "partitioning", fmt::format("cannot be read from '{}' on", Sample(list)),
        "list columns, and calls of year, month, day, hour, bucket or truncate, as in 'day(ts), bucket(16, id)'");
  }
  std::erase(column, '`');
  function = Lowercase(function);
  const SchemaField& source = schema.Require(column);
  const std::string width = before + after;
  PartitionField field{
      .source_id = source.id,
      .name = function == "identity" ? source.name : fmt::format("{}_{}{}", source.name, function, width),
      .transform = Transform::Parse(width.empty() ? function : fmt::format("{}[{}]", function, width)),
      .source_type = source.SqlField().type};
  while (function != "identity" && schema.Find(field.name) != nullptr) field.name += '_';
  if (field.transform.Takes(field.source_type)) return field;
  throw Error(Fault::kQuery,
              fmt::format("a table cannot be partitioned by {} of column {} of type {}", field.transform.text,
                          QuoteIdentifier(column), field.source_type.Nullable().ToString()),
              "bucket and truncate take a positive number, and the others take none");
}

}  // namespace

PartitionValues ValuesOfPartition(std::string_view partition) {
  PartitionValues values;
  for (ByteReader in(partition); !in.AtEnd();) {
    values.push_back(in.ReadFixed<uint8_t>() != 0 ? std::optional(in.ReadSized()) : std::nullopt);
  }
  return values;
}

void AppendPartitionValue(std::optional<std::string_view> value, Buffer& partition) {
  partition.AppendFixed<uint8_t>(value.has_value());
  if (value) partition.AppendSized(*value);
}

PartitionSpec PartitionSpec::FromJson(int32_t id, const Json& fields, std::span<const Schema> schemas) {
  PartitionSpec spec{.id = id};
  for (const Json& json : fields) {
    PartitionField field{.source_id = Member<int32_t>(json, "source-id").value_or(-1),
                         .id = Member<int32_t>(json, "field-id").value_or(kFirstPartitionId + spec.fields.size()),
                         .name = json.at("name"),
                         .transform = Transform::Parse(json.at("transform"))};
    for (const Schema& schema : schemas) {
      const std::vector<const SchemaField*> path = schema.PathTo(field.source_id);
      if (path.empty()) continue;
      field.source_type = path.back()->SqlType().value_or(Type()).Nullable();
      field.is_of_uuids = path.back()->type == "uuid";
    }
    spec.fields.push_back(std::move(field));
  }
  return spec;
}

PartitionSpec PartitionSpec::FromSql(std::string_view list, const Schema& schema,
                                     std::span<const PartitionSpec> earlier, int32_t& last_id) {
  PartitionSpec spec;
  last_id = std::max(last_id, kFirstPartitionId - 1);
  while (list.find_first_not_of(' ') != std::string_view::npos) {
    PartitionField field = ConsumePartitionField(list, schema);
    const auto is_same = [&](const PartitionField& other) {
      return other.source_id == field.source_id && other.transform.text == field.transform.text;
    };
    if (std::ranges::any_of(spec.fields, is_same)) continue;
    for (const PartitionSpec& other : earlier) {
      if (const auto same = std::ranges::find_if(other.fields, is_same); same != other.fields.end()) field = *same;
    }
    if (field.id == 0) field.id = ++last_id;
    spec.fields.push_back(std::move(field));
  }
  return spec;
}

Json PartitionSpec::FieldsToJson() const {
  Json list = Json::array();
  for (const PartitionField& field : fields) {
    list.push_back({{"name", field.name},
                    {"transform", field.transform.text},
                    {"source-id", field.source_id},
                    {"field-id", field.id}});
  }
  return list;
}

std::string PartitionSpec::ToSql(const Schema& schema) const {
  std::vector<std::string> items;
  for (const PartitionField& field : fields) {
    const Transform& transform = field.transform;
    std::vector<std::string> names;
    for (const SchemaField* part : schema.PathTo(field.source_id)) names.push_back(part->name);
    std::string column = fmt::to_string(fmt::join(names, "."));
    if (column.find_first_of(" ,()") != std::string::npos) column = QuoteIdentifier(column);
    if (transform.kind == Transform::Kind::kVoid) continue;
    if (transform.width > 0) column = fmt::format("{}, {}", transform.width, column);
    const std::string function = transform.text.substr(0, transform.text.find('['));
    items.push_back(transform.kind == Transform::Kind::kIdentity ? column : fmt::format("{}({})", function, column));
  }
  return fmt::to_string(fmt::join(items, ", "));
}

bool PartitionSpec::IsUnpartitioned() const {
  return std::ranges::all_of(
      fields, [](const PartitionField& field) { return field.transform.kind == Transform::Kind::kVoid; });
}

// Readers disagree on whether a path is percent-encoded, so it has only characters that need no escape.
std::string PartitionSpec::FoldersOf(std::string_view partition) const {
  const auto plain = [](std::string_view text) {
    std::string kept(text.substr(0, kLongestFolderValue));
    std::ranges::replace_if(kept, [](unsigned char byte) { return std::isalnum(byte) == 0 && byte != '-'; }, '_');
    return kept;
  };
  std::string folders;
  const PartitionValues values = ValuesOfPartition(partition);
  for (size_t i = 0; i < fields.size(); ++i) {
    Column value(fields[i].transform.ResultType(fields[i].source_type));
    Buffer text;
    if (values[i] && ParseValueBytes(*values[i], value)) functions::AppendScalarText(value, 0, value.type(), {}, text);
    folders += fmt::format("{}={}/", plain(fields[i].name), values[i] ? plain(text.view()) : "null");
  }
  return folders;
}

std::vector<PartitionRows> GroupByPartition(const ChangeBatch& batch, const Schema& schema, const PartitionSpec& spec) {
  std::vector<const Column*> sources;
  for (const PartitionField& field : spec.fields) {
    sources.push_back(field.transform.kind == Transform::Kind::kVoid ? nullptr : &SourceColumn(batch, schema, field));
  }
  std::vector<PartitionRows> groups;
  absl::flat_hash_map<std::string, size_t> places;
  Buffer partition;
  Buffer value;
  size_t place = 0;
  for (uint32_t row = 0; row < batch.rows; ++row) {
    partition.Clear();
    for (size_t i = 0; i < sources.size(); ++i) {
      const bool is_null = sources[i] == nullptr || sources[i]->IsNull(row);
      value.Clear();
      if (!is_null) spec.fields[i].transform.Apply(*sources[i], row, value);
      AppendPartitionValue(is_null ? std::nullopt : std::optional(value.view()), partition);
    }
    if (groups.empty() || groups[place].partition != partition.view()) {
      place = places.try_emplace(partition.view(), groups.size()).first->second;
      if (place == groups.size()) groups.push_back({std::string(partition.view())});
    }
    groups[place].rows.push_back(row);
  }
  return groups;
}

}  // namespace millrace::connectors::iceberg
