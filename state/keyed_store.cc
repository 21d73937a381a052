#include "state/keyed_store.h"

#include <fmt/format.h>

#include "core/check.h"
#include "core/data/change_batch.h"
#include "core/error.h"
#include "core/log.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/schema/table_migration.h"
#include "state/schema/version_1_tables.h"

namespace millrace {
namespace {

KeyGroupRange Overlap(const pb::KeyedSnapshot& snapshot, KeyGroupRange range) {
  return {std::max(snapshot.begin_group(), range.begin), std::min(snapshot.end_group(), range.end)};
}

// Has the snapshot name the files of a RocksDB checkpoint. SST files never change, so one that it names already keeps
// its place, and needs no upload.
void ListCheckpoint(const std::string& directory, pb::KeyedSnapshot& snapshot) {
  std::map<std::string, pb::StoredFile, std::less<>> uploaded;
  for (const pb::StoredFile& file : snapshot.files()) {
    if (file.name().ends_with(".sst")) uploaded[file.name()] = file;
  }
  snapshot.clear_files();
  for (const FileInfo& local : LocalFileSystem().List(directory)) {
    // RocksDB opens without its record of the options.
    if (FileName(local.path).starts_with("OPTIONS-")) continue;
    pb::StoredFile& file = *snapshot.add_files();
    if (const auto known = uploaded.find(FileName(local.path)); known != uploaded.end()) {
      file = known->second;
    } else {
      file.set_name(std::string(FileName(local.path)));
      file.set_size(local.size);
    }
  }
  if (snapshot.files().empty()) throw Error(Fault::kTransient, fmt::format("the folder {} is not there", directory));
}

// A run of wide rows is written as a file too, since a write batch and the memtable would each hold a copy of it.
constexpr size_t kChangedBytesPerKey = 512;
constexpr size_t kFewestKeysPerProbe = 16;
// The tables that an operator holds may be what is over the budget, and then the others should not thrash.
constexpr size_t kLeastBytesToEvictApart = 1 << 20;

Millis SweepInterval(Millis ttl) { return std::max<Millis>(ttl / 2, 1s); }

}  // namespace

KeyedStore::KeyedStore(std::string directory, KeyGroups key_groups, Subtask subtask, MemoryBudget& budget,
                       TableDescriptions described, const WallClock& clock)
    : directory_(std::move(directory)),
      key_groups_(key_groups),
      range_(key_groups.RangeOf(subtask)),
      budget_(budget),
      clock_(clock),
      account_(budget),
      undeclared_(std::move(described)),
      last_snapshot_(std::make_shared<pb::KeyedSnapshot>()) {}

KeyedStore::~KeyedStore() {
  database_.reset();
  try {
    LocalFileSystem().Remove(directory_);
  } catch (const Error& error) {
    log::Warning("{}", error.what());
  }
}

void KeyedStore::Restore(std::span<const pb::KeyedSnapshot* const> snapshots, const CheckpointFiles& files) {
  CHECK(tables_.empty(), "a store is restored after its tables were declared");
  std::vector<const pb::KeyedSnapshot*> donors;
  for (const pb::KeyedSnapshot* snapshot : snapshots) {
    generation_ = std::max(generation_, snapshot->generation() + 1);
    const KeyGroupRange overlap = Overlap(*snapshot, range_);
    if (overlap.begin < overlap.end && !snapshot->files().empty()) donors.push_back(snapshot);
  }
  if (!snapshots.empty()) unclaimed_ = snapshots[0]->tables();
  UpgradeVersion1Tables(unclaimed_, undeclared_);
  for (const pb::TableDescription& table : unclaimed_) restored_ids_.insert(table.id());
  has_restored_rows_ = !donors.empty();
  if (!has_restored_rows_) return;
  // The database with the most of these groups is taken as it is, and its files need no new upload.
  const pb::KeyedSnapshot* base = *std::ranges::max_element(donors, {}, [&](const pb::KeyedSnapshot* donor) {
    const KeyGroupRange overlap = Overlap(*donor, range_);
    return overlap.end - overlap.begin;
  });
  files.Download(*base, directory_ + "/db");
  database();
  *last_snapshot_ = *base;
  if (base->begin_group() < range_.begin || base->end_group() > range_.end) {
    database().KeepGroups(range_.begin, range_.end);
    changed_since_snapshot_ = true;
  }
  for (const pb::KeyedSnapshot* donor : donors) {
    if (donor != base) CopyRange(*donor, files);
  }
}

void KeyedStore::Borrow(const pb::KeyedSnapshot& snapshot, const CheckpointFiles& files) {
  CHECK(tables_.empty() && !snapshot.files().empty(), "a store borrows too late, or borrows nothing");
  generation_ = snapshot.generation() + 1;
  unclaimed_ = snapshot.tables();
  for (const pb::TableDescription& table : unclaimed_) restored_ids_.insert(table.id());
  has_restored_rows_ = true;
  const std::string folder = directory_ + "/db";
  database_ = std::make_unique<Database>(folder, budget_, clock_, files.Borrow(snapshot, folder));
}

void KeyedStore::CopyRange(const pb::KeyedSnapshot& snapshot, const CheckpointFiles& files) {
  const std::string directory = directory_ + "/donor";
  files.Download(snapshot, directory);
  {
    Database donor(directory, budget_, clock_);
    const auto run = database().WriteRun(SIZE_MAX);
    const KeyGroupRange overlap = Overlap(snapshot, range_);
    for (uint32_t group = overlap.begin; group < overlap.end; ++group) {
      Buffer prefix;
      AppendGroupPrefix(group, prefix);
      for (const auto row = donor.Scan(prefix.view()); row->Valid(); row->Next()) run->Put(row->key(), row->value());
    }
    run->Commit();
  }
  LocalFileSystem().Remove(directory);
  changed_since_snapshot_ = true;
}

TableSpec KeyedStore::TakeSpec(pb::TableRole role, Migration migration) {
  const auto found = std::ranges::find(undeclared_, role, &pb::TableDescription::role);
  CHECK(found != undeclared_.end(), "the job graph describes no further " + pb::TableRole_Name(role));
  CHECK(found->column_changes() == pb::TableDescription::NONE || migration.rewrite,
        fmt::format("the state table '{}' lacks its migration", found->name()));
  TableSpec spec{*found, std::move(migration)};
  undeclared_.erase(found);
  return spec;
}

// Every subtask declares the same tables in the same order, after restoring the same descriptions. So all give a table
// one id, and a later restore can mix their rows.
bool KeyedStore::Attach(Table& table) {
  pb::TableDescription& wanted = table.spec_.description;
  const auto stored =
      std::ranges::find_if(unclaimed_, [&](const pb::TableDescription& each) { return IsSameTable(each, wanted); });
  const bool is_restored = stored != unclaimed_.end();
  const bool is_unchanged =
      is_restored && stored->ttl_millis() == wanted.ttl_millis() && CompareTables(*stored, wanted).map.IsIdentity();
  table.id_ = is_unchanged ? stored->id() : UnusedId();
  wanted.set_id(table.id_);
  if (is_restored && !is_unchanged && has_restored_rows_) {
    MigrateTable(database(), range_, *stored, table.spec_);
    changed_since_snapshot_ = true;
  }
  if (is_restored) unclaimed_.erase(stored);
  if (table.ttl() > 0ms) {
    if (database_) database_->SetTtl(table.id(), table.ttl());
    next_sweep_ = std::min(next_sweep_, table.now_ + SweepInterval(table.ttl()));
  }
  tables_.emplace(table.id(), &table);
  return is_restored && has_restored_rows_;
}

TableId KeyedStore::UnusedId() const {
  TableId id = 1;
  while (tables_.contains(id) || restored_ids_.contains(id)) ++id;
  return id;
}

void KeyedStore::FinishDeclaring() {
  CHECK(undeclared_.empty(), fmt::format("the operator has not declared its table '{}'", undeclared_[0].name()));
  for (const pb::TableDescription& stored : std::exchange(unclaimed_, {})) {
    if (!has_restored_rows_) break;
    DeleteTable(database(), range_, stored);
    changed_since_snapshot_ = true;
  }
}

void KeyedStore::Detach(Table& table) { tables_.erase(table.id()); }

Database& KeyedStore::database() {
  if (!database_) {
    database_ = std::make_unique<Database>(directory_ + "/db", budget_, clock_);
    for (const auto& [id, table] : tables_) {
      if (table->ttl() > 0ms) database_->SetTtl(id, table->ttl());
    }
  }
  return *database_;
}

std::unique_ptr<Database::RunWriter> KeyedStore::WriteRun(size_t expected_keys) {
  changed_since_snapshot_ = true;
  return database().WriteRun(expected_keys);
}

size_t KeyedStore::largest_result_bytes() const { return std::max<size_t>(budget_.total_bytes() / 16, 4 << 20); }

// To store them again takes several copies.
size_t KeyedStore::largest_unspilled_bytes() const { return 2 * largest_result_bytes(); }

size_t KeyedStore::cached_bytes() const {
  size_t bytes = 0;
  for (const auto& [id, table] : tables_) bytes += table->cached_bytes_;
  return bytes;
}

uint64_t KeyedStore::disk_bytes() const { return database_ ? database_->FileBytes() : 0; }

bool KeyedStore::Tick(WallTime wall_clock) {
  if (database_) database_->ReleaseCursor();
  for (const auto& [id, table] : tables_) {
    table->now_ = wall_clock;
    ++table->epoch_;
  }
  return IsOverBudget() || wall_clock >= next_sweep_;
}

bool KeyedStore::IsOverBudget() {
  if (!has_tables()) return false;
  checked_bytes_ = cached_bytes();
  unchecked_loaded_bytes_ = 0;
  return account_.IsOverAt(checked_bytes_);
}

void KeyedStore::NoteProgress() const {
  if (on_progress_) on_progress_();
}

// The tables' clocks stand still, so that where the work yields cannot change what has expired.
void KeyedStore::Yield() {
  calls_since_yield_ = 0;
  NoteProgress();
  if (database_) database_->ReleaseCursor();
  for (const auto& [id, table] : tables_) {
    table->EndHandles();
    table->Tidy();
  }
  if (IsOverBudget()) Shrink();
}

void KeyedStore::YieldIfDue() {
  constexpr uint32_t kMostCalls = 4096;
  constexpr size_t kMostGrowth = 256 << 10;
  const size_t growth = std::min(kMostGrowth, budget_.total_bytes() / 256);
  if (++calls_since_yield_ == kMostCalls || cached_bytes() > checked_bytes_ + growth) Yield();
}

void KeyedStore::YieldExcept(std::initializer_list<const Table*> held) {
  NoteProgress();
  const std::vector<Table*> others = TablesExcept(held);
  size_t bytes = 0;
  for (const Table* table : others) bytes += table->cached_bytes_;
  if (bytes >= kLeastBytesToEvictApart && IsOverBudget()) FlushAndEvict(others, bytes);
}

std::vector<Table*> KeyedStore::TablesExcept(std::initializer_list<const Table*> held) const {
  std::vector<Table*> others;
  for (const auto& [id, table] : tables_) {
    if (std::ranges::count(held, table) == 0) others.push_back(table);
  }
  return others;
}

size_t KeyedStore::KeysPerProbe() {
  size_t bytes_per_key = 0;
  for (const auto& [id, table] : tables_) bytes_per_key += table->loaded_bytes_per_key_;
  size_t keys = bytes_per_key > 0 ? std::max(buffer_bytes() / bytes_per_key, kFewestKeysPerProbe) : SIZE_MAX;
  if (has_restored_rows_ && keys_after_restore_ < kBatchRows) {
    keys_after_restore_ = std::max(2 * keys_after_restore_, kFewestKeysPerProbe);
    keys = std::min(keys, keys_after_restore_);
  }
  return keys;
}

void KeyedStore::Shrink() {
  const size_t before = cached_bytes();
  const bool is_over = account_.IsOverAt(before);
  next_sweep_ = WallTime::Never();
  for (const auto& [id, table] : tables_) {
    table->EndHandles();
    table->DropDead();
    if (table->ttl() > 0ms) next_sweep_ = std::min(next_sweep_, table->now_ + SweepInterval(table->ttl()));
  }
  if (is_over && cached_bytes() > before / 4 * 3) FlushAndEvict(TablesExcept({}), before);
  IsOverBudget();
}

void KeyedStore::FlushAndEvict(std::span<Table* const> tables, size_t their_bytes) {
  Flush(tables);
  for (Table* table : tables) {
    // A small table gains more from being complete than its memory is worth.
    if (table->cached_bytes_ > their_bytes / 8 / tables.size()) table->EvictHalf();
  }
}

void KeyedStore::Flush() { Flush(TablesExcept({})); }

// The tables must be in the order of their ids.
void KeyedStore::Flush(std::span<Table* const> tables) {
  size_t keys = 0;
  size_t bytes = 0;
  for (Table* table : tables) {
    table->EndHandles();
    table->PrepareFlush();
    keys += table->ChangedKeys();
    bytes += std::min(std::exchange(table->changed_bytes_, 0), table->cached_bytes_);
  }
  if (keys == 0) return;
  const auto run = WriteRun(std::max(keys, bytes / kChangedBytesPerKey));
  for (uint32_t group = range_.begin; group < range_.end; ++group) {
    for (Table* table : tables) table->WriteChanges(group, *run);
  }
  for (const Table* table : tables) CHECK(table->ChangedKeys() == 0, "a flush has left changes unwritten");
  run->Commit();
}

std::function<pb::KeyedSnapshot()> KeyedStore::Snapshot(const CheckpointFiles& files) {
  Flush();
  last_snapshot_->set_begin_group(range_.begin);
  last_snapshot_->set_end_group(range_.end);
  last_snapshot_->set_generation(generation_);
  last_snapshot_->clear_tables();
  for (const auto& [id, table] : tables_) *last_snapshot_->add_tables() = table->spec_.description;
  if (!std::exchange(changed_since_snapshot_, false)) return [snapshot = last_snapshot_] { return *snapshot; };
  const std::string directory = directory_ + "/snapshot";
  database().CreateCheckpoint(directory);
  ListCheckpoint(directory, *last_snapshot_);
  return [snapshot = last_snapshot_, directory, files] {
    files.Upload(directory, *snapshot);
    LocalFileSystem().Remove(directory);
    return *snapshot;
  };
}

std::string KeyedStore::NextSequence() {
  const uint32_t generation = __builtin_bswap32(generation_);
  const uint64_t sequence = __builtin_bswap64(sequence_++);
  char bytes[kSequenceBytes];
  std::memcpy(bytes, &generation, sizeof(generation));
  std::memcpy(bytes + sizeof(generation), &sequence, sizeof(sequence));
  return {bytes, sizeof(bytes)};
}

}  // namespace millrace
