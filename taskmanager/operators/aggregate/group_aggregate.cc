#include "state/keyed_store.h"
#include "taskmanager/operators/aggregate/aggregate_calls.h"
#include "taskmanager/operators/aggregate/bundle.h"
#include "taskmanager/operators/aggregate/group_changes.h"
#include "taskmanager/operators/aggregate/kept_groups.h"
#include "taskmanager/operators/aggregate/local_aggregate.h"
#include "taskmanager/operators/aggregate/piece_bounds.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"

// GROUP BY with stored state. The three operators differ only in when they emit.
namespace millrace {
namespace {

using Spec = pb::GroupAggregateSpec;

class GroupAggregate : public Operator {
 public:
  GroupAggregate(const Spec& spec, const OperatorContext& context)
      : takes_partials_(spec.phase() == Spec::GLOBAL),
        kept_keys_(KeysOfKeptGroups(spec, context)),
        key_columns_(FromProto(spec.keys())),
        key_types_(TypesOf(std::span(context.output).first(key_columns_.size()))),
        calls_(spec.calls(), spec.input_retracts(), context.store, Millis(spec.ttl_millis())),
        groups_(context.store, context.store.TakeSpec(pb::TABLE_GROUPS, MigrateGroups()), calls_.layout()),
        changes_({.emit_update_before = spec.emit_update_before(),
                  .emit_unchanged = spec.ttl_millis() > 0 && !spec.calls().empty()}),
        may_owe_empty_groups_(spec.keeps_empty_group()) {}

  WallTime NextWakeUp() const override { return may_owe_empty_groups_ ? WallTime() : WallTime::Never(); }

  // Emits the result of no rows, such as a count of 0, for each kept group that has not been emitted. Its entry says so
  // from then on, also after a restore.
  void WakeUp(WallTime, Output& out) override {
    if (!std::exchange(may_owe_empty_groups_, false)) return;
    TouchKeptGroups();
    for (uint32_t i = 0; i < touched_.size(); ++i) {
      if (!touched_[i]->exists()) changes_.Add(i, kNoRow, i);
    }
    std::vector<Column> results = calls_.MakeResults();
    calls_.layout().AppendResults(touched_, results);
    changes_.Emit(DecodeGroupKeys(touched_, key_types_), results, out);
    StoreTouched();
  }

 protected:
  // Finds each row's group, and passes the batch to `take` in pieces whose results are of a bounded size. For each
  // piece, `entries_` holds the groups of its rows.
  void ForEachPiece(const ChangeBatch& batch, PieceBounds::Results results,
                    absl::FunctionRef<void(const ChangeBatch&)> take) {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    groups_.Probe(keys_, probed_);
    for (size_t begin = 0; begin < batch.rows;) {
      size_t end = batch.rows;
      if (calls_.has_wide_results()) {
        PieceBounds bounds(calls_, results);
        for (end = begin; end < batch.rows && !bounds.IsFull(); ++end) bounds.Add(*probed_[end], WidthOf(batch, end));
      }
      entries_ = std::span(probed_).subspan(begin, end - begin);
      take(end - begin == batch.rows ? batch : batch.Slice(begin, end));
      begin = end;
    }
  }

  void TouchKeptGroups() {
    groups_.Probe(kept_keys_, probed_);
    entries_ = probed_;
    Touch();
  }

  // Adds those of `entries_` that are new to `touched_`, marked with their place in it. Returns those.
  std::span<Entry* const> Touch() {
    const size_t known = touched_.size();
    for (Entry* group : entries_) {
      if (group->mark != kNoRow) continue;
      group->mark = touched_.size();
      touched_.push_back(group);
    }
    return std::span(touched_).subspan(known);
  }

  // Counts a row in its group. As in Flink, a retraction from a group that has no rows is ignored.
  static Step Count(RowKind kind, Entry& group) {
    int64_t& rows = GroupLayout::RowCount(group);
    if (!IsRetraction(kind)) {
      ++rows;
      return Step::kAdd;
    }
    if (rows <= 0) return Step::kSkip;
    return --rows == 0 ? Step::kReset : Step::kRetract;
  }

