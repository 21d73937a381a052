#include "taskmanager/operators/aggregate/distinct_values.h"
#include "taskmanager/operators/factory.h"

namespace millrace {
namespace {

class MarkDistinct final : public Operator {
 public:
  MarkDistinct(const pb::MarkDistinctSpec& spec, const OperatorContext& context)
      : spec_(spec),
        key_columns_(FromProto(spec.keys())),
        seen_(spec.calls(), false, context.store, Millis(spec.ttl_millis())) {
    key_columns_.insert(key_columns_.end(), spec.calls(0).args().begin(), spec.calls(0).args().end());
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    seen_.Probe(keys_);
    ChangeBatch marked = batch;
    for (int call = 0; call < spec_.calls_size(); ++call) {
      steps_.assign(batch.rows, Step::kAdd);
      if (spec_.calls(call).has_filter()) SkipUnless(*batch.columns[spec_.calls(call).filter()], steps_);
      seen_.Filter(call, steps_);
      Column marks(Type::Boolean());
      auto* is_first = marks.Extend<uint8_t>(batch.rows);
      for (size_t row = 0; row < batch.rows; ++row) is_first[row] = steps_[row] == Step::kAdd;
      marked.columns.push_back(Share(std::move(marks)));
    }
    out.Emit(marked);
  }

 private:
  const pb::MarkDistinctSpec spec_;
  std::vector<uint32_t> key_columns_;
  DistinctValues seen_;
  EncodedRows keys_;
  std::vector<Step> steps_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::MarkDistinctSpec& spec, const OperatorContext& context) {
  return std::make_unique<MarkDistinct>(spec, context);
}

const OperatorRegistration<pb::MarkDistinctSpec> kMarkDistinctRegistration(MakeOperator);

}  // namespace millrace
