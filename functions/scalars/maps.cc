#include <fmt/format.h>

#include "functions/kernel/sorted_values.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

template <Elements Entries::* kSide>
void Side(Entries map, Column& out) {
  (map.*kSide).AppendTo(out.mutable_child(0));
  out.FinishList();
}

template <size_t kChild>
Type SideType(const Args& args) {
  return Type::Array(args[0]->type.child(kChild));
}

void ListEntries(Entries map, Column& out) {
  Column& rows = out.mutable_child(0);
  for (size_t i = 0; i < map.size(); ++i) {
    map.keys[i].AppendTo(rows.mutable_child(0));
    map.values[i].AppendTo(rows.mutable_child(1));
    rows.FinishRow();
  }
  out.FinishList();
}

Type EntriesType(const Args& args) {
  return Type::Array(Type::Row({{"key", args[0]->type.child(0)}, {"value", args[0]->type.child(1)}}));
}

void FromArrays(Elements keys, Elements values, Column& out) {
  if (keys.size() != values.size()) {
    ThrowBadValue(fmt::format("MAP_FROM_ARRAYS has {} keys and {} values", keys.size(), values.size()));
  }
  keys.AppendTo(out.mutable_child(0));
  values.AppendTo(out.mutable_child(1));
  out.FinishList();
}

void MapUnion(Variadic<Entries> maps, const Call& call, Column& out) {
  auto& keys = call.State<SortedValues>();
  auto& values = call.State<std::vector<Value>>(1);
  keys.Clear();
  values.clear();
  for (size_t i = 0; i < maps.size(); ++i) {
    const Entries map = maps[i];
    keys.Add(map.keys);
    for (size_t entry = 0; entry < map.size(); ++entry) values.push_back(map.values[entry]);
  }
  keys.Sort();
  const auto sorted = keys.entries();
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i + 1 < sorted.size() && EqualValues(sorted[i].value, sorted[i + 1].value)) continue;
    sorted[i].value.AppendTo(out.mutable_child(0));
    values[sorted[i].position].AppendTo(out.mutable_child(1));
  }
  out.FinishList();
}

ExprPtr BindUnion(const Function& function, Args args) {
  if (!Unify(args)) function.Reject(args, "the maps must have keys of one type, and values of one type");
  return function.Resolve(std::move(args));
}

}  // namespace

void RegisterMaps(Registry& r) {
  r.Add("MAP_KEYS(map)", "An array of the keys.").Scalar<&Side<&Entries::keys>>(SideType<0>);
  r.Add("MAP_VALUES(map)", "An array of the values.").Scalar<&Side<&Entries::values>>(SideType<1>);
  r.Add("MAP_ENTRIES(map)", "An array of rows with a `key` and a `value`.").Scalar<&ListEntries>(EntriesType);
  r.Add("MAP_FROM_ARRAYS(keys, values)", "A map from two arrays of one length.")
      .Scalar<&FromArrays>([](const Args& args) { return Type::Map(args[0]->type.child(0), args[1]->type.child(0)); });
  r.Add("MAP_UNION(map, ...)", "The entries of all. The last of equal keys wins.")
      .BindWith(BindUnion)
      .Scalar<&MapUnion>(FirstArgumentType);
}

}  // namespace millrace::functions
