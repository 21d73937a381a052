#include <fmt/format.h>

#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

// The collection whose elements are the call's rows.
ExprPtr BindCollection(const ast::Expr& call, Block& block) {
  ExprList args = BindArguments(call, block, {.name = "a table function"});
  ResolveSubqueries(block, args);
  if (call.text != "UNNEST") return block.env.functions().BindTable(call, std::move(args));
  if (args.size() != 1 || args[0]->type.layout() != Layout::kList) {
    Reject(call.span, "UNNEST takes one ARRAY, MAP or MULTISET", "for several, join one UNNEST after another");
  }
  return args[0];
}

}  // namespace

Relation BindTableFunction(const ast::TableRef& table, const Relation& left, bool pads, const Environment& env) {
  Block block(env, left);
  const ExprPtr collection = Locating(table.span, [&] { return BindCollection(*table.call, block); });
  ColumnAppender before(block.input.node);
  const uint32_t column = before.Add(collection);
  const NodePtr input = before.Finish();
  const NodePtr node = MakeUnnest(input, column, pads);

  Relation result{.correlation = block.input.correlation};
  ColumnAppender after(node);
  const ExprPtr element = node->Ref(input->width());
  if (collection->type.kind() == TypeKind::kMap) {
    result.scope = {{.name = "KEY", .index = element->index}, {.name = "VALUE", .index = element->index + 1}};
  } else if (element->type.kind() == TypeKind::kRow) {
    for (const Field& field : element->type.children()) {
      result.scope.push_back({.name = field.name, .index = after.Add(MakeFieldAccess(element, result.scope.size()))});
    }
  } else {
    result.scope = {{.name = table.alias ? table.alias->text : "EXPR$0", .index = element->index}};
  }
  if (table.with_ordinality) {
    result.scope.push_back({.name = "ORDINALITY", .index = static_cast<uint32_t>(node->width() - 1)});
  }
  result.node = after.Finish();
  return result;
}

}  // namespace millrace::planner
