#include "connectors/iceberg/iceberg_connector.h"
#include "connectors/iceberg/write/key_index.h"
#include "connectors/iceberg/write/row_conversion.h"
#include "connectors/iceberg/write/snapshot_writer.h"
#include "connectors/support/stored_state.h"
#include "core/check.h"
#include "functions/evaluator.h"

namespace millrace::connectors::iceberg {
namespace {

// A list of deletions lies in the snapshot if it is short, and otherwise in files of about this size.
constexpr size_t kLongestInlineDeletions = 64 << 10;
constexpr size_t kDeletionsPerFile = 4 << 20;
constexpr size_t kMostOpenFiles = 128;

// A job that an edit of the table has left behind goes on with the schema that it had, as it would without a restart.
const Schema& SchemaToWrite(const TableMetadata& table, std::span<const Field> columns, ConnectorState state) try {
  ValuesOfFields(table.schema(), columns);
  return table.schema();
} catch (const Error&) {
  const std::vector<pb::IcebergSinkState> saved = LoadSinkStates(state);
  if (saved.empty() || saved[0].table_uuid() != table.uuid) throw;
  return table.SchemaOf(saved[0].schema_id());
}

// Writes a file for each partition and checkpoint, and lists the rows that its upserts replace. The committer turns
// both into a snapshot of the table.
class IcebergWriter final : public SinkWriter {
 public:
  IcebergWriter(const IcebergTable& definition, const TableWrite& write, const ConnectorContext& context,
                ConnectorState state)
      : table_(definition.catalog, definition.name, context.lease, context.max_record_bytes),
        metadata_(table_.SharedMetadata()),
        schema_(SchemaToWrite(*metadata_, write.table.columns, state)),
        key_(write.table.primary_key),
        label_(fmt::format("{:016x}",
                           HashBytes(fmt::format("{} {} {}", context.job_id, context.operator_id, context.attempt)))),
        layout_(*metadata_, definition.write, schema_.fields,
                std::max(context.memory_bytes, context.max_record_bytes / 2)),
        eval_{.zone = context.zone},
        values_(ValuesOfFields(schema_, write.table.columns), eval_) {
    RequireWritable(*metadata_);
    const std::vector<pb::IcebergSinkState> saved = LoadSinkStates(state);
    state_.set_sink_id(fmt::format("{}.{}", context.job_id, context.operator_id));
    state_.set_table_uuid(metadata_->uuid);
    state_.set_schema_id(schema_.id);
    state_.set_is_restartable(context.is_restartable);
    state_.set_overwrites(write.overwrite);
    for (const pb::IcebergSinkState& each : saved) {
      if (!each.overwrites() || !write.overwrite) continue;
      state_.set_sink_id(each.sink_id());
      if (context.subtask.index != 0) continue;
      state_.mutable_files()->MergeFrom(each.files());
      state_.mutable_deletions()->MergeFrom(each.deletions());
    }
    if (key_.empty()) return;
    CHECK(context.store != nullptr, "a sink with a key has no state");
    index_.emplace(*context.store, KeyFields(write.table), label_, saved, layout_.memory_bytes / 2);
  }

  // What no snapshot names is of no use to anyone.
  ~IcebergWriter() override {
    open_.clear();
    for (const std::string& path : unnamed_) {
      if (!path.starts_with("s3")) table_.files().Discard(path);
    }
  }

  void Write(const ChangeBatch& batch) override {
    if (!index_) return Append(batch, {});
    // An overwrite replaces rows by their partition, and by their key only among its own.
    if (!state_.overwrites()) index_->Follow(table_);
    EncodeKeys(batch.Select(key_), batch.rows, keys_);
    index_->Probe(keys_, entries_);
    // Only the last change of a key counts.
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (batch.kind(row) != RowKind::kUpdateBefore) entries_[row]->mark = row;
    }
    std::vector<uint32_t> written;
    std::vector<Entry*> of_written;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      Entry& entry = *entries_[row];
      if (entry.mark != row) continue;
      entry.mark = kNoRow;
      DeleteRowsOf(entry);
      if (batch.kind(row) == RowKind::kDelete) continue;
      written.push_back(row);
      of_written.push_back(&entry);
    }
    Append(written.size() == batch.rows ? batch : batch.Gather(written), of_written);
    if (deletions_.size() >= kDeletionsPerFile) FinishDeletions();
  }

  void EndOfInput() override { state_.set_has_ended(true); }

  std::string Snapshot(CheckpointId id) override {
    while (!open_.empty()) Close(open_.begin());
    FinishDeletions();
    unnamed_.clear();
    pb::IcebergSinkState state = state_;
    // An overwrite is one commit, however often it is repeated.
    state.set_checkpoint(state.overwrites() ? 1 : id.number());
    if (index_) index_->Store(id, state);
    if (!state_.overwrites()) {
      state_.clear_files();
      state_.clear_deletions();
    }
    return StoreOwnState(state);
  }

  void CheckpointComplete(CheckpointId id) override {
    if (index_) index_->CheckpointComplete(id);
  }

 private:
  struct OpenFile {
    std::unique_ptr<ContentWriter> writer;
    size_t held_bytes = 0;  // As the total counts them.
  };
  using OpenFiles = std::map<std::string, OpenFile>;

  void DeleteRowsOf(Entry& entry) {
    index_->TakePlaces(entry, places_);
    for (const RowPlace& place : places_) {
      if (deletions_.size() == 0 && state_.deletions().empty()) state_.set_deleted_since(index_->sequence());
      deletions_.AppendFixed(place.file);
      deletions_.AppendVarint(place.position);
      deletions_.AppendSized(entry.key());
    }
  }

