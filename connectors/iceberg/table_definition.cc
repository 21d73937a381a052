#include "connectors/iceberg/table_definition.h"

#include <fmt/ranges.h>

#include <set>

#include "connectors/security/secrets.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr const char* kPartitioning = "partitioning";

// PARTITIONED BY and the property, as one list.
std::string PartitioningOf(const ExternalTable& table) {
  std::vector<std::string> items;
  for (const std::string& column : table.partition_keys) items.push_back(QuoteIdentifier(column));
  if (table.properties.contains(kPartitioning)) items.push_back(table.properties.at(kPartitioning));
  return fmt::to_string(fmt::join(items, ", "));
}

// Everyone who can read the table can read its properties.
OptionMap PropertiesOf(const ExternalTable& table) {
  OptionMap properties = table.properties;
  properties.erase(kPartitioning);
  if (table.comment) properties["comment"] = *table.comment;
  for (const auto& [key, value] : properties) {
    if (CatalogOptions::IsKey(key) || MentionsSecret(value))
      RejectOption(key, "belongs to the catalog, and cannot be a property of a table");
    if (IsSecretKey(key)) RejectOption(key, "is a secret, and everyone who reads the table could read it");
    if (key == "write.metadata.previous-versions-max") ParseIntOption(key, value, 0, INT32_MAX);
  }
  return properties;
}

std::vector<int32_t> IdentifierIds(const ExternalTable& table, const Schema& schema) {
  std::vector<int32_t> ids;
  for (const std::string& name : table.primary_key) {
    const SchemaField& field = schema.Require(name);
    if (!field.children.empty() || field.type == "float" || field.type == "double") {
      throw Error(Fault::kQuery, fmt::format("Iceberg does not allow column {} of type {} in a primary key",
                                             QuoteIdentifier(name), field.type));
    }
    ids.push_back(field.id);
  }
  return ids;
}

void AddFullNames(std::span<const SchemaField> fields, const std::string& prefix, std::set<std::string>& names) {
  for (const SchemaField& field : fields) {
    if (!names.insert(prefix + field.name).second) {
      throw Error(Fault::kQuery,
                  fmt::format("Iceberg would know two fields as {}", QuoteIdentifier(prefix + field.name)),
                  "rename one");
    }
    AddFullNames(field.children, prefix + field.name + ".", names);
  }
}

// Iceberg's own library knows fields by their full names, and does not load a table in which two have the same.
void CheckNames(const Schema& schema, std::span<const PartitionSpec> specs) {
  std::set<std::string> names;
  AddFullNames(schema.fields, "", names);
  for (const PartitionSpec& spec : specs) {
    for (const PartitionField& field : spec.fields) {
      const auto column = std::ranges::find(schema.fields, field.name, &SchemaField::name);
      if (column == schema.fields.end() || column->id == field.source_id) continue;
      throw Error(Fault::kQuery,
                  fmt::format("{} is the name of one of the table's partition fields", QuoteIdentifier(field.name)),
                  "give the column another name");
    }
  }
}

[[noreturn]] void RefuseEvolution(const SchemaField& field, std::string_view why) {
  throw Error(Fault::kQuery, fmt::format("Iceberg cannot change {} so: {}", QuoteIdentifier(field.name), why));
}

// Gives the edited fields the ids that they had, and new ones the next.
class Evolution {
 public:
  explicit Evolution(int32_t last_id) : last_id_(last_id) {}

  int32_t last_id() const { return last_id_; }

  // One field that has another name, in the same place, has been renamed.
  std::vector<SchemaField> EvolveFields(std::span<const SchemaField> before, std::span<const Field> edited) {
    std::vector<const SchemaField*> shown;
    std::vector<SchemaField> hidden;
    for (const SchemaField& field : before) {
      if (field.SqlType()) shown.push_back(&field);
      if (!field.SqlType()) hidden.push_back(field);
    }
    size_t other_names = 0;
    for (size_t i = 0; i < std::min(shown.size(), edited.size()); ++i) other_names += shown[i]->name != edited[i].name;
    const bool is_renaming = shown.size() == edited.size() && other_names == 1;
    std::vector<SchemaField> fields;
    for (size_t i = 0; i < edited.size(); ++i) {
      const auto old = is_renaming ? shown.begin() + i : std::ranges::find(shown, edited[i].name, &SchemaField::name);
      fields.push_back(old != shown.end() ? Evolve(**old, edited[i].type) : SchemaField::FromSql(edited[i], last_id_));
      fields.back().name = edited[i].name;
      if (old == shown.end() && fields.back().is_required)
        RefuseEvolution(fields.back(), "the rows so far have no value for it");
    }
    fields.insert(fields.end(), hidden.begin(), hidden.end());
    return fields;
  }

