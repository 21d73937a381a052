// Applies a database's change events to a table by its primary key, and emits what has really changed:
//   c(1, a)  r(1, a)  u(1, b) with no old row  d(1)    gives    +I(1, a)  -U(1, a) +U(1, b)  -D(1, b)
// An entry holds the position of a key's last event and the stored columns, or else the key's WrittenRows. Where old
// rows are trusted, an empty entry says that the key has been deleted, so that a repeated delete is not taken for that
// of a row from before.

#include "taskmanager/operators/changelog/change_events.h"

#include <algorithm>
#include <deque>
#include <map>

#include "connectors/formats/cdc/event_marks.h"
#include "core/data/batch_size.h"
#include "core/error.h"
#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "state/external_sorter.h"
#include "state/keyed_store.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/entry_table.h"
#include "taskmanager/operators/changelog/placeholders.h"
#include "taskmanager/operators/changelog/written_rows.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

using connectors::cdc::LogPosition;

LogPosition ParsePosition(std::string_view bytes) {
  return bytes.empty() ? LogPosition() : ByteReader(bytes).ReadFixed<LogPosition>();
}

// The value of an entry that is not empty. It is a row in the value encoding, whose first two columns are BYTES.
struct StoredRow {
  static StoredRow Parse(std::string_view entry) {
    ByteReader in(entry);
    const auto read_bytes = [&] { return in.Read(std::max<uint64_t>(in.ReadVarint(), 1) - 1); };
    return {.position = read_bytes(), .written = read_bytes(), .values = in.rest()};
  }

  // Follows the values with so many NULLs.
  void Write(size_t nulls, Buffer& scratch, std::string& entry) const {
    scratch.Clear();
    for (const std::string_view bytes : {position, written}) {
      scratch.AppendVarint(bytes.empty() ? 0 : bytes.size() + 1);
      scratch.Append(bytes);
    }
    scratch.Append(values);
    entry = scratch.view();
    entry.append(nulls, '\0');
  }

  std::string_view position;
  std::string_view written;  // Serialized WrittenRows. If there are any, all the values are NULL.
  std::string_view values;
};

void MigrateEntry(const ColumnMap& map, std::string&, std::string& entry) {
  if (entry.empty()) return;
  const std::string migrated = MigrateRow(map, entry);
  StoredRow stored = StoredRow::Parse(migrated);
  WrittenRows written(stored.written);
  std::deque<std::string> values;
  Buffer scratch;
  for (WrittenRows::Row& row : written.rows()) {
    if (!row.values) continue;
    StoredRow{.values = *row.values}.Write(0, scratch, entry);
    row.values = StoredRow::Parse(values.emplace_back(MigrateRow(map, entry))).values;
  }
  const std::string serialized = written.Serialize();
  stored.written = serialized;
  stored.Write(0, scratch, entry);
}

// Gathers changes whose stored columns are encoded, and whose other columns are those of an event of the batch.
class ChangeEmitter {
 public:
  ChangeEmitter(const ChangeBatch& events, size_t width, std::span<const uint32_t> stored,
                std::span<const Field> stored_fields, Output& out)
      : events_(events), width_(width), stored_(stored), stored_types_(TypesOf(stored_fields)), out_(out) {}

  void Add(RowKind kind, std::string_view values, size_t event) {
    kinds_.push_back(kind);
    values_.Add(values);
    event_rows_.push_back(event);
    bytes_ += values.size();
    if (kinds_.size() >= kBatchRows || bytes_ >= kBatchBytes) Finish();
  }

  void Finish() {
    if (kinds_.empty()) return;
    std::vector<ColumnPtr> columns(width_);
    for (size_t i = 0; ColumnPtr& column : DecodeValues(values_, stored_types_)) columns[stored_[i++]] = column;
    for (size_t i = 0; i < width_; ++i) {
      if (!columns[i]) columns[i] = Gather(*events_.columns[i], event_rows_);
    }
    out_.Emit({std::move(columns), values_.size(), std::exchange(kinds_, {})});
    values_.Clear();
    event_rows_.clear();
    bytes_ = 0;
  }

