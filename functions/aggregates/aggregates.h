#pragma once

#include <vector>

#include "functions/aggregates/adapter.h"
#include "functions/binding.h"

// Each file in this folder adds its aggregate functions to the list.
namespace millrace::functions {

struct Aggregate {
  std::string_view usage;  // The first word of the usage is the function's name.
  std::string_view description;
  // The result type for a group that has a row, or nothing if the arguments do not fit.
  std::optional<Type> (*result)(std::span<const Type> args);
  std::unique_ptr<AggregateFunction> (*make)(AggregateTypes types, bool retracts);
  // Optional. Checks and casts the arguments, and supplies those that were left out.
  void (*prepare)(Args& args) = nullptr;
  Retraction retraction = Retraction::kNative;
  bool mergeable = true;
  bool null_when_empty = true;
  std::string_view internal_name;  // If a clause of the call picks among several functions.

  std::string_view name() const { return internal_name.empty() ? usage.substr(0, usage.find('(')) : internal_name; }
};

void RegisterBasicAggregates(std::vector<Aggregate>& list);
void RegisterStatistics(std::vector<Aggregate>& list);
void RegisterSequenceAggregates(std::vector<Aggregate>& list);
void RegisterBagAggregates(std::vector<Aggregate>& list);
void RegisterBitmapAggregates(std::vector<Aggregate>& list);

// In the order of the manual.
const std::vector<Aggregate>& BuiltInAggregates();

}  // namespace millrace::functions
