#include <algorithm>

#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "state/keyed_store.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/entry_table.h"
#include "state/tables/sorted_table.h"
#include "taskmanager/operators/changelog/change_events.h"
#include "taskmanager/operators/changelog/live_rows.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"

// The operators that turn upserts into retractions, and back.
namespace millrace {
namespace {

class Normalize final : public Operator {
 public:
  Normalize(const pb::NormalizeSpec& spec, const OperatorContext& context)
      : key_columns_(FromProto(spec.keys())),
        types_(context.inputs[0]),
        has_ttl_(spec.ttl_millis() > 0),
        last_rows_(context.store, context.store.TakeSpec(pb::TABLE_ROWS, MigrateValues()), codec_) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
    last_rows_.Probe(keys_, entries_);
    RowEmitter emitter(types_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry& entry = *entries_[row];
      auto& last = entry.As<std::string>();
      if (IsRetraction(batch.kind(row))) {
        if (entry.exists()) emitter.Add(RowKind::kDelete, last);
        last_rows_.Erase(entry);
      } else if (!entry.exists() || last != values_[row] || has_ttl_) {
        // Under a TTL an unchanged row is passed on too, to keep the state downstream alive.
        if (entry.exists()) emitter.Add(RowKind::kUpdateBefore, last);
        emitter.Add(entry.exists() ? RowKind::kUpdateAfter : RowKind::kInsert, values_[row]);
        last = values_[row];
        last_rows_.Put(entry);
      }
    }
    emitter.Finish();
  }

 private:
  std::vector<uint32_t> key_columns_;
  std::vector<Type> types_;
  bool has_ttl_;
  BytesCodec codec_;
  EntryTable last_rows_;
  EncodedRows keys_;
  EncodedRows values_;
  std::vector<Entry*> entries_;
};

// Gives each retraction the values of the oldest row of its key. One that finds none is passed on as it is.
class RecallRows final : public Operator {
 public:
  RecallRows(const pb::NormalizeSpec& spec, const OperatorContext& context)
      : key_columns_(FromProto(spec.keys())),
        types_(context.inputs[0]),
        store_(context.store),
        rows_(context.store, context.store.TakeSpec(pb::TABLE_ROWS, MigrateValues())) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
    RowEmitter emitter(types_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      rows_.Prefetch(row, batch.rows, [&](size_t later) { return keys_[later]; });
      SortedTable::Partition& partition = rows_.Find(keys_[row]);
      const bool retracts = IsRetraction(batch.kind(row));
      const auto oldest = retracts ? rows_.First(partition, "") : std::nullopt;
      if (oldest) rows_.Erase(partition, oldest->sort_key);
      if (!retracts) rows_.Put(partition, store_.NextSequence(), values_[row]);
      emitter.Add(batch.kind(row), oldest ? oldest->value : values_[row]);
    }
    emitter.Finish();
  }

 private:
  std::vector<uint32_t> key_columns_;
  std::vector<Type> types_;
  KeyedStore& store_;
  SortedTable rows_;
  EncodedRows keys_;
  EncodedRows values_;
};

// Keeps every live row of a key, and shows the sink the newest.
class Materialize final : public Operator {
 public:
  Materialize(const pb::MaterializeSpec& spec, const OperatorContext& context)
      : key_columns_(FromProto(spec.keys())),
        types_(context.inputs[0]),
        store_(context.store),
        has_ttl_(spec.ttl_millis() > 0),
        emits_retractions_(spec.emits_retractions()),
        rows_(context.store) {
    for (const std::string& snapshot : context.restored) {
      pb::ChangeEventsProgress progress;
      if (!progress.ParseFromString(snapshot))
        throw Error(Fault::kEnvironment, "the state of a materializer is damaged");
      began_midway_ |= progress.began_midway();
    }
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    if (!began_midway_) return std::nullopt;
    pb::ChangeEventsProgress progress;
    progress.set_began_midway(true);
    return progress.SerializeAsString();
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
    RowEmitter emitter(types_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      rows_.Prefetch(row, batch.rows, [&](size_t later) { return keys_[later]; });
      if (IsRetraction(batch.kind(row))) {
        Retract(batch.kind(row), keys_[row], values_[row], emitter);
      } else {
        Add(batch.kind(row), keys_[row], values_[row], emitter);
      }
    }
    emitter.Finish();
  }

