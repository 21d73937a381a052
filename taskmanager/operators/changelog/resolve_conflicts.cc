// ON CONFLICT DO NOTHING and DO ERROR.

#include <fmt/format.h>

#include <map>
#include <set>

#include "core/error.h"
#include "functions/display.h"
#include "functions/evaluator.h"
#include "proto/convert.h"
#include "proto/operators/changelog.pb.h"
#include "state/keyed_store.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/entry_table.h"
#include "state/tables/sorted_table.h"
#include "taskmanager/operators/changelog/live_rows.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

using Spec = pb::ResolveConflictsSpec;

[[noreturn]] void ThrowConflict(const Spec& spec, const OperatorContext& context, std::string_view key) {
  std::string values;
  ByteReader reader(key);
  for (const uint32_t position : spec.keys()) {
    const Field& field = context.input_columns[0][position];
    Column value(field.type);
    DecodeKeyColumn({&reader, 1}, value);
    const ColumnPtr text = Display(Share(std::move(value)), field.type, context.eval.zone);
    values += fmt::format("{}{} = {}", values.empty() ? "" : ", ", field.name,
                          text->IsNull(0) ? "NULL" : Sample(text->GetBytes(0)));
  }
  throw Error(Fault::kData, fmt::format("different rows for '{}' have the primary key ({})", spec.table(), values),
              "ON CONFLICT DO NOTHING keeps the first of them, and DO DEDUPLICATE the last");
}

// For input that only inserts, where the first row of a key stays for good.
class KeepFirstRows final : public Operator {
 public:
  KeepFirstRows(const Spec& spec, const OperatorContext& context)
      : spec_(spec),
        context_(context),
        key_columns_(FromProto(spec.keys())),
        first_rows_(context.store, context.store.TakeSpec(pb::TABLE_ROWS), codec_) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    if (spec_.fails()) EncodeValues(batch.columns, batch.rows, values_);
    first_rows_.Probe(keys_, entries_);
    std::vector<uint32_t> first;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      Entry& entry = *entries_[row];
      if (!entry.exists()) {
        if (spec_.fails()) entry.As<std::string>() = values_[row];
        first_rows_.Put(entry);
        first.push_back(row);
      } else if (spec_.fails() && entry.As<std::string>() != values_[row]) {
        ThrowConflict(spec_, context_, keys_[row]);
      }
    }
    out.Emit(batch.Gather(first));
  }

 private:
  const Spec spec_;
  const OperatorContext& context_;
  const std::vector<uint32_t> key_columns_;
  BytesCodec codec_;
  EntryTable first_rows_;  // The row itself is stored only to tell a repeat from a conflict.
  EncodedRows keys_;
  EncodedRows values_;
  std::vector<Entry*> entries_;
};

