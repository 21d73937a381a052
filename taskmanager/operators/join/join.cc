#include <array>

#include "core/data/batch_size.h"
#include "functions/evaluator.h"
#include "proto/convert.h"
#include "proto/operators/join.pb.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/join/join_side.h"
#include "taskmanager/operators/join/keyed_changes.h"
#include "taskmanager/operators/stored_rows.h"

// A regular join. A batch from one side meets the other side's stored rows in pieces of bounded size: the candidates
// of a piece are decoded and tested as columns, and then walked in order to give Flink's changes row for row.
//
// In an outer join, a row with no match is emitted padded with NULLs. Each stored row of an outer side counts its
// matches, so its first match retracts the padded row, and the loss of its last match brings that back. In a left join:
//   left  +I(1)      gives  +I(1, NULL)
//   right +I(1, a)   gives  -D(1, NULL) +I(1, a)     the count goes from 0 to 1
//   right +I(1, b)   gives  +I(1, b)
//   right -D(1, a)   gives  -D(1, a)
//   right -D(1, b)   gives  -D(1, b) +I(1, NULL)     the count goes from 1 to 0
// An anti join emits only the padded rows. A semi join emits a left row while its count is above 0.
//
// Without a condition beside its keys, a semi or anti join needs no pairs: a left row asks whether its key has any
// right row, and only a key's first right row and the loss of its last meet the left rows.
namespace millrace {
namespace {

struct Input {
  std::vector<uint32_t> keys;
  std::vector<Type> types;
  // Whether the output depends on its rows having a match at all: an outer side, or the left of a semi or anti join.
  bool is_preserved;
  JoinSide rows;
  std::optional<KeyedChanges> keyed;
};

struct JoinPlan {
  bool IsSemi() const { return kind == pb::JoinSpec::SEMI; }
  bool EmitsPairs() const { return !IsSemi() && kind != pb::JoinSpec::ANTI; }
  bool AsksForAnyRow() const { return !EmitsPairs() && !condition; }

