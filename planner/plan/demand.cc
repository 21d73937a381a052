#include "planner/plan/demand.h"

#include "core/check.h"
#include "planner/plan/expr_tools.h"

namespace millrace::planner {

void Usage::Add(const Usage& other) {
  used = used || other.used;
  whole = whole || other.whole;
  if (fields.size() < other.fields.size()) fields.resize(other.fields.size());
  for (size_t i = 0; i < other.fields.size(); ++i) fields[i].Add(other.fields[i]);
}

Type Usage::Narrow(const Type& type) const {
  if (whole || type.kind() != TypeKind::kRow || type.children().empty()) return type;
  std::vector<Field> kept;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].used) kept.push_back({type.children()[i].name, fields[i].Narrow(type.child(i))});
  }
  if (kept.empty()) kept.push_back(type.children()[0]);
  return type.WithChildren(std::move(kept));
}

void Demand::Add(const Demand& other) {
  columns.resize(other.columns.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i].Add(other.columns[i]);
  watermarks = watermarks || other.watermarks;
}

void Demand::AddColumns(const ColumnList& whole_columns) {
  for (const uint32_t column : whole_columns) {
    CHECK(column < columns.size(), "a node reads a column that its input lacks");
    columns[column] = Usage::Whole();
  }
}

void Demand::AddExpr(const ExprPtr& expr, const Usage& usage) {
  if (!expr) return;
  if (expr->kind == Expr::Kind::kColumn) {
    CHECK(expr->index < columns.size(), "an expression reads a column that its input lacks");
    columns[expr->index].Add(usage);
  } else if (expr->kind == Expr::Kind::kField) {
    Usage row{.used = true, .fields = std::vector<Usage>(expr->index)};
    row.fields.push_back(usage);
    AddExpr(expr->args[0], row);
  } else if (IsCall(*expr, "IS NULL") || IsCall(*expr, "IS NOT NULL")) {
    AddExpr(expr->args[0], {.used = true});
  } else {
    watermarks = watermarks || IsCall(*expr, "CURRENT_WATERMARK");
    for (const ExprPtr& arg : expr->args) AddExpr(arg);
  }
}

ColumnList Demand::UsedColumns() const {
  ColumnList used;
  for (uint32_t i = 0; i < columns.size(); ++i) {
    if (columns[i].used) used.push_back(i);
  }
  return used;
}

ColumnList Demand::Positions() const {
  ColumnList positions;
  uint32_t next = 0;
  for (const Usage& column : columns) positions.push_back(column.used ? next++ : kNoColumn);
  return positions;
}

}  // namespace millrace::planner
