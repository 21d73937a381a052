#include "taskmanager/operators/match/formula.h"

#include <numeric>

#include "proto/convert.h"

namespace millrace {
namespace {

void AppendValue(const RowLog& rows, uint64_t row, uint32_t column, Column& out) {
  ByteReader in(rows.Part(row, column));
  DecodeValue(in, out);
}

}  // namespace

uint64_t MatchRun::FirstOf(size_t variable) const {
  const std::span<const uint64_t> before = std::span(counts).first(std::min(variable, counts.size()));
  return std::accumulate(before.begin(), before.end(), start);
}

Formula::Formula(const pb::MatchSpec::Formula& formula, std::span<const Type> input, const EvalContext& eval)
    : input_(input), exprs_(FromProto(formula.exprs()), eval) {
  for (const pb::MatchSpec::Reference& reference : formula.references()) {
    const pb::AggregateCall& call = reference.aggregate();
    references_.push_back({reference});
    if (reference.has_aggregate()) {
      references_.back().aggregate = MakeAggregateFunction(call.function(), FromProto(call.arg_types()), false);
    }
    values_.emplace_back(reference.has_aggregate() ? FromProto(call.result()) : input[reference.column()]);
  }
}

uint32_t Formula::Add(const MatchRun& run, const RowLog& rows) {
  for (size_t i = 0; i < references_.size(); ++i) {
    const pb::MatchSpec::Reference& spec = references_[i].spec;
    const uint64_t begin = spec.has_variable() ? run.FirstOf(spec.variable()) : run.start;
    const uint64_t end = spec.has_variable() ? run.FirstOf(spec.variable() + 1) : run.end();
    if (spec.has_aggregate()) {
      AppendAggregate(references_[i], rows, begin, end, values_[i]);
    } else if (std::max(spec.from_first(), spec.from_last()) >= end - begin) {
      values_[i].AppendNull();
    } else {
      AppendValue(rows, spec.has_from_first() ? begin + spec.from_first() : end - 1 - spec.from_last(), spec.column(),
                  values_[i]);
    }
  }
  return runs_++;
}

void Formula::AppendAggregate(const Reference& reference, const RowLog& rows, uint64_t begin, uint64_t end,
                              Column& out) const {
  std::vector<ColumnPtr> args;
  for (const uint32_t column : reference.spec.aggregate().args()) {
    Column values(input_[column]);
    for (uint64_t row = begin; row < end; ++row) AppendValue(rows, row, column, values);
    args.push_back(Share(std::move(values)));
  }
  AggregateFunction& function = *reference.aggregate;
  Buffer memory;
  auto* const address = reinterpret_cast<std::byte*>(memory.Extend(function.size() + 1));
  function.Create(address);
  const auto destroy = [&](std::byte* accumulator) { function.Destroy(accumulator); };
  const std::unique_ptr<std::byte, decltype(destroy)> accumulator(address, destroy);
  const std::vector<std::byte*> for_each_row(end - begin, address);
  function.Update({for_each_row}, std::vector(end - begin, Step::kAdd), args, nullptr);
  function.AppendResults({{&address, 1}}, out);
}

ChangeBatch Formula::Evaluate() {
  const size_t runs = std::exchange(runs_, 0);
  return {runs > 0 ? exprs_.Evaluate(TakeBatch(values_, runs)) : std::vector<ColumnPtr>(), runs};
}

}  // namespace millrace