 private:
  void Add(RowKind kind, std::string_view key, std::string_view row, RowEmitter& emitter) {
    std::string age = store_.NextSequence();
    for (char& byte : age) byte = static_cast<char>(~byte);
    if (const auto shown = rows_.Add(key, row, age)) {
      Replace(*shown, row, emitter);
    } else {
      emitter.Add(emits_retractions_ ? kind : RowKind::kInsert, row);
    }
  }

  void Retract(RowKind kind, std::string_view key, std::string_view row, RowEmitter& emitter) {
    const std::optional<std::string> age = rows_.Remove(key, row);
    if (!age) {
      // The sink still shows a row that has expired here, or that was written before the job had this operator.
      if (emits_retractions_) {
        emitter.Add(kind, row);
      } else if ((has_ttl_ || began_midway_) && !rows_.First(key)) {
        emitter.Add(RowKind::kDelete, row);
      }
      return;
    }
    const auto newest = rows_.First(key);
    if (!newest) {
      emitter.Add(emits_retractions_ ? kind : RowKind::kDelete, row);
    } else if (newest->sort_key > *age && newest->value != row) {
      Replace(row, newest->value, emitter);
    }
  }

  void Replace(std::string_view shown, std::string_view row, RowEmitter& emitter) const {
    if (emits_retractions_) emitter.Add(RowKind::kUpdateBefore, shown);
    emitter.Add(RowKind::kUpdateAfter, row);
  }

  std::vector<uint32_t> key_columns_;
  std::vector<Type> types_;
  KeyedStore& store_;
  bool has_ttl_;
  bool emits_retractions_;
  bool began_midway_ = false;  // As after a takeover from Flink, which wrote to the sink without this operator.
  LiveRows rows_;              // The newest first.
  EncodedRows keys_;
  EncodedRows values_;
};

// Turns changes that are in order into upserts by a key that an update can change. By the key (id, shelf):
//   -U(1, a, 5) +U(1, a, 6)  gives  +U(1, a, 6)          -U(1, a, 6) +U(1, b, 6)  gives  -D(1, a, 6) +U(1, b, 6)
class DeleteOldKeys final : public Operator {
 public:
  explicit DeleteOldKeys(const pb::MaterializeSpec& spec) : key_columns_(FromProto(spec.keys())) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      const bool is_replaced = batch.kind(row) == RowKind::kUpdateBefore && row + 1 < batch.rows &&
                               !IsRetraction(batch.kind(row + 1)) && keys_[row] == keys_[row + 1];
      if (!is_replaced) kept.push_back(row);
    }
    ChangeBatch upserts = batch.Gather(kept);
    std::ranges::replace(upserts.kinds, RowKind::kUpdateBefore, RowKind::kDelete);
    out.Emit(upserts);
  }

 private:
  std::vector<uint32_t> key_columns_;
  EncodedRows keys_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::NormalizeSpec& spec, const OperatorContext& context) {
  if (spec.has_events()) return MakeEventsOperator(spec, context);
  if (spec.inexact_retractions()) return std::make_unique<RecallRows>(spec, context);
  return std::make_unique<Normalize>(spec, context);
}

static std::unique_ptr<Operator> MakeOperator(const pb::MaterializeSpec& spec, const OperatorContext& context) {
  if (spec.is_in_order()) return std::make_unique<DeleteOldKeys>(spec);
  return std::make_unique<Materialize>(spec, context);
}

const OperatorRegistration<pb::NormalizeSpec> kNormalizeRegistration(MakeOperator);
const OperatorRegistration<pb::MaterializeSpec> kMaterializeRegistration(MakeOperator);

}  // namespace millrace
