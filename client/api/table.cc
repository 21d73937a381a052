#include <fmt/format.h>

#include "client/api/connection.h"
#include "client/api/sql_text.h"

namespace millrace::inline v1 {
namespace {

std::string InsertSql(std::string_view table, const Table& rows, bool overwrite) {
  return fmt::format("INSERT {} {}\n{}", overwrite ? "OVERWRITE" : "INTO", detail::QuotePath(table), rows.sql());
}

std::vector<std::string> FieldNames(const ArrowSchema& row) {
  std::vector<std::string> names;
  for (const ArrowSchema* field : std::span(row.children, row.n_children)) names.emplace_back(field->name);
  return names;
}

}  // namespace

Table::Table(std::shared_ptr<detail::Connection> connection, std::string from, std::string condition)
    : connection_(std::move(connection)),
      from_(std::move(from)),
      condition_(std::move(condition)),
      sql_(Selecting("*")) {}

Table Table::OfQuery(std::shared_ptr<detail::Connection> connection, std::string sql) {
  Table table(std::move(connection), fmt::format("({})", sql));
  table.sql_ = std::move(sql);
  return table;
}

std::string Table::Selecting(std::string_view items) const {
  return fmt::format("SELECT {}\nFROM {}{}", items, from_, condition_.empty() ? "" : "\nWHERE " + condition_);
}

std::string Table::Operand() const {
  if (condition_.empty()) return from_;
  return fmt::format("({}){}", sql_, alias_.empty() ? "" : " AS " + alias_);
}

Table Table::Select(const Expressions& items) const { return OfQuery(connection_, Selecting(detail::ListOf(items))); }
Table Table::Distinct() const { return OfQuery(connection_, Selecting("DISTINCT *")); }
GroupedTable Table::GroupBy(const Expressions& keys) const {
  return {*this, keys.empty() ? "()" : detail::ListOf(keys)};
}

Table GroupedTable::Select(const Table::Expressions& items) const {
  return Table::OfQuery(table_.connection_, table_.Selecting(detail::ListOf(items)) + "\nGROUP BY " + keys_);
}

Table Table::Where(const Expression& condition) const {
  Table table(connection_, from_,
              fmt::format("{}({})", condition_.empty() ? "" : condition_ + " AND ", condition.sql()));
  table.alias_ = alias_;
  table.is_join_ = is_join_;
  return table;
}

Table Table::As(std::string_view alias, const std::vector<std::string>& columns) const {
  const std::string names = columns.empty() ? "" : fmt::format(" ({})", detail::QuoteNames(columns));
  Table table(connection_, fmt::format("({}) AS {}{}", sql_, QuoteIdentifier(alias), names));
  table.alias_ = QuoteIdentifier(alias);
  return table;
}

Table Table::Joined(std::string_view kind, const Table& right, const Expression& condition) const {
  const std::string operand = right.is_join_ ? fmt::format("({})", right.sql_) : right.Operand();
  Table table(connection_, fmt::format("{}\n{} JOIN {} ON {}", Operand(), kind, operand, condition.sql()));
  table.is_join_ = true;
  return table;
}

Table Table::JoinLateral(const Expression& call) const {
  Table table(connection_, fmt::format("{}\nCROSS JOIN LATERAL TABLE({})", Operand(), call.sql()));
  table.is_join_ = true;
  return table;
}

Table Table::UnionAll(const Table& other) const {
  return OfQuery(connection_, fmt::format("{}\nUNION ALL\n({})", Selecting("*"), other.sql_));
}

Table Table::OrderBy(const Expressions& keys) const {
  Table table = OfQuery(connection_, Selecting("*") + "\nORDER BY " + detail::ListOf(keys));
  table.is_sorted_ = true;
  return table;
}

Table Table::Limit(uint64_t rows) const {
  return OfQuery(connection_, fmt::format("{}\nLIMIT {}", is_sorted_ ? sql_ : Selecting("*"), rows));
}

Table Table::Shaped(const detail::ArrowType& row, bool by_name) const {
  std::vector<std::string> names;
  for (const detail::ArrowType& field : row.children) names.push_back(field.name);
  return by_name ? OfQuery(connection_, Selecting(detail::QuoteNames(names))) : As("stream", names);
}

Table Table::FlatMapped(const Function& function) const {
  const std::string name = connection_->NewName(function.abi().name);
  connection_->CreateFunction(name, function);
  return OfQuery(
      connection_,
      fmt::format("SELECT `output`.*\nFROM ({}) AS `input`,\nLATERAL TABLE({}(ROW({}))) AS `output` ({})", sql_,
                  QuoteIdentifier(name), detail::QuoteNames(FieldNames(*function.abi().arguments->children[0])),
                  detail::QuoteNames(FieldNames(*function.abi().result->children[0]))));
}

TableResult Table::Execute() const { return connection_->Execute(sql_); }
std::string Table::Explain() const { return connection_->Explain(sql_); }

TableResult Table::ExecuteInsert(std::string_view table, bool overwrite) const {
  return connection_->Execute(InsertSql(table, *this, overwrite));
}
TableResult Table::ExecuteInsert(const TableDescriptor& sink, bool overwrite) const {
  return ExecuteInsert(connection_->CreateUnnamedTable(sink), overwrite);
}

StatementSet& StatementSet::AddInsertSql(std::string_view insert) {
  inserts_ += detail::OneStatement(insert) + ";\n";
  return *this;
}
StatementSet& StatementSet::AddInsert(std::string_view table, const Table& rows, bool overwrite) {
  return AddInsertSql(InsertSql(table, rows, overwrite));
}
StatementSet& StatementSet::AddInsert(const TableDescriptor& sink, const Table& rows, bool overwrite) {
  return AddInsert(connection_->CreateUnnamedTable(sink), rows, overwrite);
}

std::string StatementSet::sql() const {
  if (inserts_.empty()) throw TableException("the statement set has no INSERT");
  return fmt::format("STATEMENT SET BEGIN\n{}END", inserts_);
}

TableResult StatementSet::Execute() const { return connection_->Execute("EXECUTE " + sql()); }
std::string StatementSet::Explain() const { return connection_->Explain(sql()); }

}  // namespace millrace::inline v1
