#include "planner/binder/bind_changelog.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "planner/binder/block.h"
#include "planner/binder/table_arguments.h"
#include "planner/diagnostics.h"
#include "planner/plan/changelog/changelog_conversion.h"

namespace millrace::planner {
namespace {

constexpr std::string_view kParameters[] = {"INPUT", "OP", "OP_MAPPING"};
constexpr std::string_view kKindNames[] = {"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"};  // As in RowKind.

RowKind KindNamed(std::string_view name, SourceSpan where) {
  const auto* const found = std::ranges::find(kKindNames, name);
  if (found == std::end(kKindNames)) {
    Reject(where, fmt::format("'{}' is no kind of change", Sample(name)),
           "the kinds are INSERT, UPDATE_BEFORE, UPDATE_AFTER and DELETE");
  }
  return static_cast<RowKind>(found - kKindNames);
}

ast::Name BindCodeColumn(const ast::Expr* descriptor, const ast::Expr& call) {
  if (descriptor == nullptr) return {"op", call.span};
  const bool names_one = descriptor->IsCall("DESCRIPTOR") && descriptor->args.size() == 1 &&
                         descriptor->args[0]->kind == ast::Expr::Kind::kName &&
                         descriptor->args[0]->path.parts.size() == 1;
  if (!names_one) Reject(descriptor->span, "expected the name of one column", "write it like DESCRIPTOR(op)");
  return descriptor->args[0]->path.parts[0];
}

// The entries of op_mapping. A key may list several names between commas, and each of those gets an entry.
std::vector<std::pair<std::string, std::string>> BindMapping(const ast::Expr& written, const Environment& env) {
  const ExprPtr map = BindConstant(written, env, "op_mapping");
  const Column& value = *map->literal;
  if (map->type.kind() != TypeKind::kMap || !map->type.child(0).IsString() || !map->type.child(1).IsString() ||
      value.IsNull(0)) {
    Reject(written.span, "op_mapping must be a MAP of strings", "write it like MAP['INSERT', 'INSERT']");
  }
  std::vector<std::pair<std::string, std::string>> entries;
  for (size_t i = value.offsets()[0]; i < value.offsets()[1]; ++i) {
    if (value.child(0).IsNull(i) || value.child(1).IsNull(i)) Reject(written.span, "op_mapping cannot hold NULL");
    const std::vector<std::string> names = absl::StrSplit(std::string(value.child(0).GetBytes(i)), ',');
    for (std::string name : names) {
      absl::StripAsciiWhitespace(&name);
      if (std::ranges::any_of(entries, [&](const auto& entry) { return entry.first == name; })) {
        Reject(written.span, fmt::format("op_mapping names '{}' twice", Sample(name)));
      }
      entries.emplace_back(std::move(name), value.child(1).GetBytes(i));
    }
  }
  return entries;
}

// TO_CHANGELOG maps kinds to codes, and FROM_CHANGELOG codes to kinds.
std::vector<ChangeCode> BindCodes(const ast::Expr* mapping, bool keys_are_kinds, const Environment& env) {
  std::vector<ChangeCode> codes;
  if (mapping == nullptr) {
    for (const std::string_view name : kKindNames) codes.push_back({KindNamed(name, {}), std::string(name)});
    return codes;
  }
  for (const auto& [key, value] : BindMapping(*mapping, env)) {
    codes.push_back({KindNamed(keys_are_kinds ? key : value, mapping->span), keys_are_kinds ? value : key});
  }
  return codes;
}

NodePtr BindToChangelog(const NodePtr& input, const ast::Name& name, std::vector<ChangeCode> codes) {
  if (std::ranges::count(input->columns(), name.text, &PlanColumn::name) > 0) {
    Reject(name.span, fmt::format("the input of TO_CHANGELOG already has a column '{}'", name.text),
           "name the new one with op => DESCRIPTOR(...)");
  }
  return MakeToChangelog(input, name.text, std::move(codes));
}

NodePtr BindFromChangelog(const NodePtr& input, const ast::Name& name, std::vector<ChangeCode> codes,
                          const ast::Expr& call, const Environment& env) {
  // A view may be defined in one mode and read in the other.
  if (env.batch() && env.statement->reads_tables) {
    Reject(call.span, "FROM_CHANGELOG needs streaming mode", "SET 'execution.runtime-mode' = 'streaming'");
  }
  if (const Properties& changes = input->properties(); !changes.AppendOnly()) {
    Reject(changes.cause.where,
           fmt::format("FROM_CHANGELOG takes only inserts, but {} produces changes", changes.cause.clause));
  }
  const auto has = [&](RowKind kind) { return std::ranges::count(codes, kind, &ChangeCode::kind) > 0; };
  if (has(RowKind::kUpdateAfter) && !has(RowKind::kUpdateBefore)) {
    Reject(call.span, "op_mapping has a code for UPDATE_AFTER, and none for UPDATE_BEFORE",
           "for upserts, keep the last row of each key with ROW_NUMBER");
  }
  const Relation rows = RelationOf(input);
  const std::optional<ColumnMatch> match = FindColumn(rows, {{name}});
  if (!match) RejectColumn(rows, {{name}});
  if (const Type& type = input->columns()[match->index].type; !type.IsString()) {
    Reject(name.span, fmt::format("the column '{}' must hold the codes as strings, and is {}", name.text,
                                  type.Nullable().ToString()));
  }
  if (input->width() == 1) Reject(call.span, "the input of FROM_CHANGELOG has no column but the codes");
  return MakeFromChangelog(input, match->index, std::move(codes), env.OriginOf(call.span, call.text));
}

}  // namespace

bool IsChangelogCall(const ast::Expr& call) { return call.IsCall("TO_CHANGELOG") || call.IsCall("FROM_CHANGELOG"); }

Relation BindChangelogFunction(const ast::Expr& call, const Environment& env) {
  const std::vector<const ast::Expr*> args = ArrangeArguments(call, kParameters, 1);
  const NodePtr input = BindTableArgument(*args[0], call, env);
  if (const ast::Window& over = *args[0]->over; !over.partition_by.empty() || !over.order_by.empty()) {
    Reject(over.span, call.text + " takes no PARTITION BY or ORDER BY");
  }
  const ast::Name name = BindCodeColumn(args[1], call);
  if (call.IsCall("TO_CHANGELOG")) return RelationOf(BindToChangelog(input, name, BindCodes(args[2], true, env)));
  return RelationOf(BindFromChangelog(input, name, BindCodes(args[2], false, env), call, env));
}

}  // namespace millrace::planner
