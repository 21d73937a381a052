#include "savepoints/tables/open_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/check.h"
#include "core/data/batch_size.h"
#include "proto/job_graph.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace::savepoints {
namespace {

// The stored tables are exactly these, so whoever declares one needs no migration.
TableDescriptions WithoutMigrations(TableDescriptions tables) {
  for (pb::TableDescription& table : tables) table.clear_column_changes();
  return tables;
}

}  // namespace

OpenState::OpenState(const pb::SavedOperator& saved, const Options& options, MemoryBudget& budget)
    : saved_(saved),
      now_(options.now),
      tables_(saved.layout().tables()),
      store_(options.directory, options.key_groups, options.subtask, budget, WithoutMigrations(tables_), *this),
      eval_{.zone = options.zone, .watermark = options.watermark},
      context_{.output = FromProto(saved.layout().output()),
               .store = store_,
               .eval = eval_,
               .clock = *this,
               .counters = counters_} {
  for (const pb::SavedOperator::Layout::Port& port : saved.layout().inputs()) {
    context_.input_columns.push_back(FromProto(port.columns()));
    context_.inputs.push_back(TypesOf(context_.input_columns.back()));
  }
}

void OpenState::AdoptTables(const TableDescriptions& stored) {
  const std::vector<int> pairs = PairTables(stored, tables_);
  for (int index = 0; index < tables_.size(); ++index) {
    if (pairs[index] == kNoTable || stored[pairs[index]].ttl_millis() != tables_[index].ttl_millis() ||
        !CompareTables(stored[pairs[index]], tables_[index]).map.IsIdentity()) {
      throw Error(Fault::kEnvironment, fmt::format("the state of {} is still that of an earlier query", saved_.label()),
                  "wait for the job's first checkpoint");
    }
    tables_[index].set_id(stored[pairs[index]].id());
  }
}

void OpenState::Borrow(const pb::KeyedSnapshot& snapshot, const CheckpointFiles& files) {
  AdoptTables(snapshot.tables());
  store_.Borrow(snapshot, files);
}

void OpenState::Restore(std::span<const pb::KeyedSnapshot* const> snapshots, const CheckpointFiles& files) {
  if (!snapshots.empty()) {
    AdoptTables(snapshots[0]->tables());
    store_.Restore(snapshots, files);
    return;
  }
  // A snapshot without files fixes the tables' ids, which would otherwise depend on which of them are declared.
  for (TableId id = 0; pb::TableDescription& table : tables_) table.set_id(++id);
  pb::KeyedSnapshot empty;
  *empty.mutable_tables() = tables_;
  store_.Restore(std::array{static_cast<const pb::KeyedSnapshot*>(&empty)}, files);
}

pb::KeyedSnapshot OpenState::Snapshot(const CheckpointFiles& files) {
  pb::KeyedSnapshot snapshot = store_.Snapshot(files)();
  for (const pb::TableDescription& declared : snapshot.tables()) {
    CHECK(std::ranges::count(tables_, declared.id(), &pb::TableDescription::id) == 1, "a table has changed its id");
  }
  *snapshot.mutable_tables() = tables_;
  return snapshot;
}

std::unique_ptr<Operator> OpenState::MakeOperator() const {
  pb::Node node;
  *node.mutable_spec() = saved_.layout().spec();
  return millrace::MakeOperator(node, context_);
}

const pb::TableDescription& OpenState::Find(TableRef table) const {
  const auto found = std::ranges::find_if(
      tables_, [&](const pb::TableDescription& each) { return each.role() == table.role && table.nth-- == 0; });
  CHECK(found != tables_.end(), "a saved operator lacks one of its tables");
  return *found;
}

void OpenState::Scan(TableRef table, const std::optional<std::string>& partition, Visitor visit) {
  if (!store_.has_database()) return;
  const pb::TableDescription& described = Find(table);
  const auto visit_all = [&](Database::Cursor& row) {
    for (; row.Valid(); row.Next()) {
      const StoredValue value = StoredValue::Parse(row.value());
      if (!HasExpired(value.written, Millis(described.ttl_millis()), now_))
        visit(StoredKey::Parse(row.key()), value.bytes);
    }
  };
  Buffer prefix;
  if (partition) {
    AppendPartitionPrefix(GroupOf(*partition), described.id(), *partition, prefix);
    visit_all(*store_.database().ScanPartition(prefix.view(), ""));
    return;
  }
  for (uint32_t group = store_.range().begin; group < store_.range().end; ++group) {
    store_.NoteProgress();
    prefix.Clear();
    AppendTablePrefix(group, described.id(), prefix);
    visit_all(*store_.database().Scan(prefix.view()));
  }
}

void OpenState::ScanKeys(TableRef table, const std::optional<std::string>& key,
                         absl::FunctionRef<void(const EncodedRows&)> visit) {
  EncodedRows keys;
  size_t bytes = 0;
  if (key) keys.Add(*key);
  if (key) return visit(keys);
  Scan(table, std::nullopt, [&](const StoredKey& stored, std::string_view value) {
    if (!stored.sort.empty()) return;  // A page of a list.
    keys.Add(stored.partition);
    bytes += stored.partition.size() + value.size();
    if (keys.size() < kBatchRows && bytes < kBatchBytes) return;
    visit(keys);
    keys.Clear();
    bytes = 0;
    store_.Yield();
  });
  if (keys.size() > 0) visit(keys);
}

void OpenState::Rewrite(TableRef table, KeyGroup group, Rewriter rewrite) {
  if (!store_.has_database()) return;
  Buffer prefix;
  AppendTablePrefix(group, Find(table).id(), prefix);
  const auto run = store_.WriteRun(SIZE_MAX);
  std::string value;
  for (const auto row = store_.database().Scan(prefix.view()); row->Valid(); row->Next()) {
    const std::string_view before = StoredValue::Parse(row->value()).bytes;
    value = before;
    if (!rewrite(StoredKey::Parse(row->key()), value)) {
      run->Delete(row->key());
    } else if (value != before) {
      run->Put(row->key(), value.insert(0, row->value().substr(0, row->value().size() - before.size())));
    }
  }
  run->Commit();
}

void OpenState::ErasePartitions(TableRef table, const EncodedRows& partitions) {
  if (!store_.has_database()) return;
  std::set<std::string> prefixes;
  for (size_t i = 0; i < partitions.size(); ++i) {
    Buffer prefix;
    AppendPartitionPrefix(GroupOf(partitions[i]), Find(table).id(), partitions[i], prefix);
    prefixes.emplace(prefix.view());
  }
  // A partition may have any number of rows, so its deletions go to a file.
  const auto run = store_.WriteRun(SIZE_MAX);
  for (const std::string& prefix : prefixes) {
    for (const auto row = store_.database().Scan(prefix); row->Valid(); row->Next()) run->Delete(row->key());
  }
  run->Commit();
}

}  // namespace millrace::savepoints