 private:
  const ChangeBatch& events_;
  size_t width_;
  std::span<const uint32_t> stored_;
  std::vector<Type> stored_types_;
  Output& out_;
  std::vector<RowKind> kinds_;
  EncodedRows values_;
  std::vector<uint32_t> event_rows_;
  size_t bytes_ = 0;
};

// The columns of WrittenRows.
std::vector<uint32_t> WrittenColumns(const pb::ChangeEvents& events) {
  std::vector<uint32_t> columns = FromProto(events.stored());
  columns.insert(columns.end(), events.stored_if_written().begin(), events.stored_if_written().end());
  return columns;
}

std::vector<Field> FieldsAt(std::span<const uint32_t> columns, const OperatorContext& context) {
  std::vector<Field> fields;
  for (const uint32_t column : columns) fields.push_back(context.input_columns[0][column]);
  return fields;
}

class ApplyEvents final : public Operator {
 public:
  ApplyEvents(const pb::NormalizeSpec& spec, const OperatorContext& context)
      : spec_(spec.events()),
        key_columns_(FromProto(spec.keys())),
        stored_(FromProto(spec_.stored())),
        stored_fields_(FieldsAt(stored_, context)),
        written_(WrittenColumns(spec_)),
        written_fields_(FieldsAt(written_, context)),
        width_(context.output.size()),
        // Under a TTL an unchanged row is passed on too, to keep the state downstream alive.
        skips_unchanged_(stored_.size() == width_ && spec.ttl_millis() == 0 && !spec_.emits_upserts()),
        store_(context.store),
        rows_(context.store, context.store.TakeSpec(pb::TABLE_ROWS, {.rewrite = MigrateEntry}), codec_) {
    for (const std::string& snapshot : context.restored) {
      pb::ChangeEventsProgress progress;
      if (!progress.ParseFromString(snapshot))
        throw Error(Fault::kEnvironment, "the state of change events is damaged");
      began_midway_ |= progress.began_midway();
      for (const std::string& position : progress.truncates()) NoteTruncate(ParsePosition(position));
    }
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    size_t begin = 0;
    for (size_t row = 0; spec_.has_truncate_mark() && row < batch.rows; ++row) {
      if (batch.columns[spec_.truncate_mark()]->Get<uint8_t>(row) == 0) continue;
      Apply(batch.Slice(begin, row), out);
      Truncate(batch, row, out);
      begin = row + 1;
    }
    Apply(begin == 0 ? batch : batch.Slice(begin, batch.rows), out);
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    if (!began_midway_ && truncates_.empty()) return std::nullopt;
    pb::ChangeEventsProgress progress;
    progress.set_began_midway(began_midway_);
    for (const auto& [table, position] : truncates_) {
      progress.add_truncates(std::string(reinterpret_cast<const char*>(&position), sizeof(position)));
    }
    return progress.SerializeAsString();
  }

 private:
  bool TrustsOldRows() const { return (began_midway_ || spec_.trusts_old_rows()) && !spec_.emits_upserts(); }

  std::string_view PositionOf(const ChangeBatch& batch, size_t row) const {
    return spec_.has_position_mark() ? batch.columns[spec_.position_mark()]->GetBytes(row) : "";
  }

