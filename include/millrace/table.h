#pragma once

#include "descriptor.h"
#include "expression.h"
#include "functions.h"
#include "result.h"

namespace millrace::inline v1 {

class GroupedTable;

// A query that has not run. It is planned when it is executed or explained, with the settings, tables and functions
// of that moment. Immutable: each builder gives a new one.
class Table {
 public:
  using Expressions = std::vector<Expression>;

  Table Select(const Expressions& items) const;
  Table Where(const Expression& condition) const;
  GroupedTable GroupBy(const Expressions& keys) const;
  Table Distinct() const;

  // A name by which Col(table, column) finds its columns, up to the next Select. It may rename them too.
  Table As(std::string_view alias, const std::vector<std::string>& columns = {}) const;
  Table Join(const Table& right, const Expression& condition) const { return Joined("INNER", right, condition); }
  Table LeftJoin(const Table& right, const Expression& condition) const { return Joined("LEFT", right, condition); }
  Table RightJoin(const Table& right, const Expression& condition) const { return Joined("RIGHT", right, condition); }
  Table FullJoin(const Table& right, const Expression& condition) const { return Joined("FULL", right, condition); }
  // Adds the columns of a table function's rows.
  Table JoinLateral(const Expression& call) const;
  Table UnionAll(const Table& other) const;

  Table OrderBy(const Expressions& keys) const;
  Table Limit(uint64_t rows) const;

  TableResult Execute() const;
  // Starts an INSERT, and does not wait for it.
  TableResult ExecuteInsert(std::string_view table, bool overwrite = false) const;
  TableResult ExecuteInsert(const TableDescriptor& sink, bool overwrite = false) const;
  std::string Explain() const;

  const std::string& sql() const { return sql_; }

 private:
  friend class GroupedTable;
  friend class StatementSet;
  friend class TableEnvironment;
  template <typename>
  friend class DataStream;

  // All the rows of what stands after FROM for which the condition, if there is one, holds.
  Table(std::shared_ptr<detail::Connection> connection, std::string from, std::string condition = {});
  static Table OfQuery(std::shared_ptr<detail::Connection> connection, std::string sql);

  // The query with this select list.
  std::string Selecting(std::string_view items) const;
  // As one item of a FROM clause.
  std::string Operand() const;
  Table Joined(std::string_view kind, const Table& right, const Expression& condition) const;
  // The columns of a C++ row.
  Table Shaped(const detail::ArrowType& row, bool by_name) const;
  // The rows that a table function gives for each row, which it takes as its one argument.
  Table FlatMapped(const Function& function) const;

  std::shared_ptr<detail::Connection> connection_;
  std::string from_;
  std::string condition_;
  std::string sql_;
  std::string alias_;  // The name under which all that `from_` holds is known.
  bool is_join_ = false;
  bool is_sorted_ = false;
};

class GroupedTable {
 public:
  // The keys and aggregates.
  Table Select(const Table::Expressions& items) const;

 private:
  friend class Table;
  GroupedTable(Table table, std::string keys) : table_(std::move(table)), keys_(std::move(keys)) {}

  Table table_;
  std::string keys_;
};

// Several INSERTs as one job, which reads what they have in common once.
class StatementSet {
 public:
  StatementSet& AddInsertSql(std::string_view insert);
  StatementSet& AddInsert(std::string_view table, const Table& rows, bool overwrite = false);
  StatementSet& AddInsert(const TableDescriptor& sink, const Table& rows, bool overwrite = false);

  TableResult Execute() const;
  std::string Explain() const;

 private:
  friend class TableEnvironment;
  explicit StatementSet(std::shared_ptr<detail::Connection> connection) : connection_(std::move(connection)) {}

  std::string sql() const;

  std::shared_ptr<detail::Connection> connection_;
  std::string inserts_;
};

}  // namespace millrace::inline v1
