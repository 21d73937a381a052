#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/column.h"
#include "functions/expr.h"

namespace millrace {

class PagedList;

// What one input row does to an accumulator.
enum class Step : uint8_t {
  kSkip,
  kAdd,
  kRetract,
  kReset,  // The row empties its group, so the accumulator starts afresh.
};

// The accumulators of one function for a run of rows. Each lies at the same offset in its group's memory, and a
// group may come up many times.
struct Accumulators {
  std::span<std::byte* const> groups;
  size_t offset = 0;

  size_t size() const { return groups.size(); }
  std::byte* operator[](size_t row) const { return groups[row] + offset; }
};

// An aggregate function for given argument types. The operator owns the accumulators' memory, and deals with FILTER
// and DISTINCT by turning steps into kSkip. Used by one thread.
class AggregateFunction {
 public:
  virtual ~AggregateFunction() = default;

  virtual size_t size() const = 0;
  virtual size_t alignment() const = 0;  // At most 16.
  // Whether an accumulator can own further memory. If not, Destroy and HeapBytes need not be called.
  virtual bool owns_memory() const = 0;

  virtual void Create(std::byte* accumulator) const = 0;
  virtual void Destroy(std::byte* accumulator) const = 0;
  virtual size_t HeapBytes(const std::byte* accumulator) const = 0;
  // Whether an accumulator keeps its values in PagedLists, which a table may spill. The saved form of an accumulator
  // whose lists are stored is of use only in that table.
  virtual bool has_lists() const { return false; }
  virtual void VisitLists(std::byte*, absl::FunctionRef<void(PagedList&)>) const {}
  // About how large the result would be, for a result whose type has no fixed width.
  virtual size_t ResultBytes(const std::byte* accumulator) const { return owns_memory() ? HeapBytes(accumulator) : 0; }

  // Applies the rows in order. If `running` is given, appends the result after each row to it, skipped rows too.
  virtual void Update(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
                      Column* running) = 0;
  // As Update, but only the results after the `wanted` rows are read. A user's function may fail on an empty frame.
  virtual void UpdateForSome(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
                             RowList /*wanted*/, Column& running) {
    Update(accumulators, steps, args, &running);
  }
  virtual void AppendResults(Accumulators accumulators, Column& out) = 0;

  // The stored form, which later releases must be able to load. Load fills an accumulator fresh from Create.
  virtual void Save(const std::byte* accumulator, Buffer& out) const = 0;
  virtual void Load(ByteReader& in, std::byte* accumulator) const = 0;
  // Adds each row of `partials`, a BYTES column of saved accumulators, where the step is kAdd. A partial may hold
  // more retractions than additions.
  virtual void Merge(Accumulators accumulators, std::span<const Step> steps, const Column& partials) = 0;
};

enum class Retraction : uint8_t {
  kUnsupported,
  kNative,    // Update takes kRetract.
  kLeast,     // The result is the least argument, so the operator keeps the candidates in a sorted table.
  kGreatest,  // As kLeast, but the greatest value is the result.
};

struct AggregateSignature {
  std::string name;           // The canonical one.
  std::vector<ExprPtr> args;  // Cast to what the function takes.
  Type result;                // For a group that has a row.
  bool null_when_empty = true;
  Retraction retraction = Retraction::kUnsupported;
  bool mergeable = false;
};

// `name` is in capitals. COUNT(*) has no arguments.
bool IsAggregateFunction(std::string_view name);
std::vector<std::string> AggregateFunctionNames();
// Throws kQuery if the arguments do not fit.
AggregateSignature ResolveAggregate(std::string_view name, std::vector<ExprPtr> args);
// Takes the name and the argument types of a signature. Without `retracts` no step may be kRetract, and a function
// such as LAST_VALUE keeps one value instead of all. The stored form is the same either way.
std::unique_ptr<AggregateFunction> MakeAggregateFunction(std::string_view name, std::span<const Type> arg_types,
                                                         bool retracts = true);

}  // namespace millrace