  void Apply(const ChangeBatch& batch, Output& out) {
    if (batch.rows == 0) return;
    const std::vector<ColumnPtr> stored = batch.Select(stored_);
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeValues(stored, batch.rows, values_);
    const Column& contents = *batch.columns[spec_.content_mark()];
    const bool has_written_rows = spec_.content_mark() != 0 && HasValues(contents);
    const auto is_written = [&](size_t row) { return has_written_rows && !contents.IsNull(row); };
    if (has_written_rows) {
      EncodeValues(batch.Select(spec_.stored_if_written()), batch.rows, other_values_);
    }
    rows_.Probe(keys_, entries_);
    const Placeholders placeholders(stored_fields_, stored);
    ChangeEmitter emitter(batch, width_, stored_, stored_fields_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      const std::string_view position = PositionOf(batch, row);
      if (IsUndoneByTruncate(position)) continue;
      Entry& entry = *entries_[row];
      if (IsRetraction(batch.kind(row)) && !entry.exists() && TrustsOldRows()) Store(entry, position, values_[row]);
      if (batch.kind(row) == RowKind::kDelete) {
        if (!is_written(row) || !DeleteWritten(entry, batch, row, emitter, out)) Delete(entry, row, emitter);
      } else if (batch.kind(row) != RowKind::kUpdateBefore) {
        const bool needs_filling = spec_.has_placeholders() && placeholders.AreIn(row);
        const std::string filled = needs_filling ? placeholders.Fill(row, ValuesOf(entry)) : "";
        const std::string_view values = needs_filling ? filled : values_[row];
        EmitReplacement(ValuesOf(entry), values, row, emitter);
        if (!is_written(row)) {
          Store(entry, position, values);
        } else {
          CreateWritten(entry, ContentOf(batch, row), std::string(values).append(other_values_[row]));
        }
      }
    }
    emitter.Finish();
  }

  static bool HasValues(const Column& column) {
    for (size_t row = 0; row < column.size(); ++row) {
      if (!column.IsNull(row)) return true;
    }
    return false;
  }

  uint64_t ContentOf(const ChangeBatch& batch, size_t row) const {
    return batch.columns[spec_.content_mark()]->Get<int64_t>(row);
  }

  static std::optional<std::string_view> ValuesOf(Entry& entry) { return RowOfEventsEntry(entry.As<std::string>()); }

  static WrittenRows WrittenRowsOf(Entry& entry) {
    const auto& bytes = entry.As<std::string>();
    return WrittenRows(bytes.empty() ? "" : StoredRow::Parse(bytes).written);
  }

  void Store(Entry& entry, std::string_view position, std::string_view values) {
    const StoredRow stored{.position = position, .values = values};
    stored.Write(written_.size() - stored_.size(), scratch_, entry.As<std::string>());
    rows_.Put(entry);
  }

  void Store(Entry& entry, const WrittenRows& rows) {
    const std::string serialized = rows.Serialize();
    StoredRow{.written = serialized}.Write(written_.size(), scratch_, entry.As<std::string>());
    rows_.Put(entry);
  }

  void CreateWritten(Entry& entry, uint64_t content, std::string_view values) {
    WrittenRows rows = WrittenRowsOf(entry);
    rows.Create(content, values);
    Store(entry, rows);
  }

  // Returns false, and does nothing, if the event deletes the whole key.
  bool DeleteWritten(Entry& entry, const ChangeBatch& batch, size_t event, ChangeEmitter& emitter, Output& out) {
    WrittenRows rows = WrittenRowsOf(entry);
    const std::optional<std::string_view> before = rows.Shown();
    if (!rows.Delete(ContentOf(batch, event))) return false;
    const std::optional<std::string_view> after = rows.Shown();
    if (before && !after) {
      emitter.Add(RowKind::kDelete, *before, event);
    } else if (after && after != before) {
      emitter.Finish();
      ChangeEmitter whole_rows(batch, width_, written_, written_fields_, out);
      EmitReplacement(before, *after, event, whole_rows);
      whole_rows.Finish();
    }
    if (rows.AwaitsDeletes()) {
      Store(entry, rows);
    } else {
      Forget(entry);
    }
    return true;
  }

  void EmitReplacement(std::optional<std::string_view> old_values, std::string_view values, size_t event,
                       ChangeEmitter& emitter) const {
    if (old_values == values && skips_unchanged_) return;
    if (old_values && !spec_.emits_upserts()) emitter.Add(RowKind::kUpdateBefore, *old_values, event);
    emitter.Add(old_values ? RowKind::kUpdateAfter : RowKind::kInsert, values, event);
  }

