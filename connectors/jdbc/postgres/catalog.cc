#include "connectors/jdbc/postgres/catalog.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors::jdbc::postgres {
namespace {

// COPY passes over rules, and refuses views and row security.
constexpr const char* kFindTable = R"(
SELECT c.oid, format('%I.%I', n.nspname, c.relname), relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = coalesce(to_regclass($1), to_regclass(quote_ident($1))))";

// `layers` goes down from each column's type, through domains and the array that may lie between them, to the type of
// its values. The outermost length or precision holds.
constexpr const char* kListColumns = R"(
WITH RECURSIVE layers(attnum, type, typmod, is_array) AS (
  SELECT attnum, atttypid, atttypmod, false FROM pg_catalog.pg_attribute
  WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT l.attnum, CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.typelem END,
         CASE WHEN l.typmod < 0 THEN t.typtypmod ELSE l.typmod END, l.is_array OR t.typtype <> 'd'
  FROM layers l JOIN pg_catalog.pg_type t ON t.oid = l.type WHERE t.typtype = 'd' OR t.typcategory = 'A')
SELECT a.attname, quote_ident(a.attname), format('%I.%I', n.nspname, v.typname), format_type(v.oid, l.typmod),
       v.typname, v.typcategory, l.is_array, quote_ident(n.nspname),
       (SELECT format('%I.%I', s.nspname, c.collname)
        FROM pg_catalog.pg_collation c JOIN pg_catalog.pg_namespace s ON s.oid = c.collnamespace
        WHERE c.oid = a.attcollation AND to_jsonb(c) ->> 'collisdeterministic' = 'false'),
       (SELECT array_position(conkey, a.attnum) FROM pg_catalog.pg_constraint
        WHERE conrelid = a.attrelid AND contype = 'p') AS place_in_key,
       (SELECT format('%I.%I', s.nspname, c.collname)
        FROM pg_catalog.pg_collation c JOIN pg_catalog.pg_namespace s ON s.oid = c.collnamespace
        WHERE c.oid = a.attcollation),
       a.attnotnull, to_jsonb(a) ->> 'attgenerated'
FROM layers l
JOIN pg_catalog.pg_attribute a ON a.attrelid = $1::oid AND a.attnum = l.attnum
JOIN pg_catalog.pg_type v ON v.oid = l.type AND v.typtype <> 'd' AND v.typcategory <> 'A'
JOIN pg_catalog.pg_namespace n ON n.oid = v.typnamespace
ORDER BY a.attnum)";

constexpr const char* kListTables =
    "SELECT oid::regclass FROM pg_catalog.pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";

bool Fits(const Type& type, const StoredColumn& column, Role role) {
  const bool is_array = type.kind() == TypeKind::kArray;
  // A string is the server's own text of any value, such as a uuid or a json.
  if (type.IsString()) return true;
  if (is_array != column.is_array) return false;
  const Type& value = is_array ? type.child(0) : type;
  if (value.IsString() || (role == Role::kSink && column.category == 'S' && !value.IsBinary())) return true;
  const bool stores_integers = column.value_type.starts_with("int");
  if (value.IsNumeric()) {
    if (column.category != 'N') return false;
    if (role == Role::kSource) return !value.IsInteger() || !column.value_type.starts_with("float");
    return !stores_integers || value.IsInteger() || (value.kind() == TypeKind::kDecimal && value.scale() == 0);
  }
  if (value.IsTimestamp()) return column.value_type.starts_with("timestamp");
  if (value.IsBinary()) return column.value_type == "bytea";
  if (value.kind() == TypeKind::kDate && role == Role::kSink && column.value_type.starts_with("timestamp")) return true;
  return column.value_type == (value.kind() == TypeKind::kDate   ? "date"
                               : value.kind() == TypeKind::kTime ? "time"
                                                                 : "bool");
}

}  // namespace

StoredTable::StoredTable(Connection& connection, const std::string& name)
    : description_(fmt::format("table {} in PostgreSQL at {}", Sample(name), connection.address())) {
  if (TrimBlanks(name).starts_with('(')) {
    throw Error(Fault::kUnsupported, "a query as option 'table-name' is not supported", "name a view instead");
  }
  const TextRows table = connection.Execute(kFindTable, {&name, 1});
  if (table.rows() == 0) {
    const std::string nearest = SuggestName(name, connection.Execute(kListTables).FirstColumn());
    throw Error(Fault::kEnvironment, "there is no " + description_, nearest.empty() ? "create it first" : nearest);
  }
  quoted_ = table.Text(0, 1);
  takes_copy_ = table.Text(0, 2) == "t";
  oid_ = table.Text(0, 0);
  const TextRows columns = connection.Execute(kListColumns, {&oid_, 1});
  std::map<int32_t, StoredColumn> key;
  for (size_t row = 0; row < columns.rows(); ++row) {
    const auto text = [&](int column) { return std::string(columns.Text(row, column)); };
    const bool is_array = text(6) == "t";
    const std::string brackets = is_array ? "[]" : "";
    columns_.push_back({.name = text(0),
                        .quoted = text(1),
                        .type = text(2) + brackets,
                        .exact_type = text(3) + brackets,
                        .value_type = text(4),
                        .category = text(5)[0],
                        .is_array = is_array,
                        .type_schema = text(7),
                        .collation = text(8),
                        .own_collation = text(10),
                        .is_nullable = text(11) != "t",
                        .is_generated = !text(12).empty()});
    if (const std::optional<int32_t> place = ParseInteger<int32_t>(text(9))) key[*place] = columns_.back();
  }
  for (const auto& [place, column] : key) primary_key_.push_back(column);
}

bool StoredTable::Exists(Connection& connection, const std::string& name) {
  return connection.Execute(kFindTable, {&name, 1}).rows() > 0;
}

const StoredColumn& StoredTable::Find(const std::string& name) const {
  for (const std::string& spelling : {name, Lowercase(name)}) {
    for (const StoredColumn& column : columns_) {
      if (column.name == spelling) return column;
    }
  }
  std::vector<std::string> names;
  for (const StoredColumn& column : columns_) names.push_back(column.name);
  throw Error(Fault::kEnvironment, fmt::format("{} has no column {}", description_, QuoteIdentifier(name)),
              SuggestName(name, names));
}

const StoredColumn& StoredTable::Match(const Field& field, Role role) const {
  const StoredColumn& column = Find(field.name);
  if (Fits(field.type, column, role)) return column;
  throw Error(Fault::kEnvironment,
              fmt::format("column {} of type {} is incompatible with its type, {}, in {}", QuoteIdentifier(field.name),
                          field.type.Nullable().ToString(), column.exact_type, description_));
}

}  // namespace millrace::connectors::jdbc::postgres
