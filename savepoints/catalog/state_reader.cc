#include "savepoints/catalog/state_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/process/work_queue.h"
#include "functions/typing.h"
#include "io/directories.h"
#include "savepoints/catalog/state_scan.pb.h"
#include "savepoints/tables/source_tables.h"
#include "savepoints/tables/table_rows.h"

namespace millrace::savepoints {
namespace {

// A scan has caches of its own, so that it pushes nothing out of those of the jobs beside it.
constexpr size_t kScanBudgetBytes = 128 << 20;

const ManifestTable* FindManifestTable(const std::string& name) {
  const auto found = std::ranges::find(ManifestTables(), name, &ManifestTable::name);
  return found != ManifestTables().end() ? &*found : nullptr;
}

NamedTable RequireReadable(const pb::Manifest& manifest, const std::string& name, const TableScan& scan) {
  for (NamedTable& each : ListStateTables(manifest)) {
    if (each.name != name || each.table.fields != scan.table.columns) continue;
    if (each.table.read) return std::move(each);
    throw Error(Fault::kQuery, fmt::format("the table {} can only be written", name), "read the operator's main table");
  }
  throw Error(Fault::kQuery, fmt::format("the state has no table {} with these columns", Sample(name)));
}

// The literal that a filter requires the column to equal, if its key is that of the column's values.
ColumnPtr RequiredValue(const TableScan& scan, const Field& field) {
  for (const ExprPtr& filter : scan.filters) {
    if (filter->function != "=") continue;
    for (const size_t side : {0, 1}) {
      const Expr& column = *filter->args[side];
      const Expr& value = *filter->args[1 - side];
      if (column.kind != Expr::Kind::kColumn || value.kind != Expr::Kind::kLiteral) continue;
      if (column.index >= scan.columns.size() || scan.columns[column.index].name != field.name) continue;
      const bool is_alike = value.type.layout() == field.type.layout() && value.type.scale() == field.type.scale() &&
                            (value.type.kind() == field.type.kind() || value.type.IsString() || value.type.IsBinary());
      if (is_alike && !field.type.IsNested()) return value.literal;
    }
  }
  return nullptr;
}

WantedKey KeyOfScan(const TableScan& scan, const StateTable& table) {
  if (!table.key) return std::nullopt;
  ChangeBatch key{.rows = 1};
  for (const uint32_t column : *table.key) {
    if (!key.columns.emplace_back(RequiredValue(scan, table.fields[column]))) return std::nullopt;
  }
  return std::string(KeysAt(key, ColumnRange(key.columns.size()))[0]);
}

void ReadOperatorTable(const pb::StateScanState& position, const NamedTable& named, const TableScan& scan,
                       FileSystem& storage, const std::function<void()>& on_progress, Output& out) {
  const pb::Manifest& manifest = position.manifest();
  const KeyGroups key_groups(manifest.key_groups());
  const WantedKey key = KeyOfScan(scan, named.table);
  const uint32_t group = key ? key_groups.OfHash(HashBytes(*key)) : 0;
  MemoryBudget budget(kScanBudgetBytes);
  const ScratchDirectory scratch;
  for (const pb::NodeSnapshot& node : manifest.nodes()) {
    const pb::KeyedSnapshot& keyed = node.keyed();
    if (keyed.files().empty() || (key && (group < keyed.begin_group() || group >= keyed.end_group()))) continue;
    OpenState state(*named.owner,
                    {.directory = scratch.path() + "/state",
                     .key_groups = key_groups,
                     .subtask = key ? Subtask{group, key_groups.count()} : Subtask(),
                     .zone = TimeZone::Named(manifest.time_zone()),
                     .now = WallTime(manifest.completed_millis()),
                     .watermark = node.has_watermark() ? Watermark(node.watermark()) : kNoWatermark},
                    budget);
    state.store().WatchProgress(on_progress);
    state.Borrow(keyed, CheckpointFiles(storage, position.folder(), 0));
    named.table.read(state, key, out);
  }
}

// Tables push their rows, so they are read on a thread of their own, which hands over one batch at a time.
class StateReader final : public SourceReader, private Output {
 public:
  StateReader(std::string table, TableScan scan, FileSystem& storage, pb::StateScanState position)
      : table_(std::move(table)),
        scan_(std::move(scan)),
        storage_(storage),
        position_(std::move(position)),
        rows_read_(position_.rows_read()),
        rows_to_skip_(rows_read_),
        thread_([this] { Produce(); }) {}

