#include <algorithm>

#include "functions/kernel/sorted_values.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

using MaybeValue = std::optional<Value>;

bool Equals(Value element, const MaybeValue& value) { return value ? EqualValues(element, *value) : element.IsNull(); }

int32_t FindElement(const Elements& array, const MaybeValue& value) {
  for (size_t i = 0; i < array.size(); ++i) {
    if (Equals(array[i], value)) return static_cast<int32_t>(i + 1);
  }
  return 0;
}
bool ArrayContains(Elements array, MaybeValue value) { return FindElement(array, value) != 0; }
int32_t Position(Elements array, Value value) { return FindElement(array, value); }

template <bool kInFront>
void Extend(Elements array, MaybeValue value, Column& out) {
  if (kInFront) AppendResult(value, out.mutable_child(0));
  array.AppendTo(out.mutable_child(0));
  if (!kInFront) AppendResult(value, out.mutable_child(0));
  out.FinishList();
}

void ArrayConcat(Variadic<Elements> arrays, Column& out) {
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i].AppendTo(out.mutable_child(0));
  out.FinishList();
}

void Remove(Elements array, MaybeValue value, Column& out) {
  for (size_t i = 0; i < array.size(); ++i) {
    if (!Equals(array[i], value)) array[i].AppendTo(out.mutable_child(0));
  }
  out.FinishList();
}

void ArrayReverse(Elements array, Column& out) {
  for (size_t i = array.size(); i-- > 0;) array[i].AppendTo(out.mutable_child(0));
  out.FinishList();
}

void Slice(Elements array, int32_t start, int32_t end, Column& out) {
  const auto size = static_cast<int64_t>(array.size());
  const auto resolve = [&](int64_t position) {
    if (position < 0) position += size + 1;
    return position == 0 ? 1 : position;
  };
  for (int64_t i = std::max<int64_t>(resolve(start), 1); i <= std::min(resolve(end), size); ++i)
    array[i - 1].AppendTo(out.mutable_child(0));
  out.FinishList();
}
void SliceFrom(Elements array, int32_t start, Column& out) { Slice(array, start, INT32_MAX, out); }

const SortedValues& Sorted(std::initializer_list<Elements> arrays, const Call& call) {
  auto& sorted = call.State<SortedValues>();
  sorted.Clear();
  for (const Elements& array : arrays) sorted.Add(array);
  sorted.Sort();
  return sorted;
}

// Appends the elements that come up nowhere earlier among the sorted values, in which the array starts at `start`.
void AppendNew(const Elements& array, size_t start, const SortedValues& sorted, Column& out) {
  for (size_t i = 0; i < array.size(); ++i) {
    if (sorted.FirstPosition(array[i]) == start + i) array[i].AppendTo(out.mutable_child(0));
  }
}

void Distinct(Elements array, const Call& call, Column& out) {
  AppendNew(array, 0, Sorted({array}, call), out);
  out.FinishList();
}

void ArrayUnion(Elements left, Elements right, const Call& call, Column& out) {
  const SortedValues& sorted = Sorted({left, right}, call);
  AppendNew(left, 0, sorted, out);
  AppendNew(right, left.size(), sorted, out);
  out.FinishList();
}

void Except(Elements left, Elements right, const Call& call, Column& out) {
  AppendNew(left, right.size(), Sorted({right, left}, call), out);
  out.FinishList();
}

void Intersect(Elements left, Elements right, const Call& call, Column& out) {
  const SortedValues& sorted = Sorted({right, left}, call);
  auto& taken = call.State<std::vector<bool>>(1);
  taken.assign(right.size(), false);
  for (size_t i = 0; i < left.size(); ++i) {
    const size_t partner = sorted.FirstPosition(left[i]);
    if (partner >= right.size() || taken[partner]) continue;
    taken[partner] = true;
    left[i].AppendTo(out.mutable_child(0));
  }
  out.FinishList();
}

void Sort(Elements array, bool ascending, bool nulls_first, const Call& call, Column& out) {
  const auto sorted = Sorted({array}, call).entries();
  const size_t nulls = std::count_if(sorted.begin(), sorted.end(), [](const auto& e) { return e.value.IsNull(); });
  Column& elements = out.mutable_child(0);
  if (nulls_first) elements.AppendNulls(nulls);
  for (size_t i = nulls; i < sorted.size(); ++i)
    sorted[ascending ? i : sorted.size() - 1 - i + nulls].value.AppendTo(elements);
  if (!nulls_first) elements.AppendNulls(nulls);
  out.FinishList();
}

ExprPtr BindSort(const Function& function, Args args) {
  if (args.size() == 1) args.push_back(MakeBoolean(true));
  if (args.size() == 2) args.push_back(args[1]);
  return function.Resolve(std::move(args));
}