  pb::JoinSpec::Kind kind;
  std::vector<bool> null_matches_null;
  bool final_rows_only;
  NodeCounters& counters;
  std::optional<Evaluator> condition;
};

// One batch on its way through the join.
class BatchJoin {
 public:
  BatchJoin(JoinPlan& plan, Input& own, Input& other, bool is_left, const ChangeBatch& batch, Output& out)
      : plan_(plan), own_(own), other_(other), is_left_(is_left), batch_(batch), out_(out) {
    EncodeKeys(batch.Select(own.keys), batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
  }

  void Run() {
    std::vector<uint32_t> with_keys;
    for (uint32_t row = 0; row < batch_.rows; ++row) {
      if (CanMatch(row)) with_keys.push_back(row);
    }
    const auto collect = [&](uint32_t row, const JoinSide::Row& found) {
      candidates_.Add(found.bytes);
      candidate_owners_.push_back(row);
      candidate_copies_.push_back(found.copies);
      // To test the condition, the batch's row is repeated for each of its candidates.
      candidate_bytes_ += found.bytes.size() + (plan_.condition ? values_[row].size() : 0);
      return candidates_.size() < kBatchRows && candidate_bytes_ < kBatchBytes;
    };
    const auto join = [&](RowList rows) {
      other_.rows.Probe(keys_, rows, collect, [&](uint32_t row) { JoinPiece(row); });
      JoinPiece(batch_.rows);
    };
    if (!plan_.AsksForAnyRow()) {
      join(with_keys);
      own_.rows.Apply(batch_, keys_, values_, with_keys, matches_);
    } else if (is_left_) {
      for (const uint32_t row : other_.rows.WhereKeyHasRows(keys_, with_keys)) matches_[row] = 1;
      join({});
      own_.rows.Apply(batch_, keys_, values_, with_keys, matches_);
    } else {
      join(own_.rows.ApplyAndListTurns(batch_, keys_, values_, with_keys, matches_));
    }
  }

 private:
  bool CanMatch(size_t row) const {
    for (size_t i = 0; i < own_.keys.size(); ++i) {
      if (!plan_.null_matches_null[i] && batch_.columns[own_.keys[i]]->IsNull(row)) return false;
    }
    return true;
  }

  // The rows before `open_row` have no further candidates.
  void JoinPiece(size_t open_row) {
    decoded_ = DecodeValues(candidates_, other_.types);
    size_t matched = 0;
    const auto match = [&](uint32_t candidate) {
      ++matched;
      FinishRowsBefore(candidate_owners_[candidate]);
      Match(candidate);
    };
    if (plan_.condition && candidates_.size() > 0) {
      const ChangeBatch pairs{Pair(batch_.Gather(candidate_owners_).columns, decoded_), candidates_.size()};
      for (const uint32_t candidate : TrueRows(*plan_.condition->Evaluate(pairs)[0])) match(candidate);
    } else {
      for (uint32_t candidate = 0; candidate < candidates_.size(); ++candidate) match(candidate);
    }
    plan_.counters.CountJoinPairs(candidates_.size(), matched);
    FinishRowsBefore(open_row);
    EmitPending();
    candidates_.Clear();
    candidate_owners_.clear();
    candidate_copies_.clear();
    candidate_bytes_ = 0;
  }

  void Match(uint32_t candidate) {
    const RowKind kind = batch_.kind(row_);
    const bool retracts = IsRetraction(kind);
    const uint64_t copies = candidate_copies_[candidate];
    matches_[row_] += copies;
    bool flips = false;  // The candidate gains its first match, or loses its last.
    if (plan_.AsksForAnyRow()) {
      flips = other_.rows.SetMatched(keys_[row_], candidates_[candidate], !retracts);
    } else if (other_.is_preserved) {
      flips = other_.rows.AddMatches(keys_[row_], candidates_[candidate], retracts ? -1 : 1) == (retracts ? 1 : 0);
    }
    const bool flips_padding = flips && !plan_.IsSemi() && !plan_.final_rows_only;
    if (flips && plan_.IsSemi()) Add(kind, kNoRow, candidate, copies);
    if (flips_padding && !retracts) Add(RowKind::kDelete, kNoRow, candidate, copies);
    if (plan_.EmitsPairs()) {
      const bool keeps_kind = !own_.is_preserved && (retracts || !other_.is_preserved);
      Add(keeps_kind ? kind : InsertOrDelete(kind), row_, candidate, copies);
    }
    if (flips_padding && retracts) Add(RowKind::kInsert, kNoRow, candidate, copies);
  }

  void FinishRowsBefore(size_t end) {
    if (!own_.is_preserved) row_ = end;
    for (; row_ < end; ++row_) {
      const RowKind kind = batch_.kind(row_);
      const bool waits_for_end = plan_.final_rows_only && CanMatch(row_);
      if (plan_.IsSemi() ? matches_[row_] > 0 : matches_[row_] == 0 && !waits_for_end) {
        Add(plan_.EmitsPairs() ? InsertOrDelete(kind) : kind, row_, kNoRow, 1);
      }
    }
  }

  static RowKind InsertOrDelete(RowKind kind) { return IsRetraction(kind) ? RowKind::kDelete : RowKind::kInsert; }

  void Add(RowKind kind, uint32_t own_row, uint32_t candidate, uint64_t copies) {
    const size_t own_bytes = own_row != kNoRow ? values_[own_row].size() : 0;
    const size_t other_bytes = candidate != kNoRow ? candidates_[candidate].size() : 0;
    for (uint64_t copy = 0; copy < copies; ++copy) {
      kinds_.push_back(kind);
      own_rows_.push_back(own_row);
      other_rows_.push_back(candidate);
      pending_bytes_ += own_bytes + other_bytes;
      if (kinds_.size() >= 2 * kBatchRows || pending_bytes_ >= kBatchBytes) EmitPending();
    }
  }

  void EmitPending() {
    if (kinds_.empty()) return;
    const auto gather = [&](std::span<const ColumnPtr> columns, RowList rows, bool is_left) {
      std::vector<ColumnPtr> gathered;
      if (!is_left && !plan_.EmitsPairs()) return gathered;
      for (const ColumnPtr& column : columns) gathered.push_back(Gather(*column, rows));
      return gathered;
    };
    out_.Emit({Pair(gather(batch_.columns, own_rows_, is_left_), gather(decoded_, other_rows_, !is_left_)),
               own_rows_.size(), std::exchange(kinds_, {})});
    own_rows_.clear();
    other_rows_.clear();
    pending_bytes_ = 0;
  }

  std::vector<ColumnPtr> Pair(std::vector<ColumnPtr> own, const std::vector<ColumnPtr>& other) const {
    own.insert(is_left_ ? own.end() : own.begin(), other.begin(), other.end());
    return own;
  }

  JoinPlan& plan_;
  Input& own_;
  Input& other_;
  const bool is_left_;
  const ChangeBatch& batch_;
  Output& out_;
  EncodedRows keys_;
  EncodedRows values_;

  EncodedRows candidates_;
  std::vector<uint32_t> candidate_owners_;
  std::vector<uint64_t> candidate_copies_;
  size_t candidate_bytes_ = 0;
  std::vector<ColumnPtr> decoded_;

  uint32_t row_ = 0;  // The first row that is not finished.
  std::vector<uint64_t> matches_ = std::vector<uint64_t>(batch_.rows);

  std::vector<RowKind> kinds_;
  std::vector<uint32_t> own_rows_;
  std::vector<uint32_t> other_rows_;
  size_t pending_bytes_ = 0;
};

// Widens the rows of one side to the join's output, with NULLs for the other.
class Padding final : public Output {
 public:
  Padding(std::span<const Type> missing, bool is_left, Output& out) : missing_(missing), is_left_(is_left), out_(out) {}