  void FinishDeletions() {
    if (deletions_.size() == 0) return;
    pb::IcebergSinkState::Deletions& list = *state_.add_deletions();
    list.set_checksum(HashBytes(deletions_.view()));
    if (deletions_.size() <= kLongestInlineDeletions) {
      list.set_content(deletions_.view());
    } else {
      list.set_path(table_.DataLocation(fmt::format(".{}{}.deletions", kOwnPrefix, RandomId())));
      unnamed_.push_back(list.path());
      WriteWholeFile(table_.files(), list.path(), deletions_.view());
    }
    deletions_.Clear();
  }

  // `entries` is empty, or has one for each row.
  void Append(const ChangeBatch& declared, std::span<Entry* const> entries) {
    if (declared.rows == 0) return;
    const ChangeBatch rows{.columns = values_.Evaluate(declared), .rows = declared.rows};
    for (const PartitionRows& group : GroupByPartition(rows, schema_, metadata_->spec())) {
      const auto file = FileOf(group.partition);
      ContentWriter& writer = *file->second.writer;
      RowPlace place{FileId(writer.file()), static_cast<uint64_t>(writer.file().rows())};
      for (size_t i = 0; !entries.empty() && i < group.rows.size(); ++i, ++place.position)
        index_->AddPlace(*entries[group.rows[i]], place);
      const bool was_made = writer.file().bytes() > 0;
      writer.Write(group.rows.size() == rows.rows ? rows : rows.Gather(group.rows));
      made_files_ += !was_made && writer.file().bytes() > 0;
      held_bytes_ += writer.HeldBytes() - std::exchange(file->second.held_bytes, writer.HeldBytes());
      if (writer.IsFull() || made_files_ > kMostOpenFiles) Close(file);
      if (held_bytes_ > layout_.memory_bytes && open_.size() > 1) ReleaseMemory();
    }
  }

  OpenFiles::iterator FileOf(const std::string& partition) {
    const auto [file, is_new] = open_.try_emplace(partition);
    if (!is_new) return file;
    file->second.writer = std::make_unique<ContentWriter>(table_, layout_, metadata_->spec_id, partition, label_);
    if (index_) index_->AddOwnFile(FileId(file->second.writer->file()));
    return file;
  }

  // The files that hold the most are closed.
  void ReleaseMemory() {
    std::vector<OpenFiles::iterator> files;
    for (auto file = open_.begin(); file != open_.end(); ++file) files.push_back(file);
    std::ranges::sort(files, std::greater(), [](OpenFiles::iterator file) { return file->second.held_bytes; });
    for (const auto file : files) {
      if (held_bytes_ > layout_.memory_bytes / 4 * 3) Close(file);
    }
  }

  void Close(OpenFiles::iterator file) {
    made_files_ -= file->second.writer->file().bytes() > 0;
    unnamed_.push_back((*state_.add_files() = file->second.writer->Close()).path());
    held_bytes_ -= file->second.held_bytes;
    open_.erase(file);
  }

  Table table_;
  // The files have the spec that the table had when the attempt began.
  const std::shared_ptr<const TableMetadata> metadata_;
  const Schema& schema_;
  const std::vector<uint32_t> key_;
  const std::string label_;
  const ContentWriter::Layout layout_;
  const EvalContext eval_;
  Evaluator values_;
  std::optional<KeyIndex> index_;

  OpenFiles open_;  // By partition.
  size_t held_bytes_ = 0;
  size_t made_files_ = 0;
  Buffer deletions_;
  pb::IcebergSinkState state_;
  std::vector<std::string> unnamed_;  // The files that have been closed since the last snapshot.

  EncodedRows keys_;
  std::vector<Entry*> entries_;
  std::vector<RowPlace> places_;
};

}  // namespace

std::vector<pb::IcebergSinkState> LoadSinkStates(ConnectorState state) {
  std::vector<pb::IcebergSinkState> states;
  for (const std::string& snapshot : state) {
    if (!LoadOwnState(LoadSnapshot(snapshot), states.emplace_back())) states.pop_back();
  }
  return states;
}

std::vector<Field> KeyFields(const TableDefinition& table) {
  std::vector<Field> key;
  for (const uint32_t column : table.primary_key) key.push_back(table.columns[column]);
  return key;
}

std::string IcebergSink::Prepare(const TableWrite& write, const ConnectorContext& context) const {
  return AtSubmission(definition_, write.table, context, [&](Table& table) {
    const TableMetadata& metadata = table.metadata();
    RequireWritable(metadata);
    ValuesOfFields(metadata.schema(), write.table.columns);
    if (write.table.primary_key.empty() && !metadata.schema().identifier_ids.empty()) {
      throw Error(Fault::kEnvironment,
                  fmt::format("the Iceberg table {} has a primary key, which appended rows could repeat",
                              table.name().ToString()),
                  "declare that PRIMARY KEY here too");
    }
    const ContentWriter::Layout checked(metadata, definition_.write, metadata.schema().fields, 0);
    const std::string probe = table.DataLocation(fmt::format(".{}{}.probe", kOwnPrefix, RandomId()));
    WriteWholeFile(table.files(), probe, "");
    table.files().Discard(probe);
    return std::string();
  });
}

std::unique_ptr<SinkWriter> IcebergSink::OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                                    ConnectorState state) const {
  return std::make_unique<IcebergWriter>(definition_, write, context, state);
}

std::string IcebergSink::Settle(const ConnectorContext&, const std::string& snapshot) const {
  pb::IcebergSinkState state;
  if (!LoadOwnState(LoadSnapshot(snapshot), state) || state.overwrites()) return snapshot;
  state.clear_files();
  state.clear_deletions();
  return StoreOwnState(state);
}

}  // namespace millrace::connectors::iceberg