  // Applies the piece whose groups are `entries_`.
  void Apply(const ChangeBatch& batch) {
    if (takes_partials_) {
      const auto* counts = batch.columns[key_columns_.size()]->values<int64_t>();
      for (size_t row = 0; row < batch.rows; ++row) GroupLayout::RowCount(*entries_[row]) += counts[row];
      calls_.MergePartials(std::span(batch.columns).subspan(key_columns_.size() + 1), entries_);
      return;
    }
    steps_.resize(batch.rows);
    for (size_t row = 0; row < batch.rows; ++row) steps_[row] = Count(batch.kind(row), *entries_[row]);
    calls_.Update(batch, entries_, steps_, {});
  }

  void StoreTouched() {
    for (Entry* group : touched_) {
      group->mark = kNoRow;
      if (IsKept(*group)) {
        // Consumers rely on the row of a kept group, which would be inserted a second time if the group expired.
        groups_.PutForEver(*group);
      } else if (GroupLayout::RowCount(*group) != 0) {
        groups_.Put(*group);
      } else {
        groups_.Erase(*group);
      }
    }
    touched_.clear();
  }

  // These give `row` if the group has a result, before and after the rows in hand, and otherwise kNoRow.
  uint32_t RowIfEmitted(Entry& group, size_t row) const { return group.exists() ? RowIfLive(group, row) : kNoRow; }
  uint32_t RowIfLive(Entry& group, size_t row) const {
    return GroupLayout::RowCount(group) > 0 || IsKept(group) ? row : kNoRow;
  }

  const bool takes_partials_;
  const EncodedRows kept_keys_;
  const std::vector<uint32_t> key_columns_;
  const std::vector<Type> key_types_;
  AggregateCalls calls_;
  EntryTable groups_;
  GroupChanges changes_;
  std::vector<Entry*> touched_;
  std::span<Entry* const> entries_;  // For each row of the piece.
  std::vector<Step> steps_;

 private:
  size_t WidthOf(const ChangeBatch& batch, size_t row) const {
    if (!takes_partials_) return calls_.ArgumentBytes(batch, row);
    size_t bytes = 0;
    for (const ColumnPtr& partials : std::span(batch.columns).subspan(key_columns_.size() + 1)) {
      bytes += partials->GetBytes(row).size();
    }
    return bytes;
  }

  bool IsKept(const Entry& group) const {
    for (size_t i = 0; i < kept_keys_.size(); ++i) {
      if (kept_keys_[i] == group.key()) return true;
    }
    return false;
  }

  Migration MigrateGroups() const {
    return {[this](const ColumnMap& map, std::string&, std::string& value) {
      ByteReader in(value);
      in.ReadVarint();
      std::string migrated = value.substr(0, value.size() - in.rest().size());
      calls_.Migrate(map, in, migrated);
      value = std::move(migrated);
    }};
  }

  bool may_owe_empty_groups_;
  EncodedRows keys_;
  std::vector<Entry*> probed_;  // For each row of the batch.
};

// Gives Flink's changes row for row, without leaving the columns: the results hold each touched group as it was, and
// then the running result after each row. A row's change leads from its group's previous result to its own.
class EachRowAggregate final : public GroupAggregate {
 public:
  using GroupAggregate::GroupAggregate;

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    ForEachPiece(batch, PieceBounds::kAfterEachRow, [&](const ChangeBatch& piece) { Add(piece, out); });
  }

 private:
  void Add(const ChangeBatch& batch, Output& out) {
    Touch();
    std::vector<Column> results = calls_.MakeResults();
    calls_.layout().AppendResults(touched_, results);
    std::vector<uint32_t> latest(touched_.size());
    for (size_t i = 0; i < touched_.size(); ++i) latest[i] = RowIfEmitted(*touched_[i], i);
    steps_.resize(batch.rows);
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry& group = *entries_[row];
      steps_[row] = Count(batch.kind(row), group);
      const uint32_t after = RowIfLive(group, touched_.size() + row);
      changes_.Add(group.mark, std::exchange(latest[group.mark], after), after);
    }
    calls_.Update(batch, entries_, steps_, results);
    changes_.Emit(DecodeGroupKeys(touched_, key_types_), results, out);
    StoreTouched();
  }
};

