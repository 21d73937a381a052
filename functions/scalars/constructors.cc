#include <fmt/format.h>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

// Each value is appended through its column, so that NULL needs no case of its own.
Value ValueAt(const Operand& operand, size_t row) { return Reader<Value>(operand)(row); }

ColumnPtr MakeRows(const Call& call) {
  std::vector<ColumnPtr> fields;
  for (const Operand& arg : call.args) fields.push_back(Expand(arg.column, call.rows));
  return Share(Column(call.type, fields, call.rows));
}

ColumnPtr MakeArrays(const Call& call) {
  Column out(call.type);
  for (size_t row = 0; row < call.rows; ++row) {
    for (const Operand& arg : call.args) ValueAt(arg, row).AppendTo(out.mutable_child(0));
    out.FinishList();
  }
  return Share(std::move(out));
}

// A key that comes up twice keeps its first place and its last value.
ColumnPtr MakeMaps(const Call& call) {
  Column out(call.type);
  std::vector<bool> repeated;
  for (size_t row = 0; row < call.rows; ++row) {
    repeated.assign(call.args.size(), false);
    for (size_t i = 0; i < call.args.size(); i += 2) {
      if (repeated[i]) continue;
      const Value key = ValueAt(call.args[i], row);
      size_t last = i;
      for (size_t later = i + 2; later < call.args.size(); later += 2) {
        if (EqualValues(key, ValueAt(call.args[later], row))) {
          repeated[later] = true;
          last = later;
        }
      }
      key.AppendTo(out.mutable_child(0));
      ValueAt(call.args[last + 1], row).AppendTo(out.mutable_child(1));
    }
    out.FinishList();
  }
  return Share(std::move(out));
}

std::optional<Value> ElementAt(Elements array, int64_t position) {
  if (position < 1 || static_cast<size_t>(position) > array.size()) return std::nullopt;
  return array[position - 1];
}

std::optional<Value> ValueOfKey(Entries map, Value key) {
  for (size_t i = map.size(); i-- > 0;) {
    if (EqualValues(map.keys[i], key)) return map.values[i];
  }
  return std::nullopt;
}

std::optional<Value> OnlyElement(Elements array) {
  if (array.size() > 1)
    ThrowBadValue(fmt::format("ELEMENT needs an array of at most one element, not {}", array.size()));
  return ElementAt(array, 1);
}

int32_t CountElements(Elements array) noexcept { return static_cast<int32_t>(array.size()); }
int32_t CountEntries(Entries map) noexcept { return static_cast<int32_t>(map.size()); }

Type LastChildType(const Args& args) { return args[0]->type.children().back().type; }

ExprPtr BindRow(const Function& function, Args args) {
  function.RequireCount(args, 1);
  std::vector<Field> fields;
  for (const ExprPtr& arg : args) fields.push_back({fmt::format("EXPR${}", fields.size()), arg->type});
  return MakeTypedCall("ROW", Type::Row(std::move(fields)).NotNull(), std::move(args));
}

// Casts every `step`th argument from `first` on to their common type.
Type UnifyEvery(const Function& function, Args& args, size_t first, size_t step) {
  Args chosen;
  for (size_t i = first; i < args.size(); i += step) chosen.push_back(args[i]);
  const std::optional<Type> type = Unify(chosen);
  if (!type) function.Reject(args, "cast the elements to one type");
  for (size_t i = 0; i < chosen.size(); ++i) args[first + i * step] = chosen[i];
  return *type;
}

ExprPtr BindArray(const Function& function, Args args) {
  function.RequireCount(args, 1);
  const Type type = Type::Array(UnifyEvery(function, args, 0, 1));
  return MakeTypedCall("ARRAY", type.NotNull(), std::move(args));
}

ExprPtr BindMap(const Function& function, Args args) {
  if (args.empty() || args.size() % 2 != 0) function.Reject(args);
  const Type type = Type::Map(UnifyEvery(function, args, 0, 2), UnifyEvery(function, args, 1, 2));
  return MakeTypedCall("MAP", type.NotNull(), std::move(args));
}

ExprPtr BindFieldItem(const Function& function, const Args& args) {
  const std::span<const Field> fields = args[0]->type.children();
  const std::optional<std::string> name = ConstantString(args[1]);
  const std::optional<int64_t> position = ConstantInteger(args[1]);
  for (uint32_t i = 0; i < fields.size(); ++i) {
    if (name == fields[i].name || position == i + 1) return MakeFieldAccess(args[0], i);
  }
  function.Reject(args, "a row takes the name or the position of a field, as a literal");
}

ExprPtr BindItem(const Function& function, Args args) {
  function.RequireCount(args, 2, 2);
  const Type container = args[0]->type;
  if (container.kind() == TypeKind::kRow) return BindFieldItem(function, args);
  if (container.kind() == TypeKind::kArray && ConstantInteger(args[1]).value_or(1) < 1) {
    ThrowInvalid("the positions of an array start at 1");
  }
  if (container.kind() == TypeKind::kMap || container.kind() == TypeKind::kMultiset) {
    const std::optional<Type> key = CommonType(std::vector{container.child(0), args[1]->type});
    if (!key) function.Reject(args, fmt::format("the keys are {}", container.child(0).Nullable().ToString()));
    if (key->layout() != Layout::kBytes) {
      std::vector<Field> children(container.children().begin(), container.children().end());
      children[0].type = key->WithNullable(children[0].type.nullable());
      args = {MakeCast(args[0], Type(container.kind(), std::move(children))), MakeCast(args[1], *key)};
    }
  }
  return function.Resolve(std::move(args));
}

}  // namespace

void RegisterConstructors(Registry& r) {
  r.Section("Arrays, maps and rows");
  r.Add("ROW(a, ...)", "A row of the values.").BindWith(BindRow).Vectorised(MakeRows);
  r.Add("ARRAY[a, ...]", "An array of the values.").BindWith(BindArray).Vectorised(MakeArrays);
  r.Add("MAP[key, value, ...]", "A map. The last of equal keys wins.").BindWith(BindMap).Vectorised(MakeMaps);
  r.Add("ITEM", "array[position], map[key]", "An element, counting from 1, or a key's value. NULL if there is none.")
      .BindWith(BindItem)
      .Scalar<&ElementAt>(LastChildType)
      .Scalar<&ValueOfKey>(LastChildType);
  r.Add("ELEMENT(array)", "The only element, or NULL for none.").Scalar<&OnlyElement>(LastChildType);
  r.Add("CARDINALITY(array or map)", "The number of elements.").Scalar<&CountElements>().Scalar<&CountEntries>();
}

}  // namespace millrace::functions