// For input that retracts. It keeps every live row of a key in the order of arrival, and shows the oldest. An update
// keeps its row's place in that order. One that changes the key comes as +I, from MarkMoves. With the key `laptop`:
//
//   +I(laptop, 1)                  gives  +I(laptop, 1)
//   +I(laptop, 3)                  gives  nothing
//   -U(laptop, 1) +U(laptop, 2)    gives  +U(laptop, 2)
//   -D(laptop, 2)                  gives  +U(laptop, 3)
//
// Changes come from many subtasks, so a key's new row may overtake the retraction of its old one. That is no conflict.
// At a checkpoint's barrier and at the end of the input nothing is under way, so DO ERROR judges only then.
class KeepOldestRows final : public Operator {
 public:
  KeepOldestRows(const Spec& spec, const OperatorContext& context)
      : spec_(spec),
        context_(context),
        key_columns_(FromProto(spec.keys())),
        identity_columns_(FromProto(spec.identity())),
        rows_(context.store),
        vacancies_(context.store, context.store.TakeSpec(pb::TABLE_RESERVE)) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeKeys(batch.Select(identity_columns_), batch.rows, identities_);
    EncodeValues(batch.columns, batch.rows, values_);
    std::map<std::string_view, std::optional<std::string>> shown_before;
    for (size_t row = 0; row < batch.rows; ++row) {
      const auto [shown, is_new] = shown_before.try_emplace(keys_[row]);
      if (is_new) shown->second = Oldest(keys_[row]);
      const RowKind kind = batch.kind(row);
      if (!IsRetraction(kind)) {
        Add(kind, row);
      } else if (!Retract(kind, row) && spec_.ttl_millis() > 0) {
        shown->second = values_[row];  // It has expired here, and the sink may still show it.
      }
    }
    RowEmitter emitter(context_.inputs[0], out);
    for (const auto& [key, before] : shown_before) {
      EmitChange(before, Oldest(key), emitter);
      if (spec_.fails()) NoteConflict(key);
    }
    emitter.Finish();
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    FailOnConflict();
    return std::nullopt;
  }
  void EndOfInput(Output&) override { FailOnConflict(); }

 private:
  std::optional<std::string> Oldest(std::string_view key) {
    std::optional<SortedTable::Row> oldest = rows_.First(key);
    return oldest ? std::optional(std::move(oldest->value)) : std::nullopt;
  }

  void Add(RowKind kind, size_t row) {
    const std::string_view key = keys_[row];
    std::string age = context_.store.NextSequence();
    SortedTable::Partition& vacancies = vacancies_.Find(key);
    if (const auto vacancy = vacancies_.First(vacancies, ""); vacancy && vacancy->value == identities_[row]) {
      if (kind == RowKind::kUpdateAfter) age = vacancy->sort_key;
      vacancies_.Erase(vacancies, vacancy->sort_key);
    }
    rows_.Add(key, values_[row], age);
  }

  // Returns whether the row was there.
  bool Retract(RowKind kind, size_t row) {
    const std::string_view key = keys_[row];
    const std::optional<std::string> age = rows_.Remove(key, values_[row]);
    if (!age) return false;

    const bool has_rivals = Oldest(key).has_value();
    if (has_rivals && kind == RowKind::kDelete) return true;
    SortedTable::Partition& vacancies = vacancies_.Find(key);
    if (const auto earlier = vacancies_.First(vacancies, "")) vacancies_.Erase(vacancies, earlier->sort_key);
    if (has_rivals) vacancies_.Put(vacancies, *age, identities_[row]);
    return true;
  }

  void EmitChange(const std::optional<std::string>& before, const std::optional<std::string>& after,
                  RowEmitter& emitter) const {
    if (before == after) return;
    if (!after) return emitter.Add(RowKind::kDelete, *before);
    if (before && spec_.emit_update_before()) emitter.Add(RowKind::kUpdateBefore, *before);
    emitter.Add(before ? RowKind::kUpdateAfter : RowKind::kInsert, *after);
  }

  void NoteConflict(std::string_view key) {
    if (rows_.HasDifferentRows(key)) {
      conflicts_.emplace(key);
    } else {
      conflicts_.erase(std::string(key));
    }
  }

  void FailOnConflict() const {
    if (!conflicts_.empty()) ThrowConflict(spec_, context_, *conflicts_.begin());
  }

  const Spec spec_;
  const OperatorContext& context_;
  const std::vector<uint32_t> key_columns_;
  const std::vector<uint32_t> identity_columns_;
  LiveRows rows_;                    // The oldest first.
  SortedTable vacancies_;            // The age and the identity of the key's last -U, until its +U comes.
  std::set<std::string> conflicts_;  // Keys. A checkpoint succeeds only while there is none, so they are not stored.
  EncodedRows keys_;
  EncodedRows identities_;
  EncodedRows values_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const Spec& spec, const OperatorContext& context) {
  if (spec.input_retracts()) return std::make_unique<KeepOldestRows>(spec, context);
  return std::make_unique<KeepFirstRows>(spec, context);
}

const OperatorRegistration<pb::ResolveConflictsSpec> kResolveConflictsRegistration(MakeOperator);

}  // namespace millrace