 private:
  SchemaField Evolve(SchemaField field, const Type& type) {
    if (!field.is_required && !type.nullable()) RefuseEvolution(field, "the rows so far may have NULLs in it");
    field.is_required = !type.nullable();
    if (field.SqlType() == type) return field;
    int32_t unused = 0;
    const SchemaField edited = SchemaField::FromSql({field.name, type}, unused);
    if (!CanPromote(field.type, edited.type))
      RefuseEvolution(field, fmt::format("{} does not widen to {}", field.type, edited.type));
    field.type = edited.type;
    if (field.type == "struct") {
      field.children = EvolveFields(field.children, type.children());
      return field;
    }
    for (size_t i = 0; i < field.children.size(); ++i) {
      field.children[i] = Evolve(field.children[i], type.child(i).WithNullable(!edited.children[i].is_required));
    }
    return field;
  }

  int32_t last_id_;
};

Schema AlterSchema(const TableMetadata& table, const ExternalTable& edited, MetadataChange& change) {
  const int32_t last_id = table.json.at("last-column-id");
  Evolution evolution(last_id);
  std::vector<Field> columns;
  for (const ExternalColumn& column : edited.columns) columns.push_back(column.field);
  Schema schema{.id = table.schema_id, .fields = evolution.EvolveFields(table.schema().fields, columns)};
  for (size_t i = 0; i < edited.columns.size(); ++i) schema.fields[i].doc = edited.columns[i].comment;
  schema.identifier_ids = IdentifierIds(edited, schema);
  if (schema.ToJson() == table.schema().ToJson()) return schema;
  if (table.format_version > 2)
    throw Error(Fault::kUnsupported, "the columns of an Iceberg table of format version 3 cannot be changed");
  CheckNames(schema, table.specs);
  change.requirements.push_back({{"type", "assert-current-schema-id"}, {"current-schema-id", table.schema_id}});
  change.requirements.push_back({{"type", "assert-last-assigned-field-id"}, {"last-assigned-field-id", last_id}});
  for (const Schema& earlier : table.schemas) {
    schema.id = earlier.id;
    if (schema.ToJson() != earlier.ToJson()) continue;
    change.updates.push_back({{"action", "set-current-schema"}, {"schema-id", schema.id}});
    return schema;
  }
  schema.id = std::ranges::max(table.schemas, {}, &Schema::id).id + 1;
  change.updates.push_back(
      {{"action", "add-schema"}, {"schema", schema.ToJson()}, {"last-column-id", evolution.last_id()}});
  change.updates.push_back({{"action", "set-current-schema"}, {"schema-id", -1}});
  return schema;
}

void AlterSpec(const TableMetadata& table, const Schema& schema, const std::string& list, MetadataChange& change) {
  if (table.format_version == 1)
    throw Error(Fault::kUnsupported, "the partitioning of an Iceberg table of format version 1 cannot be changed");
  const int32_t last_before = table.json.at("last-partition-id");
  int32_t last_id = last_before;
  const Json fields = PartitionSpec::FromSql(list, schema, table.specs, last_id).FieldsToJson();
  const auto same = std::ranges::find(table.specs, fields, &PartitionSpec::FieldsToJson);
  change.requirements.push_back(
      {{"type", "assert-last-assigned-partition-id"}, {"last-assigned-partition-id", last_before}});
  if (same == table.specs.end()) {
    const int32_t id = std::ranges::max(table.specs, {}, &PartitionSpec::id).id + 1;
    change.updates.push_back({{"action", "add-spec"}, {"spec", {{"spec-id", id}, {"fields", fields}}}});
  }
  change.updates.push_back({{"action", "set-default-spec"}, {"spec-id", same != table.specs.end() ? same->id : -1}});
}

}  // namespace

