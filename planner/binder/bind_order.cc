#include <fmt/core.h>

#include "core/number_text.h"
#include "planner/binder/binder.h"
#include "planner/diagnostics.h"

namespace millrace::planner {

bool IsSorted(const ast::Query& query, QueryUse use) {
  return query.limit || query.offset > 0 || (use == QueryUse::kResult && !query.order_by.empty());
}

ExprList BindOrderValues(const ast::Query& query, Block& block) {
  const bool in_select = block.select != nullptr;
  const Clause clause{"ORDER BY", in_select, in_select, in_select, Clause::Aliases::kBeforeColumns};
  ExprList values;
  for (const ast::OrderItem& item : query.order_by) {
    const ast::Expr& written = *item.value;
    const auto position = written.kind == ast::Expr::Kind::kNumber ? ParseInteger<int64_t>(written.text) : std::nullopt;
    if (position && (*position < 1 || *position > std::ssize(block.items))) {
      Reject(written.span, fmt::format("the query has no column {}", *position),
             fmt::format("positions run from 1 to {}", block.items.size()));
    }
    values.push_back(position ? block.items[*position - 1].value : BindExpr(written, block, clause));
    const TypeKind kind = values.back()->type.kind();
    if (kind == TypeKind::kMap || kind == TypeKind::kMultiset) {
      Reject(written.span, fmt::format("values of type {} have no order", values.back()->type.Nullable().ToString()));
    }
  }
  return values;
}

NodePtr OrderAndLimit(NodePtr input, const ColumnList& keys, const ast::Query& query, const Environment& env) {
  std::vector<SortKey> order;
  for (size_t i = 0; i < keys.size(); ++i) {
    order.push_back(
        {keys[i], {.descending = query.order_by[i].descending, .nulls_last = query.order_by[i].nulls_last}});
  }
  if (!env.batch() && !order.empty() && env.statement->reads_tables) {
    RefuseUnsupported(query.order_span, "ORDER BY in streaming mode",
                      "for bounded input, SET 'execution.runtime-mode' = 'batch'");
  }
  return MakeSort(std::move(input), std::move(order), {query.offset, query.limit},
                  env.OriginOf(query.order_span, "").where);
}

}  // namespace millrace::planner