  void Delete(Entry& entry, size_t event, ChangeEmitter& emitter) {
    if (const std::optional<std::string_view> values = ValuesOf(entry)) {
      emitter.Add(RowKind::kDelete, *values, event);
    } else if (spec_.emits_upserts()) {
      emitter.Add(RowKind::kDelete, values_[event], event);
    }
    if (!entry.As<std::string>().empty()) Forget(entry);
  }

  void Forget(Entry& entry) {
    rows_.Erase(entry);
    if (TrustsOldRows()) rows_.Put(entry);
  }

  bool IsUndoneByTruncate(std::string_view position) const {
    if (truncates_.empty()) return false;
    const LogPosition event = ParsePosition(position);
    const auto truncate = truncates_.find(event.table);
    return truncate != truncates_.end() && event.IsSurelyBefore(truncate->second);
  }

  void NoteTruncate(const LogPosition& position) {
    LogPosition& last = truncates_[position.table];
    if (!position.IsSurelyBefore(last)) last = position;
  }

  void Truncate(const ChangeBatch& batch, size_t event, Output& out) {
    if (began_midway_) {
      throw Error(Fault::kData, "a change event truncates a table whose rows from before the restore are not known",
                  "start the job without a savepoint, from the table's snapshot");
    }
    const LogPosition truncate = ParsePosition(PositionOf(batch, event));
    NoteTruncate(truncate);
    ChangeEmitter emitter(batch, width_, stored_, stored_fields_, out);
    // The table cannot be changed while it is scanned, and the keys may be more than memory holds.
    ExternalSorter truncated(store_);
    FindTruncated(truncate, truncated);
    EncodedRows keys;
    size_t most_keys = std::min(store_.KeysPerProbe(), kBatchRows);
    const auto delete_keys = [&] {
      rows_.Probe(keys, entries_);
      for (Entry* entry : entries_) {
        if (const auto values = ValuesOf(*entry)) emitter.Add(RowKind::kDelete, *values, event);
        Forget(*entry);
      }
      keys.Clear();
      store_.Yield();
      most_keys = std::min(store_.KeysPerProbe(), kBatchRows);
    };
    truncated.Drain([&](std::string_view key, std::string_view) {
      keys.Add(key);
      if (keys.size() == most_keys) delete_keys();
    });
    delete_keys();
    emitter.Finish();
  }

  void FindTruncated(const LogPosition& truncate, ExternalSorter& keys) {
    rows_.Scan([&](std::span<Entry* const> entries) {
      for (Entry* entry : entries) {
        if (!ValuesOf(*entry)) continue;
        const LogPosition row = ParsePosition(StoredRow::Parse(entry->As<std::string>()).position);
        const bool is_of_other_table = row.table != 0 && truncate.table != 0 && row.table != truncate.table;
        if (!is_of_other_table && !truncate.IsSurelyBefore(row)) keys.Add(entry->key(), {});
      }
    });
  }

  const pb::ChangeEvents spec_;
  const std::vector<uint32_t> key_columns_;
  const std::vector<uint32_t> stored_;
  const std::vector<Field> stored_fields_;
  const std::vector<uint32_t> written_;
  const std::vector<Field> written_fields_;
  const size_t width_;
  const bool skips_unchanged_;
  KeyedStore& store_;
  BytesCodec codec_;
  EntryTable rows_;
  bool began_midway_ = false;
  std::map<uint64_t, LogPosition> truncates_;  // The last of each table.

  EncodedRows keys_;
  EncodedRows values_;
  EncodedRows other_values_;  // The columns that only WrittenRows hold.
  Buffer scratch_;
  std::vector<Entry*> entries_;
};

}  // namespace

std::unique_ptr<Operator> MakeEventsOperator(const pb::NormalizeSpec& spec, const OperatorContext& context) {
  return std::make_unique<ApplyEvents>(spec, context);
}

std::optional<std::string_view> RowOfEventsEntry(std::string_view entry) {
  if (entry.empty()) return std::nullopt;
  const StoredRow stored = StoredRow::Parse(entry);
  return stored.written.empty() ? stored.values : WrittenRows(stored.written).Shown();
}

}  // namespace millrace
