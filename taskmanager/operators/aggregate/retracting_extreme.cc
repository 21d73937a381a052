#include "taskmanager/operators/aggregate/retracting_extreme.h"

#include "core/error.h"
#include "state/tables/entry_map.h"
#include "state/tables/sorted_table.h"

namespace millrace {
namespace {

// The accumulator is the sort key of the best candidate. With no candidate it is the key of NULL, which sorts last.
class RetractingExtreme final : public AggregateFunction {
 public:
  RetractingExtreme(Retraction kind, const Type& type, KeyedStore& store, TableSpec candidates)
      : order_{.descending = kind == Retraction::kGreatest, .nulls_last = true},
        candidates_(store, std::move(candidates)) {
    Column null(type);
    null.AppendNull();
    EncodeKeys(std::vector{Share(std::move(null))}, 1, keys_, {&order_, 1});
    null_key_ = keys_[0];
  }

  size_t size() const override { return sizeof(std::string); }
  size_t alignment() const override { return alignof(std::string); }
  bool owns_memory() const override { return true; }
  void Create(std::byte* accumulator) const override { new (accumulator) std::string(null_key_); }
  void Destroy(std::byte* accumulator) const override { std::destroy_at(&Best(accumulator)); }
  size_t HeapBytes(const std::byte* accumulator) const override { return Best(accumulator).capacity(); }
  void Save(const std::byte* accumulator, Buffer& out) const override { out.AppendSized(Best(accumulator)); }
  void Load(ByteReader& in, std::byte* accumulator) const override { Best(accumulator) = in.ReadSized(); }

  void Update(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
              Column* running) override {
    EncodeKeys(args, steps.size(), keys_, {&order_, 1});
    EncodedRows results;
    for (size_t row = 0; row < steps.size(); ++row) {
      std::string& best = Best(accumulators[row]);
      if (steps[row] == Step::kReset || (steps[row] != Step::kSkip && !args[0]->IsNull(row))) {
        const Entry& group = Entry::OfValue(accumulators.groups[row]);
        Apply(steps[row], keys_[row], candidates_.Find(group.key(), group.group()), best);
      }
      if (running != nullptr) results.Add(best);
    }
    if (running != nullptr) Decode(results.Readers(), *running);
  }

  void AppendResults(Accumulators accumulators, Column& out) override {
    std::vector<ByteReader> keys(accumulators.size());
    for (size_t row = 0; row < keys.size(); ++row) keys[row] = ByteReader(Best(accumulators[row]));
    Decode(std::move(keys), out);
  }

  void Merge(Accumulators, std::span<const Step>, const Column&) override {
    throw Error(Fault::kInternal, "MIN and MAX over retractions have no local phase");
  }

 private:
  static std::string& Best(std::byte* accumulator) { return *reinterpret_cast<std::string*>(accumulator); }
  static const std::string& Best(const std::byte* accumulator) {
    return *reinterpret_cast<const std::string*>(accumulator);
  }

  void Decode(std::vector<ByteReader> keys, Column& out) const { DecodeKeyColumn(keys, out, order_); }

  void Apply(Step step, std::string_view value, SortedTable::Partition& candidates, std::string& best) {
    if (step == Step::kReset) {
      while (const auto left = candidates_.First(candidates, "")) candidates_.Erase(candidates, left->sort_key);
      best = null_key_;
      return;
    }
    const auto stored = candidates_.Get(candidates, value);
    const int64_t count =
        (stored ? static_cast<int64_t>(ByteReader(*stored).ReadVarint()) : 0) + (step == Step::kAdd ? 1 : -1);
    if (count > 0) {
      count_bytes_.Clear();
      count_bytes_.AppendVarint(count);
      candidates_.Put(candidates, value, count_bytes_.view());
      if (value < best) best = value;
      return;
    }
    candidates_.Erase(candidates, value);
    if (value != best) return;
    const auto next = candidates_.First(candidates, value);
    best = next ? next->sort_key : null_key_;
  }

  SortOrder order_;
  SortedTable candidates_;
  std::string null_key_;
  EncodedRows keys_;
  Buffer count_bytes_;
};

}  // namespace

std::unique_ptr<AggregateFunction> MakeRetractingExtreme(Retraction kind, const Type& type, KeyedStore& store,
                                                         TableSpec candidates) {
  return std::make_unique<RetractingExtreme>(kind, type, store, std::move(candidates));
}

}  // namespace millrace
