#include "savepoints/tables/call_columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/check.h"
#include "core/error.h"
#include "functions/aggregates/field_codec.h"
#include "proto/aggregate_calls.h"
#include "taskmanager/operators/aggregate/group_layout.h"

namespace millrace::savepoints {
namespace {

using Form = CallColumns::Form;
using functions::LoadField;
using functions::SaveField;

Form FormOf(const pb::AggregateCall& call, bool input_retracts) {
  constexpr std::string_view kPickers[] = {"MIN", "MAX", "FIRST_VALUE", "LAST_VALUE"};
  if (IsUserFunction(call)) return Form::kUserFunction;
  if (call.distinct()) return Form::kValues;
  if (call.function() == "COUNT") return Form::kCount;
  if (call.function() == "SUM") return input_retracts ? Form::kCountedSum : Form::kSum;
  if (call.function() == "AVG") return Form::kAverage;
  const bool picks = std::ranges::count(kPickers, call.function()) > 0 && call.arg_types_size() == 1;
  return picks && !input_retracts ? Form::kOneValue : Form::kValues;
}

// The type in which AVG sums up.
Type TotalOf(const Type& argument) {
  if (argument.kind() == TypeKind::kDecimal) return Type::Decimal(Type::kMaxDecimalPrecision, argument.scale());
  return argument.IsFloating() ? Type::Double() : Type::BigInt();
}

class OpaqueFunction final : public AggregateFunction {
 public:
  size_t size() const override { return sizeof(std::string); }
  size_t alignment() const override { return alignof(std::string); }
  bool owns_memory() const override { return true; }
  void Create(std::byte* accumulator) const override { new (accumulator) std::string(); }
  void Destroy(std::byte* accumulator) const override { std::destroy_at(reinterpret_cast<std::string*>(accumulator)); }
  size_t HeapBytes(const std::byte* accumulator) const override { return Bytes(accumulator).capacity(); }
  void Save(const std::byte* accumulator, Buffer& out) const override { out.Append(Bytes(accumulator)); }

  void Load(ByteReader& in, std::byte* accumulator) const override {
    *reinterpret_cast<std::string*>(accumulator) = in.rest();
  }

  void AppendResults(Accumulators accumulators, Column& out) override {
    for (size_t row = 0; row < accumulators.size(); ++row) out.AppendBytes(Bytes(accumulators[row]));
  }

  void Update(Accumulators, std::span<const Step>, std::span<const ColumnPtr>, Column*) override { Refuse(); }
  void Merge(Accumulators, std::span<const Step>, const Column&) override { Refuse(); }

 private:
  static const std::string& Bytes(const std::byte* accumulator) {
    return *reinterpret_cast<const std::string*>(accumulator);
  }

