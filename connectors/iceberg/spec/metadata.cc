#include "connectors/iceberg/spec/metadata.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr int kNewestFormat = 3;

Snapshot ParseSnapshot(const Json& json) {
  return {.id = json.at("snapshot-id"),
          .parent = Member<int64_t>(json, "parent-snapshot-id"),
          .sequence = Member<int64_t>(json, "sequence-number").value_or(0),
          .millis = json.at("timestamp-ms"),
          .manifest_list = json.at("manifest-list"),
          .summary = PropertiesIn(json, "summary")};
}

template <typename Item>
const Item& WithId(const std::vector<Item>& items, int32_t id, std::string_view what) {
  const auto found = std::ranges::find(items, id, &Item::id);
  if (found == items.end()) throw Error(Fault::kData, fmt::format("the table's metadata lacks the {} {}", what, id));
  return *found;
}

}  // namespace

std::string_view Snapshot::operation() const {
  const auto found = summary.find("operation");
  return found != summary.end() ? std::string_view(found->second) : "append";
}

// Version 1 may have one schema and one spec in place of their lists, and no refs.
TableMetadata::TableMetadata(Json content) : json(std::move(content)) {
  ReadingJson("the table's metadata", [&] {
    format_version = json.at("format-version");
    if (format_version > kNewestFormat) {
      throw Error(Fault::kUnsupported, fmt::format("Iceberg's format version {} is not supported", format_version));
    }
    uuid = Member<std::string>(json, "table-uuid").value_or("");
    location = json.at("location");
    while (location.ends_with('/')) location.pop_back();
    last_sequence = Member<int64_t>(json, "last-sequence-number").value_or(0);
    for (const Json& each : Items(json, "schemas")) schemas.push_back(Schema::FromJson(each));
    if (schemas.empty()) schemas.push_back(Schema::FromJson(json.at("schema")));
    schema_id = Member<int32_t>(json, "current-schema-id").value_or(schemas.back().id);
    for (const Json& each : Items(json, "partition-specs")) {
      specs.push_back(PartitionSpec::FromJson(each.at("spec-id"), each.at("fields"), schemas));
    }
    if (specs.empty()) specs.push_back(PartitionSpec::FromJson(0, json.at("partition-spec"), schemas));
    spec_id = Member<int32_t>(json, "default-spec-id").value_or(specs.back().id);
    properties = PropertiesIn(json, "properties");
    for (const Json& each : Items(json, "snapshots"))
      snapshots[each.at("snapshot-id").get<int64_t>()] = ParseSnapshot(each);
    for (const auto& each : Items(json, "refs").items()) refs[each.key()] = each.value().at("snapshot-id");
    const int64_t current = Member<int64_t>(json, "current-snapshot-id").value_or(-1);
    if (current != -1) refs.try_emplace("main", current);
  });
  for (const auto& [name, snapshot] : refs) {
    if (!snapshots.contains(snapshot))
      throw Error(Fault::kData, fmt::format("the table's metadata lacks the snapshot of {}", Sample(name)));
  }
}

const Schema& TableMetadata::SchemaOf(int32_t id) const { return WithId(schemas, id, "schema"); }
const PartitionSpec& TableMetadata::SpecOf(int32_t id) const { return WithId(specs, id, "partition spec"); }

const Snapshot* TableMetadata::Find(std::optional<int64_t> snapshot) const {
  const auto found = snapshot ? snapshots.find(*snapshot) : snapshots.end();
  return found != snapshots.end() ? &found->second : nullptr;
}

const Snapshot* TableMetadata::Head(std::string_view ref) const {
  const auto found = refs.find(ref);
  return found != refs.end() ? Find(found->second) : nullptr;
}

std::vector<const Snapshot*> TableMetadata::Ancestry(const Snapshot* snapshot) const {
  std::vector<const Snapshot*> ancestry;
  for (; snapshot != nullptr; snapshot = Find(snapshot->parent)) {
    if (ancestry.size() == snapshots.size()) throw Error(Fault::kData, "a snapshot of the table is its own ancestor");
    ancestry.push_back(snapshot);
  }
  return ancestry;
}

std::string TableMetadata::Property(std::string_view key, std::string fallback) const {
  const auto found = properties.find(key);
  return found != properties.end() ? found->second : std::move(fallback);
}

int64_t TableMetadata::NumberProperty(std::string_view key, int64_t fallback) const {
  return properties.contains(key) ? ParseIntOption(key, Property(key), 0) : fallback;
}

}  // namespace millrace::connectors::iceberg
