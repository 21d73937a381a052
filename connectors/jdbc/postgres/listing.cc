#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/jdbc/postgres/catalog.h"
#include "connectors/jdbc/postgres/postgres.h"

// What the jdbc catalog shows of a database.
namespace millrace::connectors::jdbc::postgres {
namespace {

// A type that SQL lacks is read as its text.
Type SqlTypeOfValues(const StoredColumn& column) {
  const std::map<std::string_view, Type> plain{
      {"bool", Type::Boolean()}, {"int2", Type::SmallInt()}, {"int4", Type::Int()},    {"int8", Type::BigInt()},
      {"float4", Type::Float()}, {"float8", Type::Double()}, {"bytea", Type::Bytes()}, {"date", Type::Date()}};
  if (column.type_schema != "pg_catalog") return Type::String();
  if (plain.contains(column.value_type)) return plain.at(column.value_type);
  int size = -1;
  int scale = 0;
  if (!RE2::PartialMatch(column.exact_type, R"(\((\d+),(-?\d+)\))", &size, &scale)) {
    RE2::PartialMatch(column.exact_type, R"(\((\d+)\))", &size);
  }
  if (column.value_type == "timestamp") return Type::Timestamp(size < 0 ? 6 : size);
  if (column.value_type == "timestamptz") return Type::TimestampLtz(size < 0 ? 6 : size);
  if (column.value_type == "time") return Type::Time(size < 0 ? 3 : std::min(size, 3));
  if (column.value_type == "varchar" && size > 0) return Type::Varchar(size);
  if (column.value_type == "bpchar" && size > 0) return Type::Char(size);
  if (column.value_type != "numeric") return Type::String();
  if (size < 0) return Type::Decimal(Type::kMaxDecimalPrecision, 18);  // As in Flink.
  return size <= Type::kMaxDecimalPrecision && scale >= 0 && scale <= size ? Type::Decimal(size, scale)
                                                                           : Type::String();
}

}  // namespace

std::vector<std::string> ListDatabases(Session& session) {
  return session.Query("SELECT datname FROM pg_catalog.pg_database WHERE datallowconn AND NOT datistemplate")
      .FirstColumn();
}

std::vector<std::string> ListTables(Session& session) {
  return session
      .Query(
          "SELECT format('%I.%I', nspname, relname) FROM pg_catalog.pg_class "
          "JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace "
          "WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'")
      .FirstColumn();
}

std::optional<ExternalTable> DescribeTable(Session& session, const std::string& name) {
  auto& connection = static_cast<Connection&>(session);
  if (!StoredTable::Exists(connection, name)) return std::nullopt;
  const StoredTable stored(connection, name);
  ExternalTable table;
  for (const StoredColumn& column : stored.columns()) {
    const Type type = column.is_array ? Type::Array(SqlTypeOfValues(column)) : SqlTypeOfValues(column);
    table.columns.push_back({{column.name, type.WithNullable(column.is_nullable)}});
  }
  for (const StoredColumn& column : stored.primary_key()) table.primary_key.push_back(column.name);
  return table;
}

}  // namespace millrace::connectors::jdbc::postgres