  ~StateReader() override {
    Update([&] { is_closed_ = true; });
    thread_.join();
  }

  SourceBatch Poll(size_t, Millis max_wait) override {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, max_wait, [&] { return next_ || is_done_; });
    if (!next_ && failure_) throw Error(*failure_);
    SourceBatch batch{.changes = next_.value_or(connectors::EmptyBatch(scan_)), .finished = is_done_ && !failure_};
    next_.reset();
    changed_.notify_all();
    rows_read_ += batch.changes.rows;
    return batch;
  }

  std::vector<SplitStatus> Splits() const override { return {{}}; }

  std::string Snapshot(CheckpointId) override {
    pb::StateScanState position = position_;
    position.set_rows_read(rows_read_);
    return connectors::StoreOwnState(position);
  }

 private:
  struct Closed {};

  void Update(absl::FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  void Produce() {
    NameThisThread("state reader");
    std::optional<Error> failure;
    try {
      if (const ManifestTable* table = FindManifestTable(table_)) {
        Emit(table->read(position_.manifest(), table->fields));
      } else {
        const auto require_open = [&] { Emit({}); };
        ReadOperatorTable(position_, RequireReadable(position_.manifest(), table_, scan_), scan_, storage_,
                          require_open, *this);
      }
    } catch (const Closed&) {
    } catch (...) {
      failure = CurrentError();
    }
    Update([&] {
      is_done_ = true;
      failure_ = failure;
    });
  }

  // A checkpoint gives its rows in one order, so a restored query leaves out as many as it has passed on.
  void Emit(const ChangeBatch& all) override {
    const size_t skipped = std::min<uint64_t>(rows_to_skip_, all.rows);
    rows_to_skip_ -= skipped;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !next_ || is_closed_ || skipped == all.rows; });
    if (is_closed_) throw Closed();
    if (skipped == all.rows) return;

    ChangeBatch wanted{.rows = all.rows};
    for (const Field& field : scan_.columns)
      wanted.columns.push_back(connectors::SelectColumn(all.columns, scan_.table.columns, field));
    next_ = skipped == 0 ? wanted : wanted.Slice(skipped, all.rows);
    changed_.notify_all();
  }

  const std::string table_;
  const TableScan scan_;
  FileSystem& storage_;
  const pb::StateScanState position_;
  uint64_t rows_read_;     // The task's.
  uint64_t rows_to_skip_;  // The thread's.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<ChangeBatch> next_;
  std::optional<Error> failure_;
  bool is_done_ = false;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace

std::string StartOfStateScan(const SavedState& state, const std::string& table, const TableScan& scan) {
  pb::StateScanState position;
  position.set_folder(state.folder);
  pb::Manifest& manifest = *position.mutable_manifest() = state.manifest;
  manifest.clear_execution();
  if (FindManifestTable(table) != nullptr) {
    for (pb::NodeSnapshot& node : *manifest.mutable_nodes()) {
      if (node.has_keyed()) node.mutable_keyed()->Clear();
    }
  } else {
    const std::string owner = RequireReadable(manifest, table, scan).owner->node_id();
    google::protobuf::erase_if(*manifest.mutable_nodes(),
                               [&](const pb::NodeSnapshot& node) { return node.node_id() != owner; });
  }
  return connectors::StoreOwnState(position);
}

std::unique_ptr<SourceReader> OpenStateReader(const std::string& table, const TableScan& scan,
                                              const ConnectorContext& context, ConnectorState position) {
  pb::StateScanState state;
  const bool is_loaded = position.size() == 1 && connectors::LoadOwnState(connectors::LoadSnapshot(position[0]), state);
  if (!is_loaded) throw Error(Fault::kEnvironment, "the stored position of a query of state is damaged");
  return std::make_unique<StateReader>(table, scan, *context.files, std::move(state));
}

}  // namespace millrace::savepoints
