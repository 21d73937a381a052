#include <algorithm>
#include <queue>

#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "state/keyed_store.h"
#include "state/tables/sorted_table.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"

// ORDER BY, LIMIT and OFFSET.
namespace millrace {
namespace {

template <typename Spec>
uint64_t EndOfRange(const Spec& spec) {
  return spec.has_limit() && spec.limit() < UINT64_MAX - spec.offset() ? spec.offset() + spec.limit() : UINT64_MAX;
}

// The table does the sorting, so a sort that outgrows memory spills like any other state.
class Sort final : public Operator {
 public:
  Sort(const pb::SortSpec& spec, const OperatorContext& context)
      : keys_(FromProto(spec.keys())),
        types_(context.inputs[0]),
        begin_(spec.offset()),
        end_(EndOfRange(spec)),
        store_(context.store),
        rows_(context.store, context.store.TakeSpec(pb::TABLE_ROWS)) {}

  void Process(Port, const ChangeBatch& batch, Output&) override {
    EncodedRows keys;
    EncodedRows values;
    EncodeKeys(batch.Select(keys_.columns), batch.rows, keys, keys_.orders);
    EncodeValues(batch.columns, batch.rows, values);
    SortedTable::Partition& all = rows_.Find("");
    std::string key;
    for (size_t row = 0; row < batch.rows; ++row) {
      if (MayBeInRange(keys[row])) rows_.Put(all, key.assign(keys[row]).append(store_.NextSequence()), values[row]);
    }
  }

  void EndOfInput(Output& out) override {
    RowEmitter emitter(types_, out);
    uint64_t position = 0;
    rows_.Scan(rows_.Find(""), "", [&](std::string_view, std::string_view row) {
      if (position >= begin_ && position < end_) emitter.Add(RowKind::kInsert, row);
      return ++position < end_;
    });
    emitter.Finish();
  }

 private:
  // Under a small limit, a row that enough others precede is not stored.
  bool MayBeInRange(std::string_view key) {
    constexpr uint64_t kLargestTrackedLimit = 100'000;
    if (end_ > kLargestTrackedLimit) return true;
    if (least_keys_.size() == end_) {
      if (end_ == 0 || key >= least_keys_.top()) return false;
      least_bytes_ -= least_keys_.top().size();
      least_keys_.pop();
    }
    // With wide keys the list stays short of the limit, and so every row is stored.
    if (least_bytes_ + key.size() > store_.buffer_bytes()) return true;
    least_keys_.emplace(key);
    least_bytes_ += key.size();
    return true;
  }

  SortKeys keys_;
  std::vector<Type> types_;
  uint64_t begin_;
  uint64_t end_;
  KeyedStore& store_;
  SortedTable rows_;
  std::priority_queue<std::string> least_keys_;
  size_t least_bytes_ = 0;
};

class Limit final : public Operator {
 public:
  Limit(const pb::LimitSpec& spec, const OperatorContext& context) : begin_(spec.offset()), end_(EndOfRange(spec)) {
    for (const std::string& state : context.restored) seen_ += ByteReader(state).ReadVarint();
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    const auto position = [&](uint64_t bound) { return std::clamp(bound, seen_, seen_ + batch.rows) - seen_; };
    out.Emit(batch.Slice(position(begin_), position(end_)));
    seen_ += batch.rows;
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    Buffer state;
    state.AppendVarint(seen_);
    return std::string(state.view());
  }

 private:
  uint64_t begin_;
  uint64_t end_;
  uint64_t seen_ = 0;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::SortSpec& spec, const OperatorContext& context) {
  return std::make_unique<Sort>(spec, context);
}

static std::unique_ptr<Operator> MakeOperator(const pb::LimitSpec& spec, const OperatorContext& context) {
  return std::make_unique<Limit>(spec, context);
}

const OperatorRegistration<pb::SortSpec> kSortRegistration(MakeOperator);
const OperatorRegistration<pb::LimitSpec> kLimitRegistration(MakeOperator);

}  // namespace millrace