  static void Refuse() { CHECK(false, "the accumulator of a user's function is changed without the function"); }
};

}  // namespace

CallColumns::CallColumns(const pb::AggregateCall& call, bool input_retracts, const std::string& name)
    : call_(call), form_(FormOf(call, input_retracts)) {
  fields_.push_back({name, form_ == Form::kUserFunction ? Type::Bytes() : FromProto(call.result())});
  if (form_ == Form::kAverage) fields_.push_back({name + "_sum", TotalOf(FromProto(call.arg_types(0)))});
  if (form_ == Form::kAverage || form_ == Form::kCountedSum) fields_.push_back({name + "_count", Type::BigInt()});
}

// SUM and AVG store their total, then for a decimal how often that has wrapped around, and then their count.
std::vector<ColumnPtr> CallColumns::PartsOf(const Column& saved) const {
  if (fields_.size() == 1) return {};
  Column totals(fields_[fields_.size() - 2].type);
  Column counts(Type::BigInt());
  VisitFixedWidth(totals.layout(), [&]<typename T>(T total) {
    for (size_t row = 0; row < saved.size(); ++row) {
      ByteReader in(saved.GetBytes(row));
      int64_t wraps = 0;
      int64_t count = 0;
      LoadField(in, total);
      if (std::is_same_v<T, Int128>) LoadField(in, wraps);
      LoadField(in, count);
      totals.Append<T>(total);
      if (wraps != 0) totals.SetNull(row);
      counts.Append<int64_t>(count);
    }
  });
  if (form_ == Form::kCountedSum) return {Share(std::move(counts))};
  return {Share(std::move(totals)), Share(std::move(counts))};
}

ColumnPtr CallColumns::Saved(std::span<const ColumnPtr> columns, size_t rows) const {
  CHECK(IsSummary(), "an accumulator is made of columns that do not tell it");
  if (form_ == Form::kOneValue) return SavedValues(columns[0]);
  Column saved(Type::Bytes());
  for (size_t row = 0; row < rows; ++row) {
    if (form_ == Form::kSum) {
      SaveTotal(*columns[0], nullptr, row, saved.mutable_data());
    } else if (form_ != Form::kCount) {
      SaveTotal(*columns[fields_.size() - 2], columns[fields_.size() - 1].get(), row, saved.mutable_data());
    } else if (columns[0]->IsNull(row)) {
      throw Error(Fault::kData, fmt::format("the count {} is NULL", fields_[0].name));
    } else {
      SaveField(columns[0]->Get<int64_t>(row), saved.mutable_data());
    }
    saved.FinishBytes();
  }
  return Share(std::move(saved));
}

ColumnPtr CallColumns::SavedEmpty(size_t rows) const {
  GroupLayout layout;
  layout.Add(MakeAggregateFunction(call_.function(), FromProto(call_.arg_types())));
  const std::string sized = layout.SaveEmpty()[0];
  Column saved(Type::Bytes());
  for (size_t row = 0; row < rows; ++row) saved.AppendBytes(ByteReader(sized).ReadSized());
  return Share(std::move(saved));
}

void CallColumns::SaveTotal(const Column& totals, const Column* counts, size_t row, Buffer& out) const {
  if (counts != nullptr && (counts->IsNull(row) || (totals.IsNull(row) && counts->Get<int64_t>(row) != 0))) {
    throw Error(
        Fault::kData,
        fmt::format("{} needs both {} and {}", call_.identity(), fields_[fields_.size() - 2].name, fields_.back().name),
        "give the sum of the values, and how many of them are not NULL");
  }
  VisitFixedWidth(totals.layout(), [&]<typename T>(T zero) {
    SaveField(totals.IsNull(row) ? zero : totals.Get<T>(row), out);
    if (std::is_same_v<T, Int128>) SaveField(int64_t{0}, out);
  });
  SaveField(counts != nullptr ? counts->Get<int64_t>(row) : int64_t{!totals.IsNull(row)}, out);
}

ColumnPtr CallColumns::SavedValues(const ColumnPtr& values) const {
  GroupLayout layout;
  layout.Add(MakeAggregateFunction(call_.function(), FromProto(call_.arg_types()), /*retracts=*/false));
  EncodedRows numbers;
  for (size_t row = 0; row < values->size(); ++row) numbers.Add(std::to_string(row));
  EntryMap scratch(layout);
  std::vector<Entry*> entries;
  scratch.FindOrAdd(numbers, entries);
  const std::vector<std::byte*> groups = ValuesOf(entries);
  const Accumulators accumulators = layout.Of(0, groups);
  layout.function(0).Update(accumulators, std::vector(groups.size(), Step::kAdd), {&values, 1}, nullptr);

  Column saved(Type::Bytes());
  for (size_t row = 0; row < groups.size(); ++row) {
    layout.function(0).Save(accumulators[row], saved.mutable_data());
    saved.FinishBytes();
  }
  return Share(std::move(saved));
}

std::unique_ptr<AggregateFunction> MakeOpaqueFunction() { return std::make_unique<OpaqueFunction>(); }

}  // namespace millrace::savepoints
