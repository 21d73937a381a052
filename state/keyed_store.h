#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "state/memory_budget.h"
#include "state/schema/table_comparison.h"
#include "state/tables/table.h"

namespace millrace {

class CheckpointFiles;
namespace pb {
class KeyedSnapshot;
}

// The keyed state of one subtask of one operator: its tables' caches, and the database behind them. The database is
// opened only when something must be written or was restored. Used by its task's thread.
class KeyedStore {
 public:
  // The folder is the store's own, and is removed with it. `described` are the tables that the job graph gives it.
  KeyedStore(std::string directory, KeyGroups key_groups, Subtask subtask, MemoryBudget& budget,
             TableDescriptions described, const WallClock& clock = SystemClock());
  ~KeyedStore();

  // Loads this subtask's key groups from the snapshots of all subtasks, at whatever parallelism they were taken.
  // Comes before any table is declared.
  void Restore(std::span<const pb::KeyedSnapshot* const> snapshots, const CheckpointFiles& files);
  // In place of Restore, for a look at one subtask's snapshot. It reads only those parts of the files that are asked
  // for. The store may be changed, but can take no snapshot. Requires a snapshot that has files.
  void Borrow(const pb::KeyedSnapshot& snapshot, const CheckpointFiles& files);

  // The spec with which to declare the next described table of that role.
  TableSpec TakeSpec(pb::TableRole role, Migration migration = {});
  // Checks that every described table has been declared, and deletes the restored tables that have not.
  void FinishDeclaring();

  // Called between batches. If it returns true, the operator must let go of what it holds in its tables, and Shrink
  // must follow.
  [[nodiscard]] bool Tick(WallTime wall_clock);
  void Shrink();
  bool IsOverBudget();

  // For long work within one call of an operator, such as a burst of timers.
  //
  // NoteProgress may be called anywhere. It tells the task that the work goes on, and throws if the task was stopped.
  // The tables' scans call it. Yield does so too, and evicts if the caches are over their budget, so it ends the life
  // of every handle. TimeQueue::TakeDue calls it. YieldIfDue is cheap enough for each row: it yields once the caches
  // have grown, or after many calls.
  void NoteProgress() const;
  void Yield();
  void YieldIfDue();
  // As Yield, but it leaves the tables alone in which the operator holds handles.
  void YieldExcept(std::initializer_list<const Table*> held);
  void WatchProgress(std::function<void()> on_progress) { on_progress_ = std::move(on_progress); }
  // How many keys the operator may look up at once, so that the entries which that loads fit in its buffer.
  size_t KeysPerProbe();

  // Fixes the state as it is now. The function that it returns uploads it, may run on another thread, and must have
  // run, and its checkpoint have completed, before the next Snapshot: that one uploads only the files that are new.
  // If the function throws, it may be called again.
  std::function<pb::KeyedSnapshot()> Snapshot(const CheckpointFiles& files);

  // Writes every table's changes to the database. Like Shrink and Snapshot, it ends the life of every handle.
  void Flush();

  // Bytes that sort after all that this store, or any that it was restored from, has given out before.
  std::string NextSequence();
  static constexpr size_t kSequenceBytes = 12;
  // Greater than that of any store that it was restored from.
  uint32_t generation() const { return generation_; }

  // What an operator may hold outside its tables, such as a bundle.
  size_t buffer_bytes() const { return budget_.OperatorBufferBytes(); }
  // The largest value that an aggregate may collect. A change of it is in memory several times on its way.
  size_t largest_result_bytes() const;
  // The most that the values of one aggregate may take where they lie in no table, as in a closing window.
  size_t largest_unspilled_bytes() const;
  // What an operator may keep in memory of results that it could compute again from its tables.
  size_t memo_bytes() const { return budget_.OperatorMemoBytes(); }
  const KeyGroups& key_groups() const { return key_groups_; }
  const WallClock& clock() const { return clock_; }
  KeyGroupRange range() const { return range_; }
  const std::string& directory() const { return directory_; }
  bool has_tables() const { return !tables_.empty(); }
  size_t cached_bytes() const;
  uint64_t disk_bytes() const;
  bool has_database() const { return database_ != nullptr; }
  Database& database();
  // Begins a run that the next snapshot includes.
  std::unique_ptr<Database::RunWriter> WriteRun(size_t expected_keys);

 private:
  friend class Table;
  // Returns whether the table has restored rows.
  bool Attach(Table& table);
  void Detach(Table& table);
  TableId UnusedId() const;
  void Flush(std::span<Table* const> tables);
  void FlushAndEvict(std::span<Table* const> tables, size_t their_bytes);
  std::vector<Table*> TablesExcept(std::initializer_list<const Table*> held) const;
  void CopyRange(const pb::KeyedSnapshot& snapshot, const CheckpointFiles& files);

  std::string directory_;
  KeyGroups key_groups_;
  KeyGroupRange range_;
  MemoryBudget& budget_;
  const WallClock& clock_;
  MemoryBudget::Account account_;
  std::map<TableId, Table*> tables_;
  std::unique_ptr<Database> database_;
  TableDescriptions undeclared_;
  TableDescriptions unclaimed_;  // Restored, and not yet declared.
  std::set<TableId> restored_ids_;
  bool has_restored_rows_ = false;
  std::shared_ptr<pb::KeyedSnapshot> last_snapshot_;
  bool changed_since_snapshot_ = false;
  uint32_t generation_ = 0;
  uint64_t sequence_ = 0;
  WallTime next_sweep_ = WallTime::Never();

  std::function<void()> on_progress_;
  size_t checked_bytes_ = 0;           // What the caches held when the budget was last checked.
  size_t unchecked_loaded_bytes_ = 0;  // What the tables have loaded ahead of need since then.
  uint32_t calls_since_yield_ = 0;
  size_t keys_after_restore_ = 0;  // A bound on KeysPerProbe while the size of restored entries is not known.
};

}  // namespace millrace
