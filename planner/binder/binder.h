#pragma once

#include "connectors/table.h"
#include "planner/binder/block.h"
#include "planner/binder/hints.h"
#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/join/join.h"

// From syntax to plan nodes: names are resolved, expressions typed, and subqueries turned into joins.
namespace millrace::planner {

// What the reader of a query's rows makes of them.
enum class QueryUse : uint8_t {
  kResult,  // The statement's result. Anywhere else an ORDER BY without a limit has no effect.
  kTable,
  kScalar,  // As a value, so that a row of NULL is as good as no row.
};

// bind_query.cc
Relation BindQuery(const ast::Query& query, const Environment& env, QueryUse use);
// A relation that must not read an outer query, as a node. `clause` names the reason.
NodePtr Uncorrelated(const Relation& relation, SourceSpan where, std::string_view clause);
NodePtr OneEmptyRow();

// bind_select.cc
Relation BindSelect(const ast::Query& query, const Environment& env, QueryUse use);

// bind_order.cc
bool IsSorted(const ast::Query& query, QueryUse use);
// The values of ORDER BY, which may name the block's items or give their positions.
ExprList BindOrderValues(const ast::Query& query, Block& block);
std::vector<SortKey> SortKeysOf(const ast::Query& query, const ColumnList& keys);
// Sorts by the columns `keys`, one for each item of ORDER BY, and applies the limit. A partition requires a limit,
// which then applies to each of its values.
NodePtr OrderAndLimit(NodePtr input, const ColumnList& keys, const ColumnList& partition, const ast::Query& query,
                      const Environment& env);

// bind_set_operation.cc
Relation BindSetOperation(const ast::Query& query, const Environment& env);
Relation BindValues(const ast::Query& query, const Environment& env);

// bind_from.cc. `hints` are those of the SELECT.
Relation BindFrom(const ast::TableRef& table, const Environment& env, std::span<const ast::Hint> hints);

// bind_join.cc
Relation BindJoin(const ast::TableRef& join, const Environment& env, std::span<const ast::Hint> hints);
JoinOptions JoinOptionsFor(JoinKind kind, const Environment& env, Origin origin);

// bind_temporal_join.cc. A join whose right side is FOR SYSTEM_TIME AS OF.
NodePtr JoinVersions(const ast::TableRef& join, const Relation& left, const NodePtr& right, ExprList conditions,
                     const Environment& env, std::span<const ast::Hint> hints);

// bind_table_function.cc. Adds the function's columns to `left`, whose columns the call may read, and leaves only the
// new ones in scope. With `pads`, a row for which the function gives nothing is kept.
Relation BindTableFunction(const ast::TableRef& table, const Relation& left, bool pads, const Environment& env);

// bind_lookup_join.cc. Gives nothing unless the right side is a table that its connector can look up.
NodePtr TryLookupJoin(const ast::TableRef& syntax, const Relation& left, const NodePtr& right, ExprList conditions,
                      const Environment& env, std::span<const ast::Hint> hints);

// bind_match.cc
Relation BindMatchRecognize(const ast::TableRef& table, const Environment& env);

// bind_table.cc
NodePtr BindTable(const CatalogEntry& table, std::span<const ast::Hint> hints, SourceSpan where,
                  const Environment& env);
// The table as its connector sees it, with the options of any OPTIONS hint.
TableDefinition DefinitionOf(const CatalogEntry& table, std::span<const ast::Hint> hints);
// The connector's entry for a metadata column. `verb` is "read" or "written".
const Field& FindMetadata(const ast::ColumnDefinition& column, std::span<const Field> offered, std::string_view verb);
// The value of each column, given a node with a column for each that is not computed.
std::vector<Projection> BindColumns(const ast::Schema& schema, const NodePtr& stored, const Environment& env);
// The watermark, over all the columns of the schema, whose types must be known.
ExprPtr BindWatermark(const ast::Schema& schema, const Environment& env);

// bind_insert.cc
NodePtr BindInsert(const ast::Insert& insert, const CatalogEntry& table, const Relation& rows, const Environment& env);

}  // namespace millrace::planner
