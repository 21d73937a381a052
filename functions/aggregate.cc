#include "functions/aggregate.h"

#include <fmt/format.h>

#include "core/error.h"
#include "functions/aggregates/aggregates.h"
#include "functions/user/user_function.h"

namespace millrace {
namespace functions {
namespace {

const Aggregate* FindAggregate(std::string_view name) {
  for (const Aggregate& aggregate : BuiltInAggregates()) {
    if (aggregate.name() == name) return &aggregate;
  }
  return nullptr;
}

const Aggregate& GetAggregate(std::string_view name) {
  if (const Aggregate* aggregate = FindAggregate(name)) return *aggregate;
  ThrowInvalid(fmt::format("unknown aggregate function {}", Sample(name)), SuggestName(name, AggregateFunctionNames()));
}

}  // namespace

const std::vector<Aggregate>& BuiltInAggregates() {
  static const std::vector<Aggregate>* const aggregates = [] {
    auto* list = new std::vector<Aggregate>();
    RegisterBasicAggregates(*list);
    RegisterStatistics(*list);
    RegisterSequenceAggregates(*list);
    RegisterBagAggregates(*list);
    RegisterBitmapAggregates(*list);
    return list;
  }();
  return *aggregates;
}

std::span<const Step> SkipNulls(std::span<const Step> steps, std::span<const Column* const> columns,
                                std::vector<Step>& scratch) {
  for (const Column* column : columns) {
    if (!column->MayHaveNulls()) continue;
    if (steps.data() != scratch.data()) scratch.assign(steps.begin(), steps.end());
    steps = scratch;
    for (const size_t row : RowSet::All(steps.size()).WhereNull(*column)) {
      if (scratch[row] != Step::kReset) scratch[row] = Step::kSkip;
    }
  }
  return steps;
}

void ThrowUnsupportedStep(std::string_view step) {
  throw Error(Fault::kInternal, fmt::format("an aggregate function was asked to {}, and cannot", step));
}

}  // namespace functions

bool IsAggregateFunction(std::string_view name) { return functions::FindAggregate(name) != nullptr; }

std::vector<std::string> AggregateFunctionNames() {
  std::vector<std::string> names;
  for (const functions::Aggregate& aggregate : functions::BuiltInAggregates()) names.emplace_back(aggregate.name());
  return names;
}

AggregateSignature ResolveAggregate(std::string_view name, std::vector<ExprPtr> args) {
  if (const auto user = functions::CallTarget::OfCall(name))
    return user->MakeAggregateCall(DisplayName(name), std::move(args));
  const functions::Aggregate& aggregate = functions::GetAggregate(name);
  const std::vector<ExprPtr> written = args;
  if (aggregate.prepare != nullptr) aggregate.prepare(args);
  std::vector<Type> types;
  for (const ExprPtr& arg : args) types.push_back(arg->type);
  const std::optional<Type> result = aggregate.result(types);
  if (!result) functions::RejectArguments(name, aggregate.usage, written);
  return {std::string(name),         std::move(args),      *result,
          aggregate.null_when_empty, aggregate.retraction, aggregate.mergeable};
}

std::unique_ptr<AggregateFunction> MakeAggregateFunction(std::string_view name, std::span<const Type> arg_types,
                                                         bool retracts) {
  if (const auto user = functions::CallTarget::OfCall(name)) return user->OpenAggregate(DisplayName(name));
  const functions::Aggregate& aggregate = functions::GetAggregate(name);
  const std::optional<Type> result = aggregate.result(arg_types);
  if (!result) throw Error(Fault::kInternal, fmt::format("{} was planned with arguments that it cannot take", name));
  return aggregate.make({{arg_types.begin(), arg_types.end()}, *result}, retracts);
}

}  // namespace millrace
