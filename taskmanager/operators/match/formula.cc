#include "taskmanager/operators/match/formula.h"

#include <numeric>

#include "proto/convert.h"

namespace millrace {
namespace {

// Returns the size of the encoded value.
size_t AppendValue(const RowLog& rows, uint64_t row, uint32_t column, Column& out) {
  const std::string_view value = rows.Part(row, column);
  ByteReader in(value);
  DecodeValue(in, out);
  return value.size();
}

}  // namespace

uint64_t MatchRun::FirstOf(size_t variable) const {
  const std::span<const uint64_t> before = std::span(counts).first(std::min(variable, counts.size()));
  return std::accumulate(before.begin(), before.end(), start);
}

std::pair<uint64_t, uint64_t> MatchRun::RowsOf(const pb::MatchSpec::Reference& reference) const {
  if (!reference.has_variable()) return {start, end()};
  return {FirstOf(reference.variable()), FirstOf(reference.variable() + 1)};
}

Formula::Formula(uint32_t id, const pb::MatchSpec::Formula& formula, std::span<const Type> input,
                 const EvalContext& eval)
    : id_(id), input_(input), exprs_(FromProto(formula.exprs()), eval) {
  for (const pb::MatchSpec::Reference& reference : formula.references()) {
    const pb::AggregateCall& call = reference.aggregate();
    references_.push_back({reference});
    if (reference.has_aggregate()) {
      references_.back().aggregate = MakeAggregateFunction(call.function(), FromProto(call.arg_types()), false);
    }
    values_.emplace_back(reference.has_aggregate() ? FromProto(call.result()) : input[reference.column()]);
  }
}

uint32_t Formula::Add(const MatchRun& run, const RowLog& rows, RangeAccumulators* known) {
  for (size_t i = 0; i < references_.size(); ++i) {
    const pb::MatchSpec::Reference& spec = references_[i].spec;
    const auto [begin, end] = run.RowsOf(spec);
    if (spec.has_aggregate()) {
      AppendAggregate(i, rows, begin, end, known);
    } else if (std::max(spec.from_first(), spec.from_last()) >= end - begin) {
      values_[i].AppendNull();
    } else {
      AppendValue(rows, spec.has_from_first() ? begin + spec.from_first() : end - 1 - spec.from_last(), spec.column(),
                  values_[i]);
    }
  }
  return runs_++;
}

void Formula::AppendAggregate(uint32_t reference, const RowLog& rows, uint64_t begin, uint64_t end,
                              RangeAccumulators* known) {
  AggregateFunction& function = *references_[reference].aggregate;
  Buffer memory;
  auto* const address = reinterpret_cast<std::byte*>(memory.Extend(function.size() + 1));
  function.Create(address);
  const auto destroy = [&](std::byte* accumulator) { function.Destroy(accumulator); };
  const std::unique_ptr<std::byte, decltype(destroy)> accumulator(address, destroy);

  constexpr uint64_t kLeastRowsToRemember = 8;
  if (known == nullptr || end - begin < kLeastRowsToRemember) {
    Accumulate(references_[reference], rows, begin, end, address);
  } else {
    const RangeAccumulators::Range range{id_, reference, begin, end};
    const auto [reached, saved] = known->FindLongestPrefix(range);
    if (ByteReader in(saved); reached > begin) function.Load(in, address);
    Accumulate(references_[reference], rows, reached, end, address);
    Buffer extended;
    function.Save(address, extended);
    known->Keep(range, extended.view());
  }
  function.AppendResults({{&address, 1}}, values_[reference]);
}

void Formula::Accumulate(const Reference& reference, const RowLog& rows, uint64_t begin, uint64_t end,
                         std::byte* accumulator) const {
  // A match may be larger than memory.
  constexpr size_t kPieceBytes = 1 << 20;
  const auto& arg_columns = reference.spec.aggregate().args();
  while (begin < end) {
    std::vector<Column> args;
    for (const uint32_t column : arg_columns) args.emplace_back(input_[column]);
    size_t count = 0;
    for (size_t bytes = 0; begin < end && count < kBatchRows && bytes < kPieceBytes; ++begin, ++count) {
      for (int i = 0; i < arg_columns.size(); ++i) bytes += AppendValue(rows, begin, arg_columns[i], args[i]);
    }
    const std::vector<std::byte*> for_each_row(count, accumulator);
    reference.aggregate->Update({for_each_row}, std::vector(count, Step::kAdd), TakeBatch(args, count).columns,
                                nullptr);
  }
}

ChangeBatch Formula::Evaluate() {
  const size_t runs = std::exchange(runs_, 0);
  return {runs > 0 ? exprs_.Evaluate(TakeBatch(values_, runs)) : std::vector<ColumnPtr>(), runs};
}

}  // namespace millrace
