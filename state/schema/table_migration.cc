#include "state/schema/table_migration.h"

#include <fmt/format.h>

#include <map>

#include "core/error.h"
#include "state/schema/table_comparison.h"

namespace millrace {
namespace {

constexpr size_t kPendingBytes = 4 << 20;

// Writes in any order, of which a bounded amount waits in memory.
class PendingWrites {
 public:
  explicit PendingWrites(Database& database) : database_(database) {}

  std::optional<std::string> Get(const std::string& key) {
    const auto pending = writes_.find(key);
    return pending != writes_.end() ? pending->second : database_.Get(key);
  }

  // Without a value it deletes.
  void Write(std::string key, std::optional<std::string> value) {
    bytes_ += sizeof(*writes_.begin()) + key.size() + (value ? value->size() : 0);
    writes_[std::move(key)] = std::move(value);
    if (bytes_ >= kPendingBytes) Commit();
  }

  void Commit() {
    const auto run = database_.WriteRun(0);
    for (const auto& [key, value] : writes_) {
      if (value) {
        run->Put(key, *value);
      } else {
        run->Delete(key);
      }
    }
    run->Commit();
    writes_.clear();
    bytes_ = 0;
  }

 private:
  Database& database_;
  std::map<std::string, std::optional<std::string>> writes_;
  size_t bytes_ = 0;
};

using RowTaker = absl::FunctionRef<void(KeyGroup, const StoredKey&, const StoredValue&, PendingWrites&)>;

// Deletes each row of the table, and hands it over unless it has expired.
void TakeRows(Database& database, KeyGroupRange range, const pb::TableDescription& stored, RowTaker take) {
  PendingWrites writes(database);
  const WallTime now = database.clock().Now();
  for (uint32_t group = range.begin; group < range.end; ++group) {
    Buffer prefix;
    AppendTablePrefix(group, stored.id(), prefix);
    for (const auto row = database.Scan(prefix.view()); row->Valid(); row->Next()) {
      const StoredValue value = StoredValue::Parse(row->value());
      if (!HasExpired(value.written, Millis(stored.ttl_millis()), now))
        take(group, StoredKey::Parse(row->key()), value, writes);
      writes.Write(std::string(row->key()), std::nullopt);
    }
  }
  writes.Commit();
}

}  // namespace

void MigrateTable(Database& database, KeyGroupRange range, const pb::TableDescription& stored,
                  const TableSpec& wanted) {
  const TableChange change = CompareTables(stored, wanted.description);
  if (!change.obstacle.empty()) {
    throw Error(Fault::kEnvironment,
                fmt::format("the checkpoint's table '{}' does not fit the job: {}", stored.name(), change.obstacle));
  }
  const bool has_other_columns = !change.map.IsIdentity();
  const TableId id = wanted.description.id();
  const bool has_ttl = wanted.description.ttl_millis() > 0;
  const WallTime now = database.clock().Now();
  const Migration& migration = wanted.migration;
  TakeRows(database, range, stored, [&](KeyGroup group, auto& old_key, auto& old_value, PendingWrites& writes) {
    std::string sort_key(old_key.sort);
    std::string bytes(old_value.bytes);
    if (has_other_columns) migration.rewrite(change.map, sort_key, bytes);
    Buffer prefix;
    AppendPartitionPrefix(group, id, old_key.partition, prefix);
    std::string key = std::string(prefix.view()) + sort_key;
    if (const auto twin = migration.merge ? writes.Get(key) : std::nullopt) {
      bytes = migration.merge(StoredValue::Parse(*twin).bytes, bytes);
    }
    Buffer value;
    // A row that had no TTL begins to age now.
    const WallTime written = old_value.written != WallTime() ? old_value.written : now;
    value.AppendVarint(has_ttl ? written.millis() : 0);
    value.Append(bytes);
    writes.Write(std::move(key), std::string(value.view()));
  });
}

void DeleteTable(Database& database, KeyGroupRange range, const pb::TableDescription& stored) {
  TakeRows(database, range, stored, [](KeyGroup, auto&, auto&, PendingWrites&) {});
}

}  // namespace millrace
