#pragma once

#include <map>

#include "connectors/iceberg/spec/partitioning.h"

namespace millrace::connectors::iceberg {

struct Snapshot {
  std::string_view operation() const;

  int64_t id = 0;
  std::optional<int64_t> parent;
  int64_t sequence = 0;
  int64_t millis = 0;
  std::string manifest_list;
  OptionMap summary;
};

// The content of a metadata file, of format version 1, 2 or 3.
struct TableMetadata {
  // Throws kData if it is malformed.
  explicit TableMetadata(Json content);

  // Each throws kData if there is none.
  const Schema& schema() const { return SchemaOf(schema_id); }
  const PartitionSpec& spec() const { return SpecOf(spec_id); }
  const Schema& SchemaOf(int32_t id) const;
  const PartitionSpec& SpecOf(int32_t id) const;

  // Each gives null if there is none. A ref is a branch or a tag.
  const Snapshot* Find(std::optional<int64_t> snapshot) const;
  const Snapshot* Head(std::string_view ref = "main") const;
  // From the snapshot back to the oldest that has not expired.
  std::vector<const Snapshot*> Ancestry(const Snapshot* snapshot) const;

  std::string Property(std::string_view key, std::string fallback = {}) const;
  int64_t NumberProperty(std::string_view key, int64_t fallback) const;

  Json json;  // With all that the members below leave out.
  int format_version = 0;
  std::string uuid;
  std::string location;
  int64_t last_sequence = 0;
  std::vector<Schema> schemas;
  int32_t schema_id = 0;
  std::vector<PartitionSpec> specs;
  int32_t spec_id = 0;
  OptionMap properties;
  std::map<int64_t, Snapshot> snapshots;
  std::map<std::string, int64_t, std::less<>> refs;
};

// A change of a table, as the REST catalog's protocol has it. It is made only if the requirements hold.
struct MetadataChange {
  Json requirements = Json::array();
  Json updates = Json::array();
};

struct NewTable {
  Schema schema;
  PartitionSpec spec;
  OptionMap properties;  // With 'format-version' and 'location', if they are chosen.
};

// For the catalogs that write metadata files themselves. `replaced` is the location of the file that has `base`.
Json FirstMetadata(const NewTable& table, const std::string& location);
Json UpdatedMetadata(const TableMetadata& base, const std::string& replaced, const Json& updates);

std::string RandomUuid();

}  // namespace millrace::connectors::iceberg
