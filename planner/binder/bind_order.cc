#include <fmt/format.h>

#include "core/settings/query_settings.h"
#include "core/text/number_text.h"
#include "planner/binder/binder.h"
#include "planner/diagnostics.h"
#include "planner/plan/order/top_n.h"

namespace millrace::planner {

bool IsSorted(const ast::Query& query, QueryUse use) {
  return query.limit || query.offset > 0 || (use == QueryUse::kResult && !query.order_by.empty());
}

void CheckOrderable(const Type& type, SourceSpan where) {
  if (type.kind() == TypeKind::kMap || type.kind() == TypeKind::kMultiset || type.HoldsVariant() ||
      type.HoldsBitmap()) {
    Reject(where, fmt::format("values of type {} have no order", type.Nullable().ToString()));
  }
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
    CheckOrderable(values.back()->type, written.span);
  }
  return values;
}

std::vector<SortKey> SortKeysOf(const ast::Query& query, const ColumnList& keys) {
  std::vector<SortKey> order;
  for (size_t i = 0; i < keys.size(); ++i) {
    order.push_back(
        {keys[i], {.descending = query.order_by[i].descending, .nulls_last = query.order_by[i].nulls_last}});
  }
  return order;
}

NodePtr OrderAndLimit(NodePtr input, const ColumnList& keys, const ColumnList& partition, const ast::Query& query,
                      const Environment& env) {
  std::vector<SortKey> order = SortKeysOf(query, keys);
  RowRange range{query.offset, query.limit};
  const int64_t default_limit = env.statement->settings.Get(setting::kSortDefaultLimit);
  if (env.batch() && !query.limit && query.offset == 0 && default_limit > 0) range.limit = default_limit;
  if (partition.empty() && order.empty() && input->properties().AppendOnly()) return MakeLimit(std::move(input), range);
  if (partition.empty() && env.batch()) return MakeSort(std::move(input), std::move(order), range);
  if (query.limit == 0) return MakeValues(input->columns(), {});

  const RowOrder whole{partition, std::move(order), env.batch()};
  if (query.limit) {
    return MakeTopN(std::move(input), {.order = whole,
                                       .offset = query.offset,
                                       .limit = query.offset + std::min(*query.limit, UINT64_MAX - query.offset),
                                       .ttl_millis = env.StateTtl(),
                                       .origin = env.OriginOf(query.order_span, "ORDER BY with LIMIT")});
  }
  if (whole.ClockOver(*input) == RowOrder::Clock::kNone && env.statement->reads_tables) {
    Reject(query.order_span,
           "a stream has no end, so without a LIMIT it can be sorted only by an ascending time attribute, and only if "
           "it is never updated",
           "add a LIMIT, or for bounded input SET 'execution.runtime-mode' = 'batch'");
  }
  NodePtr sorted = MakeTimeSort(std::move(input), whole.keys);
  return query.offset == 0 ? sorted : MakeLimit(std::move(sorted), range);
}

}  // namespace millrace::planner