// Gives each group's net change for a bundle of rows.
class EachBundleAggregate final : public GroupAggregate {
 public:
  EachBundleAggregate(const Spec& spec, const OperatorContext& context)
      : GroupAggregate(spec, context),
        bounds_(spec.bundle_rows(), Millis(takes_partials_ ? (spec.bundle_millis() + 1) / 2 : spec.bundle_millis()),
                context.clock),
        store_(context.store),
        results_(calls_.MakeResults()) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    const auto add = [&](const ChangeBatch& part) {
      ForEachPiece(part, PieceBounds::kOncePerGroup, [&](const ChangeBatch& piece) {
        Add(piece);
        if (bytes_ > store_.buffer_bytes()) EmitTouched(out);
      });
    };
    bounds_.Feed(batch, add, [&] { Flush(out); });
  }

  void Flush(Output& out) override {
    bounds_.Restart();
    EmitTouched(out);
  }

  Watermark AdvanceTime(Watermark watermark, Output& out) override {
    Flush(out);
    return watermark;
  }
  WallTime NextWakeUp() const override { return std::min(bounds_.deadline(), GroupAggregate::NextWakeUp()); }
  void WakeUp(WallTime now, Output& out) override {
    Flush(out);
    GroupAggregate::WakeUp(now, out);
  }

 private:
  void Add(const ChangeBatch& batch) {
    const std::span<Entry* const> added = Touch();
    calls_.layout().AppendResults(added, results_);
    for (Entry* group : added) before_.push_back(RowIfEmitted(*group, group->mark));
    Apply(batch);
    // A group's key and its narrow results, before and after, are about as large as a row that went into it.
    bytes_ += 2 * batch.ByteSize() * added.size() / batch.rows;
    if (!calls_.has_wide_results()) return;
    for (Entry* group : added) bytes_ += 2 * calls_.ResultBytes(*group);
    if (calls_.collects()) bytes_ += batch.ByteSize();
  }

  void EmitTouched(Output& out) {
    if (touched_.empty()) return;
    calls_.layout().AppendResults(touched_, results_);
    for (size_t i = 0; i < touched_.size(); ++i)
      changes_.Add(i, before_[i], RowIfLive(*touched_[i], touched_.size() + i));
    changes_.Emit(DecodeGroupKeys(touched_, key_types_), results_, out);
    StoreTouched();
    before_.clear();
    bytes_ = 0;
    for (Column& result : results_) result.Truncate(0);
  }

  BundleBounds bounds_;
  const KeyedStore& store_;
  size_t bytes_ = 0;
  std::vector<Column> results_;  // Each touched group's result before the bundle.
  std::vector<uint32_t> before_;
};

class AtEndAggregate final : public GroupAggregate {
 public:
  using GroupAggregate::GroupAggregate;

  void Process(Port, const ChangeBatch& batch, Output&) override {
    ForEachPiece(batch, PieceBounds::kOncePerGroup, [&](const ChangeBatch& piece) {
      Touch();
      Apply(piece);
      StoreTouched();
    });
  }

  void EndOfInput(Output& out) override {
    // A kept group has a result even if no row has made it.
    TouchKeptGroups();
    StoreTouched();
    groups_.Scan([&](std::span<Entry* const> groups) {
      ForEachPieceOfResults(calls_, groups, [&](std::span<Entry* const> piece) { EmitFinal(piece, out); });
    });
  }

 private:
  void EmitFinal(std::span<Entry* const> groups, Output& out) {
    std::vector<Column> results = calls_.MakeResults();
    calls_.layout().AppendResults(groups, results);
    ChangeBatch batch{DecodeGroupKeys(groups, key_types_), groups.size()};
    for (Column& result : results) batch.columns.push_back(Share(std::move(result)));
    out.Emit(batch);
  }
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const Spec& spec, const OperatorContext& context) {
  if (spec.phase() == Spec::LOCAL) return MakeLocalAggregate(spec, context);
  if (spec.emit() == Spec::EACH_ROW) return std::make_unique<EachRowAggregate>(spec, context);
  if (spec.emit() == Spec::EACH_BUNDLE) return std::make_unique<EachBundleAggregate>(spec, context);
  return std::make_unique<AtEndAggregate>(spec, context);
}

const OperatorRegistration<Spec> kGroupAggregateRegistration(MakeOperator);

}  // namespace millrace
