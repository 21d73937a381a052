#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "planner/parser/ast.h"
#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/basic/calc.h"

namespace millrace::planner {

// A column of a node, under the names by which SQL can reach it.
struct ScopeColumn {
  std::vector<std::string> table;  // An alias, the three parts of a table's name, or nothing.
  std::string name;
  uint32_t index = 0;
  bool qualified_only = false;  // A column that USING has merged with its partner.
  bool is_in_star = true;
};

// A node with names for its columns. It may have further columns, which only the binder knows of.
struct Relation {
  NodePtr node;
  std::vector<ScopeColumn> scope;
  // In a subquery, conditions on the node's columns and those of the outer query. They are not applied yet, and become
  // conditions of the join with that query.
  ExprList correlation;
  // The keys of the query's own ORDER BY, as positions in scope. One that is not selected lies beyond them.
  std::vector<SortKey> order;

  ExprPtr Ref(size_t position) const { return node->Ref(scope[position].index); }
  std::vector<Field> Fields() const;
};

// A relation with all of a node's columns, under their own names.
Relation RelationOf(NodePtr node, const std::vector<std::string>& table = {});
// A node with just the columns in scope, under their names. Requires that there is no correlation.
NodePtr NodeOf(const Relation& relation);
// Gives the relation an alias and its columns new names. Either may be absent.
void Rename(Relation& relation, const std::optional<ast::Name>& alias, std::span<const ast::Name> columns);
// The projections, in scope, and after them the columns that the correlation reads.
Relation ProjectRelation(const Relation& input, std::vector<Projection> projections);
// The columns that the correlation reads, each once.
ColumnList CorrelatedColumns(const Relation& relation);
// Moves the correlation to a node in which its columns are those from `first` on.
ExprList MoveCorrelation(const Relation& relation, const Node& to, uint32_t first);

// A column that the first `parts` of a path name. The other parts are fields.
struct ColumnMatch {
  uint32_t index = 0;
  size_t parts = 0;
};
// Throws if the name is ambiguous.
std::optional<ColumnMatch> FindColumn(const Relation& relation, const ast::Path& path);
[[noreturn]] void RejectColumn(const Relation& relation, const ast::Path& path);
// What `*` or `table.*` stands for. Nothing if no table has the name.
std::vector<ScopeColumn> ColumnsOfTable(const Relation& relation, std::span<const ast::Name> table);

ExprPtr AccessField(ExprPtr row, const ast::Name& field);

}  // namespace millrace::planner
