#pragma once

#include "planner/binder/bind_window.h"
#include "planner/binder/binder.h"
#include "planner/plan/aggregate/aggregate.h"

namespace millrace::planner {

// The GROUP BY clause of a block.
class Grouping {
 public:
  // Binds the keys. This comes before the select list, whose types depend on them.
  explicit Grouping(Block& block);

  // Whether the block aggregates, once all its expressions are bound.
  bool IsNeeded() const;
  // Replaces the block's input by its groups, and rewrites `values` to read those. Throws for a value that is neither
  // grouped nor aggregated.
  void Aggregate(ExprList& values, QueryUse use);

 private:
  using Sets = std::vector<ColumnList>;  // Each set lists positions in `keys_`.

  void AddWindow(const ast::Expr& call);
  uint32_t AddKey(const ast::Expr& key);
  Sets BindSets(const ast::Expr& item);
  NodePtr ExpandSets(const NodePtr& input, ColumnList& keys) const;
  std::vector<int32_t> EmptySets() const;
  bool NeedsRowForNoInput(const ExprList& values, QueryUse use) const;
  NodePtr NumberPaddedRows(const NodePtr& groups) const;
  ExprPtr GroupingBits(const Expr& marker) const;
  ExprPtr Lift(const ExprPtr& value) const;

  Block& block_;
  Origin origin_;
  ExprList keys_;          // As the select list would write them.
  ExprList key_operands_;  // The keys, or columns that hold them already.
  Sets sets_;
  std::optional<GroupWindow> window_;
  // What the groups have, once they are made.
  ExprList key_values_;
  ExprList call_values_;
  ExprPtr set_number_;
};

// Removes repeated rows.
Relation Distinct(const Relation& input, const Environment& env, Origin origin);

}  // namespace millrace::planner
