#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>

#include "functions/evaluator.h"
#include "proto/checkpoint.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/keyed_store.h"
#include "state/tables/stored_key.h"
#include "taskmanager/operators/operator.h"

namespace millrace::savepoints {

// One of an operator's tables: the nth that has the role, in the order of their declaration.
struct TableRef {
  pb::TableRole role = pb::TABLE_ROWS;
  int nth = 0;
};

// Takes what an operator emits while only its state is of interest.
class NoOutput final : public Output {
 public:
  void Emit(const ChangeBatch&) override {}
};

// The keyed state of a saved operator, open outside any job. Its clock stands still, so nothing expires meanwhile.
// Used by one thread.
class OpenState final : private WallClock {
 public:
  struct Options {
    std::string directory;  // For scratch files. It is removed with the state.
    KeyGroups key_groups;
    Subtask subtask;  // Whose key groups are open.
    TimeZone zone;
    WallTime now;
    Watermark watermark = kNoWatermark;
  };

  // The operator must have a layout, and must outlive this. Borrow or Restore comes next.
  OpenState(const pb::SavedOperator& saved, const Options& options, MemoryBudget& budget);

  // As KeyedStore's. Restore takes no snapshots for an operator that has no state yet.
  void Borrow(const pb::KeyedSnapshot& snapshot, const CheckpointFiles& files);
  void Restore(std::span<const pb::KeyedSnapshot* const> snapshots, const CheckpointFiles& files);

  // Uploads the state. It names all the operator's tables, whichever of them have been declared.
  pb::KeyedSnapshot Snapshot(const CheckpointFiles& files);

  KeyedStore& store() { return store_; }
  const OperatorContext& context() const { return context_; }
  KeyGroup GroupOf(std::string_view key) const { return store_.key_groups().OfHash(HashBytes(key)); }

  // The operator itself. It declares all the tables.
  std::unique_ptr<Operator> MakeOperator() const;

  // Visits the stored rows that have not expired, of one partition or else of all. It reads past the tables' caches.
  // The partition must be one by which the operator's input is hashed.
  using Visitor = absl::FunctionRef<void(const StoredKey& key, std::string_view value)>;
  void Scan(TableRef table, const std::optional<std::string>& partition, Visitor visit);

  // Gives the keys of an EntryTable's entries, a few at a time, and yields to the store in between.
  void ScanKeys(TableRef table, const std::optional<std::string>& key,
                absl::FunctionRef<void(const EncodedRows&)> visit);

  // These change stored rows past the caches, and so must come before the table is first used. `rewrite` may change
  // the value, and returns whether the row stays.
  using Rewriter = absl::FunctionRef<bool(const StoredKey& key, std::string& value)>;
  void Rewrite(TableRef table, KeyGroup group, Rewriter rewrite);
  void ErasePartitions(TableRef table, const EncodedRows& partitions);

 private:
  WallTime Now() const override { return now_; }
  void AdoptTables(const TableDescriptions& stored);
  const pb::TableDescription& Find(TableRef table) const;

  const pb::SavedOperator& saved_;
  const WallTime now_;
  TableDescriptions tables_;  // Those of the layout, with the ids under which they are stored.
  KeyedStore store_;
  EvalContext eval_;
  NodeCounters counters_;
  OperatorContext context_;
};

}  // namespace millrace::savepoints