NewTable DefineTable(const ExternalTable& table) {
  NewTable made{.properties = PropertiesOf(table)};
  int32_t last_id = 0;
  for (const auto& [field, comment] : table.columns) {
    made.schema.fields.push_back(SchemaField::FromSql(field, last_id));
    made.schema.fields.back().doc = comment;
  }
  made.schema.identifier_ids = IdentifierIds(table, made.schema);
  int32_t last_partition_id = 0;
  made.spec = PartitionSpec::FromSql(PartitioningOf(table), made.schema, {}, last_partition_id);
  CheckNames(made.schema, {});
  // Scripts from before version 2 was the default ask for version 1, which has nothing that it lacks.
  if (const auto version = made.properties.extract("format-version"))
    ParseIntOption("format-version", version.mapped(), 1, 2);
  made.properties.try_emplace("write.parquet.compression-codec", "zstd");
  // Each commit writes the whole history once more, and no reader needs more than the last few of those files.
  made.properties.try_emplace("write.metadata.delete-after-commit.enabled", "true");
  return made;
}

ExternalTable DescribeTable(const TableMetadata& metadata) {
  const Schema& schema = metadata.schema();
  ExternalTable table{.properties = metadata.properties};
  // A property must not choose another table, or another server for the catalog's login.
  std::erase_if(table.properties, [](const auto& each) {
    const std::string& key = each.first;
    return key.starts_with(kSinkMarkPrefix) || CatalogOptions::IsKey(key) || key == "connector" ||
           key == kPartitioning || IsSecretKey(key) || MentionsSecret(each.second);
  });
  if (const auto comment = table.properties.extract("comment")) table.comment = comment.mapped();
  for (const SchemaField& field : schema.fields) {
    if (field.SqlType()) table.columns.push_back({field.SqlField(), field.doc});
  }
  for (const int32_t id : schema.identifier_ids) {
    const std::vector<const SchemaField*> path = schema.PathTo(id);
    if (path.size() != 1)
      throw Error(Fault::kUnsupported, "an Iceberg table whose primary key lies within a struct is not supported");
    table.primary_key.push_back(path[0]->name);
  }
  for (const PartitionField& field : metadata.spec().fields) {
    const std::vector<const SchemaField*> path = schema.PathTo(field.source_id);
    if (field.transform.kind == Transform::Kind::kIdentity && path.size() == 1) {
      table.partition_keys.push_back(path[0]->name);
    } else if (field.transform.kind != Transform::Kind::kVoid) {
      table.properties[kPartitioning] = metadata.spec().ToSql(schema);
    }
  }
  if (table.properties.contains(kPartitioning)) table.partition_keys.clear();
  return table;
}

MetadataChange ChangeFor(const TableMetadata& metadata, const ExternalTable& edited) {
  return ReadingJson("the table's metadata", [&] {
    const ExternalTable before = DescribeTable(metadata);
    MetadataChange change;
    OptionMap properties = PropertiesOf(edited);
    if (const auto version = properties.extract("format-version")) {
      const int64_t wanted = ParseIntOption("format-version", version.mapped(), metadata.format_version,
                                            std::max(metadata.format_version, 2));
      if (wanted > metadata.format_version)
        change.updates.push_back({{"action", "upgrade-format-version"}, {"format-version", wanted}});
    }
    const Schema schema = AlterSchema(metadata, edited, change);
    if (PartitioningOf(edited) != PartitioningOf(before)) {
      // The property stands for the whole of the partitioning.
      const auto chosen = edited.properties.find(kPartitioning);
      AlterSpec(metadata, schema, chosen != edited.properties.end() ? chosen->second : PartitioningOf(edited), change);
    }
    for (const PartitionSpec& spec : metadata.specs) {
      for (const PartitionField& field : spec.fields) {
        if (metadata.schema().PathTo(field.source_id).empty() || !schema.PathTo(field.source_id).empty()) continue;
        throw Error(Fault::kQuery, fmt::format("the table is or was partitioned by {}, whose column cannot be dropped",
                                               QuoteIdentifier(field.name)));
      }
    }
    Json removals = Json::array();
    for (const auto& [key, value] : PropertiesOf(before)) {
      if (!properties.contains(key)) removals.push_back(key);
      if (properties.contains(key) && properties.at(key) == value) properties.erase(key);
    }
    if (!removals.empty()) change.updates.push_back({{"action", "remove-properties"}, {"removals", removals}});
    if (!properties.empty()) change.updates.push_back({{"action", "set-properties"}, {"updates", properties}});
    return change;
  });
}

}  // namespace millrace::connectors::iceberg
