#include "core/data/batch_size.h"
#include "proto/convert.h"
#include "proto/operators/unnest.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {
namespace {

class Unnest final : public Operator {
 public:
  Unnest(const pb::UnnestSpec& spec, const OperatorContext& context)
      : column_(spec.column()),
        kept_(FromProto(spec.kept())),
        pads_(spec.pads()),
        kind_(context.inputs[0][column_].kind()),
        element_columns_(context.output.size() - kept_.size() - 1) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    const Column& source = *batch.columns[column_];
    const ChangeBatch kept{batch.Select(kept_), batch.rows, batch.kinds};
    for (uint32_t row = 0; row < batch.rows; ++row) {
      int32_t position = 0;
      const size_t kept_bytes = BytesOfRow(kept.columns, row);
      const auto repeat = [&](uint32_t element, int64_t copies) {
        size_t row_bytes = kept_bytes;
        for (size_t i = 0; i < element_columns_; ++i) row_bytes += BytesOfRow(source.child(i), element);
        for (; copies > 0; --copies) {
          rows_.push_back(row);
          elements_.push_back(element);
          if (element == kNoRow && pads_) {
            positions_.AppendNull();
          } else {
            positions_.Append<int32_t>(++position);
          }
          bytes_ += row_bytes;
          if (rows_.size() == kBatchRows || bytes_ >= kBatchBytes) Emit(kept, source, out);
        }
      };
      if (kind_ == TypeKind::kBigInt) {
        repeat(kNoRow, source.IsNull(row) ? 0 : source.Get<int64_t>(row));
        continue;
      }
      for (uint32_t element = source.offsets()[row]; element < source.offsets()[row + 1]; ++element) {
        repeat(element, kind_ == TypeKind::kMultiset ? source.child(1).Get<int32_t>(element) : 1);
      }
      if (position == 0 && pads_) repeat(kNoRow, 1);
    }
    Emit(kept, source, out);
  }

 private:
  void Emit(const ChangeBatch& kept, const Column& source, Output& out) {
    if (rows_.empty()) return;
    ChangeBatch result = kept.Gather(rows_);
    for (size_t i = 0; i < element_columns_; ++i) result.columns.push_back(Gather(source.child(i), elements_));
    result.columns.push_back(Share(std::exchange(positions_, Column(Type::Int()))));
    rows_.clear();
    elements_.clear();
    bytes_ = 0;
    out.Emit(result);
  }

  const uint32_t column_;
  const std::vector<uint32_t> kept_;
  const bool pads_;
  const TypeKind kind_;
  const size_t element_columns_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> elements_;
  Column positions_{Type::Int()};
  size_t bytes_ = 0;  // Of the rows that are listed.
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::UnnestSpec& spec, const OperatorContext& context) {
  return std::make_unique<Unnest>(spec, context);
}

const OperatorRegistration<pb::UnnestSpec> kUnnestRegistration(MakeOperator);

}  // namespace millrace