template <int kSign>
MaybeValue ArrayExtreme(Elements array) {
  MaybeValue best;
  for (size_t i = 0; i < array.size(); ++i) {
    if (!array[i].IsNull() && (!best || CompareValues(array[i], *best) * kSign > 0)) best = array[i];
  }
  return best;
}

void JoinElements(const Elements& array, std::string_view separator, std::optional<std::string_view> for_null,
                  Buffer& out) {
  bool first = true;
  for (size_t i = 0; i < array.size(); ++i) {
    if (array[i].IsNull() && !for_null) continue;
    if (!std::exchange(first, false)) out.Append(separator);
    out.Append(array[i].IsNull() ? *for_null : array[i].As<std::string_view>());
  }
}
void Join(Elements array, std::string_view separator, Buffer& out) { JoinElements(array, separator, {}, out); }
void JoinWithNulls(Elements array, std::string_view separator, std::string_view for_null, Buffer& out) {
  JoinElements(array, separator, for_null, out);
}

bool IsArray(const ExprPtr& arg) { return arg->type.kind() == TypeKind::kArray; }

ExprPtr BindJoin(const Function& function, Args args) {
  if (args.empty() || !IsArray(args[0]) || !args[0]->type.child(0).IsString()) function.Reject(args);
  return function.Resolve(std::move(args));
}

ExprPtr BindWithElement(const Function& function, Args args) {
  if (args.size() != 2 || !IsArray(args[0])) function.Reject(args);
  const std::optional<Type> element = CommonType(std::vector{args[0]->type.child(0), args[1]->type});
  if (!element) function.Reject(args, "the value must have the type of the elements");
  return function.Resolve({MakeCast(args[0], Type::Array(*element)), MakeCast(args[1], *element)});
}

ExprPtr BindArrays(const Function& function, Args args) {
  if (!Unify(args)) function.Reject(args, "the arrays must have elements of one type");
  return function.Resolve(std::move(args));
}

Type ElementType(const Args& args) { return args[0]->type.child(0); }

}  // namespace

void RegisterArrays(Registry& r) {
  const ResultRule same = FirstArgumentType;
  r.Add("ARRAY_CONTAINS(array, value)", "Whether an element equals the value, which may be NULL.")
      .BindWith(BindWithElement)
      .Scalar<&ArrayContains>();
  r.Add("ARRAY_POSITION(array, value)", "Where the value first stands, or 0.")
      .BindWith(BindWithElement)
      .Scalar<&Position>();
  r.Add("ARRAY_APPEND(array, value)", "With the value last.")
      .BindWith(BindWithElement)
      .Scalar<&Extend<false>>(same)
      .NullableAsArguments();
  r.Add("ARRAY_PREPEND(array, value)", "With the value first.")
      .BindWith(BindWithElement)
      .Scalar<&Extend<true>>(same)
      .NullableAsArguments();
  r.Add("ARRAY_REMOVE(array, value)", "Without the value.").BindWith(BindWithElement).Scalar<&Remove>(same);
  r.Add("ARRAY_CONCAT(array, ...)", "The arrays joined.").BindWith(BindArrays).Scalar<&ArrayConcat>(same);
  r.Add("ARRAY_DISTINCT(array)", "Each element once.").Scalar<&Distinct>(same);
  r.Add("ARRAY_UNION(a, b)", "The elements of either, once each.").BindWith(BindArrays).Scalar<&ArrayUnion>(same);
  r.Add("ARRAY_INTERSECT(a, b)", "The elements of both, once each.").BindWith(BindArrays).Scalar<&Intersect>(same);
  r.Add("ARRAY_EXCEPT(a, b)", "The elements of `a` alone, once each.").BindWith(BindArrays).Scalar<&Except>(same);
  r.Add("ARRAY_REVERSE(array)", "The elements from last to first.").Scalar<&ArrayReverse>(same);
  r.Add("ARRAY_SLICE(array, start[, end])", "From `start` to `end`, both included. Negative ones count from the end.")
      .Scalar<&SliceFrom>(same)
      .Scalar<&Slice>(same);
  r.Add("ARRAY_SORT(array[, ascending[, nulls_first]])", "The elements in order. By default NULL is the least.")
      .BindWith(BindSort)
      .Scalar<&Sort>(same);
  r.Add("ARRAY_MIN(array)", "The least element that is not NULL.").Scalar<&ArrayExtreme<-1>>(ElementType);
  r.Add("ARRAY_MAX(array)", "The greatest element.").Scalar<&ArrayExtreme<1>>(ElementType);
  r.Add("ARRAY_JOIN(array, separator[, for_null])", "The strings joined. NULL is left out unless it has a stand-in.")
      .BindWith(BindJoin)
      .Scalar<&Join>()
      .Scalar<&JoinWithNulls>()
      .AlwaysNullable();
}

}  // namespace millrace::functions