  void Emit(const ChangeBatch& batch) override {
    std::vector<Column> nulls = MakeColumns(missing_);
    for (Column& column : nulls) column.AppendNulls(batch.rows);
    ChangeBatch padded = TakeBatch(nulls, batch.rows);
    padded.columns.insert(is_left_ ? padded.columns.begin() : padded.columns.end(), batch.columns.begin(),
                          batch.columns.end());
    out_.Emit(padded);
  }

 private:
  std::span<const Type> missing_;
  bool is_left_;
  Output& out_;
};

class Join final : public Operator {
 public:
  Join(const pb::JoinSpec& spec, const OperatorContext& context)
      : plan_{spec.kind(),
              {spec.null_matches_null().begin(), spec.null_matches_null().end()},
              spec.final_rows_only(),
              context.counters},
        inputs_{MakeInput(0, spec.left(), spec.kind() != spec.INNER && spec.kind() != spec.RIGHT, context),
                MakeInput(1, spec.right(), spec.kind() == spec.RIGHT || spec.kind() == spec.FULL, context)} {
    plan_.null_matches_null.resize(inputs_[0].keys.size());
    if (spec.has_condition()) plan_.condition.emplace(std::vector{FromProto(spec.condition())}, context.eval);
  }

  void Process(Port port, const ChangeBatch& batch, Output& out) override {
    Input& own = inputs_[port];
    const auto join = [&](const ChangeBatch& changes) {
      BatchJoin(plan_, own, inputs_[1 - port], port == 0, changes, out).Run();
    };
    if (own.keyed) {
      own.keyed->Resolve(batch, own.rows, join);
    } else {
      join(batch);
    }
    plan_.counters.join_probes += batch.rows;
  }

  void EndOfInput(Output& out) override {
    for (const Port port : {0, 1}) {
      if (!plan_.final_rows_only || plan_.IsSemi() || !inputs_[port].is_preserved) continue;
      Padding padding(plan_.EmitsPairs() ? inputs_[1 - port].types : std::span<const Type>(), port == 0, out);
      RowEmitter emitter(inputs_[port].types, padding);
      inputs_[port].rows.ScanAll([&](const JoinSide::Row& row) {
        for (uint64_t copy = 0; row.matches == 0 && copy < row.copies; ++copy) emitter.Add(RowKind::kInsert, row.bytes);
      });
      emitter.Finish();
    }
  }

 private:
  static Input MakeInput(Port port, const pb::JoinSpec::Side& side, bool is_preserved, const OperatorContext& context) {
    const pb::TableRole role = port == 0 ? pb::TABLE_LEFT_ROWS : pb::TABLE_RIGHT_ROWS;
    std::optional<KeyedChanges> keyed;
    if (side.takes_upserts() || !side.upsert_key().empty()) keyed.emplace(side, context.input_columns[port]);
    return {FromProto(side.keys()), context.inputs[port], is_preserved,
            JoinSide(context.store, role, is_preserved || side.retracts()), std::move(keyed)};
  }

  JoinPlan plan_;
  std::array<Input, 2> inputs_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::JoinSpec& spec, const OperatorContext& context) {
  return std::make_unique<Join>(spec, context);
}

const OperatorRegistration<pb::JoinSpec> kJoinRegistration(MakeOperator);

}  // namespace millrace
