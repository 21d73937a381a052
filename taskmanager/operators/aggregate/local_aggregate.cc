#include "taskmanager/operators/aggregate/local_aggregate.h"

#include "state/keyed_store.h"
#include "taskmanager/operators/aggregate/aggregate_calls.h"
#include "taskmanager/operators/aggregate/bundle.h"

namespace millrace {
namespace {

constexpr size_t kMaxBundleBytes = 8 << 20;
constexpr size_t kGroupsToJudgeBy = 4096;

class LocalAggregate final : public Operator {
 public:
  LocalAggregate(const pb::GroupAggregateSpec& spec, const OperatorContext& context)
      : key_columns_(FromProto(spec.keys())),
        key_types_(TypesOf(std::span(context.output).first(key_columns_.size()))),
        calls_(spec.calls(), spec.input_retracts(), context.store, 0ms),
        groups_(calls_.layout()),
        store_(context.store),
        bounds_(spec.bundle_rows(), Millis((spec.bundle_millis() + 1) / 2), context.clock) {
  }  // The global phase waits the other half.

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    bounds_.Feed(batch, [&](const ChangeBatch& piece) { Add(piece); }, [&] { Flush(out); });
    // Where few rows share a group, a larger bundle saves little and leaves the processor's cache.
    const bool is_futile = in_order_.size() >= kGroupsToJudgeBy && in_order_.size() > bounds_.rows() / 8 * 7;
    if (is_futile || groups_.bytes() > std::min(kMaxBundleBytes, store_.buffer_bytes())) Flush(out);
  }

  void Flush(Output& out) override {
    for (size_t begin = 0; begin < in_order_.size(); begin += kBatchRows) {
      const auto groups = std::span(in_order_).subspan(begin, std::min(kBatchRows, in_order_.size() - begin));
      ChangeBatch batch{DecodeGroupKeys(groups, key_types_), groups.size()};
      Column counts(Type::BigInt());
      for (Entry* group : groups) counts.Append<int64_t>(GroupLayout::RowCount(*group));
      batch.columns.push_back(Share(std::move(counts)));
      for (ColumnPtr& partial : calls_.SavePartials(groups)) batch.columns.push_back(std::move(partial));
      out.Emit(batch);
    }
    in_order_.clear();
    groups_.Clear();
    bounds_.Restart();
  }

  Watermark AdvanceTime(Watermark watermark, Output& out) override {
    Flush(out);
    return watermark;
  }
  WallTime NextWakeUp() const override { return bounds_.deadline(); }
  void WakeUp(WallTime, Output& out) override { Flush(out); }

 private:
  void Add(const ChangeBatch& batch) {
    const size_t known = in_order_.size();
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    for (const EntryMap::Added& added : groups_.FindOrAdd(keys_, entries_)) in_order_.push_back(entries_[added.row]);
    steps_.resize(batch.rows);
    for (size_t row = 0; row < batch.rows; ++row) {
      const bool retracts = IsRetraction(batch.kind(row));
      steps_[row] = retracts ? Step::kRetract : Step::kAdd;
      GroupLayout::RowCount(*entries_[row]) += retracts ? -1 : 1;
    }
    calls_.Update(batch, entries_, steps_, {});
    for (size_t i = known; groups_.owns_memory() && i < in_order_.size(); ++i) groups_.Remeasure(*in_order_[i]);
    for (size_t row = 0; calls_.layout().has_lists() && row < batch.rows; ++row) groups_.Remeasure(*entries_[row]);
  }

  std::vector<uint32_t> key_columns_;
  std::vector<Type> key_types_;
  AggregateCalls calls_;
  EntryMap groups_;
  const KeyedStore& store_;
  std::vector<Entry*> in_order_;
  BundleBounds bounds_;
  EncodedRows keys_;
  std::vector<Entry*> entries_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Operator> MakeLocalAggregate(const pb::GroupAggregateSpec& spec, const OperatorContext& context) {
  return std::make_unique<LocalAggregate>(spec, context);
}

}  // namespace millrace
