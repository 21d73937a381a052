#include <set>

#include "connectors/iceberg/spec/metadata.h"
#include "core/check.h"
#include "core/ids.h"
#include "core/time/clock.h"

// Applies the updates that this connector makes, as a REST catalog would.
namespace millrace::connectors::iceberg {
namespace {

int32_t GreatestId(std::span<const SchemaField> fields) {
  int32_t greatest = 0;
  for (const SchemaField& field : fields) greatest = std::max({greatest, field.id, GreatestId(field.children)});
  return greatest;
}

void AddSpec(const Json& spec, Json& metadata) {
  metadata["partition-specs"].push_back(spec);
  int32_t last = Member<int32_t>(metadata, "last-partition-id").value_or(999);
  for (const Json& field : spec.at("fields")) last = std::max(last, field.at("field-id").get<int32_t>());
  metadata["last-partition-id"] = last;
}

void SetRef(Json ref, Json& metadata) {
  const std::string name = ref.at("ref-name");
  ref.erase("action");
  ref.erase("ref-name");
  if (name == "main") {
    metadata["current-snapshot-id"] = ref.at("snapshot-id");
    metadata["snapshot-log"].push_back(
        {{"snapshot-id", ref.at("snapshot-id")}, {"timestamp-ms", metadata.at("last-updated-ms")}});
  }
  metadata["refs"][name] = std::move(ref);
}

// The log must have no gap, or a read as of a time would find the snapshot before the right one.
void RemoveSnapshots(const std::set<int64_t>& ids, Json& metadata) {
  const auto is_removed = [&](const Json& each) { return ids.contains(each.at("snapshot-id").get<int64_t>()); };
  for (const char* list : {"snapshots", "statistics", "partition-statistics"}) {
    if (Items(metadata, list).is_array()) std::erase_if(metadata[list].get_ref<Json::array_t&>(), is_removed);
  }
  if (!Items(metadata, "snapshot-log").is_array()) return;
  auto& log = metadata["snapshot-log"].get_ref<Json::array_t&>();
  log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_removed).base());
}

void Apply(const Json& update, Json& metadata) {
  const std::string action = update.at("action");
  if (action == "add-snapshot") {
    metadata["snapshots"].push_back(update.at("snapshot"));
    metadata["last-sequence-number"] = update.at("snapshot").at("sequence-number");
    metadata["last-updated-ms"] = update.at("snapshot").at("timestamp-ms");
  } else if (action == "set-snapshot-ref") {
    SetRef(update, metadata);
  } else if (action == "remove-snapshots") {
    RemoveSnapshots(update.at("snapshot-ids"), metadata);
  } else if (action == "set-properties") {
    metadata["properties"].update(update.at("updates"));
  } else if (action == "remove-properties") {
    for (const Json& key : update.at("removals")) metadata["properties"].erase(key.get<std::string>());
  } else if (action == "add-schema") {
    metadata["schemas"].push_back(update.at("schema"));
    metadata["last-column-id"] = update.at("last-column-id");
  } else if (action == "set-current-schema") {
    metadata["current-schema-id"] =
        update.at("schema-id") == -1 ? metadata.at("schemas").back().at("schema-id") : update.at("schema-id");
  } else if (action == "add-spec") {
    AddSpec(update.at("spec"), metadata);
  } else if (action == "set-default-spec") {
    metadata["default-spec-id"] =
        update.at("spec-id") == -1 ? metadata.at("partition-specs").back().at("spec-id") : update.at("spec-id");
  } else {
    CHECK(action == "upgrade-format-version", "an update of a table's metadata is unknown");
    metadata["format-version"] = update.at("format-version");
  }
}

// Version 1 has the current schema and spec once more, and may lack their lists.
void SpellOutVersion1(const TableMetadata& base, Json& metadata) {
  if (!metadata.contains("schemas")) metadata["schemas"] = Json::array({base.schema().ToJson()});
  if (!metadata.contains("partition-specs"))
    AddSpec({{"spec-id", 0}, {"fields", base.spec().FieldsToJson()}}, metadata);
  metadata.emplace("current-schema-id", base.schema_id);
  metadata.emplace("default-spec-id", base.spec_id);
  metadata.emplace("last-sequence-number", 0);
}

}  // namespace

std::string RandomUuid() {
  const std::string id = RandomId();
  return fmt::format("{}-{}-4{}-8{}-{}", id.substr(0, 8), id.substr(8, 4), id.substr(13, 3), id.substr(17, 3),
                     id.substr(20));
}

Json FirstMetadata(const NewTable& table, const std::string& location) {
  OptionMap properties = table.properties;
  properties.erase("location");
  const auto version = properties.extract("format-version");
  Json metadata{{"format-version", version ? ParseIntOption("format-version", version.mapped(), 2, 2) : 2},
                {"table-uuid", RandomUuid()},
                {"location", location},
                {"last-sequence-number", 0},
                {"last-updated-ms", WallTime::Now().millis()},
                {"last-column-id", GreatestId(table.schema.fields)},
                {"schemas", Json::array({table.schema.ToJson()})},
                {"current-schema-id", table.schema.id},
                {"default-spec-id", 0},
                {"sort-orders", Json::array({{{"order-id", 0}, {"fields", Json::array()}}})},
                {"default-sort-order-id", 0},
                {"properties", properties},
                {"current-snapshot-id", -1},
                {"refs", Json::object()},
                {"snapshots", Json::array()}};
  AddSpec({{"spec-id", 0}, {"fields", table.spec.FieldsToJson()}}, metadata);
  return metadata;
}

Json UpdatedMetadata(const TableMetadata& base, const std::string& replaced, const Json& updates) {
  return ReadingJson("the table's metadata", [&] {
    Json metadata = base.json;
    if (base.format_version == 1) SpellOutVersion1(base, metadata);
    if (!Items(metadata, "properties").is_object()) metadata["properties"] = Json::object();
    const int64_t before = metadata.at("last-updated-ms");
    metadata["last-updated-ms"] = std::max(before, WallTime::Now().millis());
    for (const Json& update : updates) Apply(update, metadata);
    if (metadata.at("format-version") == 1) {
      const TableMetadata updated(metadata);
      metadata["schema"] = updated.schema().ToJson();
      metadata["partition-spec"] = updated.spec().FieldsToJson();
    }
    Json& log = metadata["metadata-log"];
    log.push_back({{"timestamp-ms", before}, {"metadata-file", replaced}});
    const int64_t kept = std::max<int64_t>(base.NumberProperty("write.metadata.previous-versions-max", 100), 1);
    if (std::ssize(log) > kept) log.erase(log.begin(), log.end() - kept);
    return metadata;
  });
}

}  // namespace millrace::connectors::iceberg
