#include "connectors/jdbc/postgres/postgres.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "connectors/jdbc/postgres/catalog.h"
#include "connectors/jdbc/postgres/values.h"
#include "connectors/jdbc/pushed_filter.h"
#include "connectors/jdbc/scan_order.h"
#include "connectors/support/fields.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "functions/casts/to_text.h"

// Statements hold only names from the server's catalog. A batch travels as one array parameter for each column, which
// `unnest` turns into the rows of a table `v`, with the columns c1, c2 and so on.
namespace millrace::connectors::jdbc::postgres {
namespace {

using Columns = std::vector<StoredColumn>;

// The pattern once for each column, with {name}, {type}, {collate} and its {number} from 1.
std::string ForEach(const Columns& columns, std::string_view pattern, std::string_view separator = ", ",
                    size_t first_number = 1) {
  std::string text;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i > 0) text += separator;
    text += fmt::format(fmt::runtime(pattern), fmt::arg("name", columns[i].quoted), fmt::arg("type", columns[i].type),
                        fmt::arg("collate", columns[i].collation.empty() ? "" : " COLLATE " + columns[i].collation),
                        fmt::arg("number", i + first_number));
  }
  return text;
}

std::string Unnested(const Columns& columns) {
  return fmt::format("unnest({}) WITH ORDINALITY AS v({}, place)", ForEach(columns, "${number}::text[]"),
                     ForEach(columns, "c{number}"));
}

std::string KeysAreEqual(const Columns& keys) { return ForEach(keys, "t.{name} = v.c{number}::{type}", " AND "); }

// The types "char" and name cut a longer text short without an error.
size_t MostBytesIn(const StoredColumn& column) {
  if (column.type_schema != "pg_catalog") return SIZE_MAX;
  if (column.value_type == "char") return 1;
  return column.value_type == "name" ? 63 : SIZE_MAX;
}

// A sink's key is compared as it would be stored: a number or a time is rounded, and a text is not cut.
StoredColumn AsStored(StoredColumn column) {
  if (MostBytesIn(column) != SIZE_MAX && !column.is_array) column.type = "pg_catalog.text";
  if (column.category == 'N' || column.category == 'D') column.type = column.exact_type;
  return column;
}

// Whether values that differ here also differ in the column.
bool KeepsApart(const Type& type, const StoredColumn& column) {
  if (type.IsInteger()) return column.value_type.starts_with("int");
  if (type.IsString())
    return column.collation.empty() && (column.type == "pg_catalog.text" || column.type == "pg_catalog.\"varchar\"");
  return false;
}

// A value is compared in a type that holds it, which the column's own might not.
StoredColumn ComparedWith(const Type& type, StoredColumn column) {
  if (MostBytesIn(column) != SIZE_MAX && !column.is_array) column.type = "pg_catalog.text";
  if (type.IsInteger()) column.type = "bigint";
  if (type.kind() == TypeKind::kDecimal) column.type = "numeric";
  if (type.kind() == TypeKind::kDouble) column.type = "double precision";
  return column;
}

// The type in which the database compares the column as the job does, or "" if there is none.
std::string_view TypeOfConstants(const Type& type, const StoredColumn& column) {
  if (column.is_array || column.type_schema != "pg_catalog") return "";
  const std::string& stored = column.value_type;
  if (type.IsString()) return stored == "text" || stored == "varchar" ? "text" : stored == "bpchar" ? "bpchar" : "";
  if (type.IsNumeric()) return stored.starts_with("int") || stored == "numeric" ? "numeric" : "";
  if (type.kind() == TypeKind::kTimestamp) return stored == "timestamp" ? "timestamp" : "";
  if (type.kind() == TypeKind::kTimestampLtz) return stored == "timestamptz" ? "timestamptz" : "";
  return type.kind() == TypeKind::kDate ? "date" : type.kind() == TypeKind::kBoolean ? "bool" : "";
}

StoredTable FindTable(Connection& connection, const std::string& name) {
  connection.Begin();
  StoredTable table(connection, name);
  connection.Commit();
  return table;
}

class Postgres final : public Database {
 public:
  Postgres(const JdbcTable& table, const Access& access, const TaskLease& lease)
      : access_(access), connection_(table.url, access.zone, lease), table_(FindTable(connection_, table.name)) {
    for (const Field& field : access.columns) columns_.push_back(table_.Match(field, access.role));
    for (const Field& field : access.keys) {
      keys_.push_back(access.role == Role::kSink ? AsStored(table_.Find(field.name))
                                                 : ComparedWith(field.type, table_.Find(field.name)));
    }
    if (table.ranges && access.role == Role::kSource) table_.Find(table.ranges->column);
    std::set<std::string> schemas;
    for (const Columns& compared : {keys_, table_.primary_key()}) {
      for (const StoredColumn& column : compared) schemas.insert(column.type_schema);
    }
    schemas.erase("pg_catalog");
    for (const std::string& schema : schemas) connection_.SearchAlso(schema);
    // Planning a statement checks the user's rights, and that a sink's key is one in the database.
    if (access.role == Role::kSource) {
      Transact(fmt::format("EXPLAIN SELECT {} FROM {} t", Selected("1"), table_.quoted()));
    } else {
      Transact("EXPLAIN " + Insert(), std::vector<std::string>(columns_.size(), "{}"));
    }
  }

  std::vector<uint32_t> LastOfEqualKeys(const ChangeBatch& keys) override {
    std::vector<uint32_t> lasts;
    if (std::ranges::equal(TypesOf(access_.keys), keys_, KeepsApart)) {
      lasts.resize(keys.rows);
      std::iota(lasts.begin(), lasts.end(), 0);
      return lasts;
    }
    const TextRows result = Transact(fmt::format("SELECT max(v.place) FROM {} GROUP BY {}", Unnested(keys_),
                                                 ForEach(keys_, "v.c{number}::{type}{collate}")),
                                     AsArrays(keys, access_.keys, access_.zone));
    for (size_t row = 0; row < result.rows(); ++row)
      lasts.push_back(ParseInteger<int32_t>(result.Text(row, 0)).value() - 1);
    return lasts;
  }

  void Append(std::span<const ChangeBatch> batches) override {
    if (!table_.takes_copy()) return Upsert(Concatenate(batches));
    for (const ChangeBatch& batch : batches) CheckLengths(batch);
    connection_.Begin();
    connection_.Execute(fmt::format("COPY {} ({}) FROM STDIN", table_.quoted(), ForEach(columns_, "{name}")));
    for (const ChangeBatch& batch : batches) {
      text_.Clear();
      AppendCopyRows(batch, access_.columns, access_.zone, text_);
      connection_.SendCopyRows(text_.view());
    }
    connection_.EndCopy();
    connection_.Commit();
  }

  void Upsert(const ChangeBatch& rows) override {
    CheckLengths(rows);
    Transact(Insert(), AsArrays(rows, access_.columns, access_.zone));
  }

  void Delete(const ChangeBatch& keys) override {
    Transact(fmt::format("DELETE FROM {} t USING {} WHERE {}", table_.quoted(), Unnested(keys_), KeysAreEqual(keys_)),
             AsArrays(keys, access_.keys, access_.zone));
  }

  void BeginScan(const ScanRequest& request) override {
    std::vector<std::string> key_names;
    for (const StoredColumn& column : table_.primary_key()) key_names.push_back(column.name);
    order_.emplace(request, std::move(key_names), table_.description());
    const Columns key = order_->is_by_key() ? table_.primary_key() : Columns();
    std::vector<std::string> parameters;
    std::string sql = fmt::format("SELECT {} FROM {} t WHERE true",
                                  Selected(key.empty() ? "1" : ForEach(key, "t.{name}")), table_.quoted());
    if (!request.column.empty()) {
      sql += fmt::format(" AND t.{0} >= $1::bigint AND t.{0} {1} $2::bigint", table_.Find(request.column).quoted,
                         request.includes_to ? "<=" : "<");
      parameters = {std::to_string(request.from), std::to_string(request.to)};
    }
    if (const std::vector<std::string>& last = request.position.last_key; !last.empty()) {
      sql += fmt::format(" AND ({}) > ({})", ForEach(key, "t.{name}"),
                         ForEach(key, "${number}::{type}", ", ", parameters.size() + 1));
      parameters.insert(parameters.end(), last.begin(), last.end());
    }
    if (!order_->is_by_all_columns()) sql += PushedConditions(access_.filters, FilterColumns(), access_.zone);
    if (!key.empty()) {
      sql += " ORDER BY " + ForEach(key, "t.{name}");
    } else if (request.is_ordered && !columns_.empty()) {
      sql += " ORDER BY " + ForEach(columns_, R"(t.{name}::text COLLATE "C")");
    }
    connection_.Begin("READ ONLY");
    connection_.Execute("DECLARE scan NO SCROLL CURSOR FOR " + sql, parameters);
    order_->PassOverRowsRead(request.position, [&](size_t rows) { return Fetch(rows); });
  }

  ChangeBatch NextRows(size_t rows, ScanPosition& position) override {
    const TextRows result = Fetch(rows);
    order_->Advance(result, position);
    if (result.rows() < rows) connection_.Commit();
    return RowsOf(result);
  }

  LookupMatches Find(const ChangeBatch& keys) override {
    const TextRows result =
        Transact(fmt::format("SELECT {} FROM {} JOIN {} t ON {} ORDER BY v.place", Selected("v.place"), Unnested(keys_),
                             table_.quoted(), KeysAreEqual(keys_)),
                 AsArrays(keys, access_.keys, access_.zone));
    LookupMatches matches{RowsOf(result), std::vector<LookupMatches::Range>(keys.rows)};
    for (size_t row = 0; row < result.rows(); ++row) {
      auto& range = matches.ranges.at(ParseInteger<int32_t>(result.Text(row, result.columns() - 1)).value() - 1);
      if (range.end == 0) range.begin = row;
      range.end = row + 1;
    }
    return matches;
  }

 private:
  TextRows Transact(const std::string& sql, std::span<const std::string> parameters = {}) {
    connection_.Begin();
    TextRows result = connection_.Execute(sql, parameters);
    connection_.Commit();
    return result;
  }

  void CheckLengths(const ChangeBatch& rows) const {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const size_t most = MostBytesIn(columns_[i]);
      const Column& column = *rows.columns[i];
      const Column& texts = column.type().kind() == TypeKind::kArray ? column.child(0) : column;
      if (most == SIZE_MAX || !texts.type().IsString() || columns_[i].is_array != (&texts != &column)) continue;
      for (size_t row = 0; row < texts.size(); ++row) {
        if (texts.IsNull(row) || texts.GetBytes(row).size() <= most) continue;
        throw Error(Fault::kData,
                    fmt::format("column {}: '{}' is too long for type {} in {}", columns_[i].quoted,
                                Sample(texts.GetBytes(row)), columns_[i].exact_type, table_.description()));
      }
    }
  }

  TextRows Fetch(size_t rows) { return connection_.Execute(fmt::format("FETCH {} FROM scan", rows)); }

  std::vector<FilterColumn> FilterColumns() const {
    std::vector<FilterColumn> filtered;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Type& type = access_.columns[i].type;
      // A ROW of NULLs IS NULL there, and a decimal with too many digits is read as NULL.
      filtered.push_back({.quoted = "t." + columns_[i].quoted,
                          .keeps_nulls = columns_[i].category != 'C' && type.kind() != TypeKind::kDecimal});
      const std::string_view cast = TypeOfConstants(type, columns_[i]);
      if (cast.empty()) continue;
      filtered.back().literal = [this, cast](const Column& value) {
        Buffer text;
        if (value.type().IsString()) return fmt::format("{}::{}", connection_.Literal(value.GetBytes(0)), cast);
        functions::AppendScalarText(value, 0, value.type(), {}, text);
        const bool is_whole = value.type().IsInteger();  // An index of integers is of no use for a numeric.
        return fmt::format("{}::{}", connection_.Literal(text.view()), is_whole ? "bigint" : cast);
      };
    }
    return filtered;
  }

  // The columns, and then one or more others.
  std::string Selected(const std::string& others) const { return ForEach(columns_, "t.{name}, ", "") + others; }

  std::string Insert() const {
    const std::string insert =
        fmt::format("INSERT INTO {} ({}) SELECT {} FROM {}", table_.quoted(), ForEach(columns_, "{name}"),
                    ForEach(columns_, "v.c{number}::{type}"), Unnested(columns_));
    if (keys_.empty()) return insert;
    Columns others;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!FindField(access_.keys, access_.columns[i].name)) others.push_back(columns_[i]);
    }
    return fmt::format("{} ON CONFLICT ({}) DO {}", insert, ForEach(keys_, "{name}"),
                       others.empty() ? "NOTHING" : "UPDATE SET " + ForEach(others, "{name} = excluded.{name}"));
  }

  ChangeBatch RowsOf(const TextRows& result) const {
    std::vector<Column> columns = MakeColumns(TypesOf(access_.columns));
    for (size_t i = 0; i < columns.size(); ++i) {
      for (size_t row = 0; row < result.rows(); ++row) {
        if (result.IsNull(row, i)) {
          columns[i].AppendNull();
        } else {
          AppendValue(result.Text(row, i), access_.columns[i].name, access_.zone, columns[i]);
        }
      }
    }
    return TakeBatch(columns, result.rows());
  }

  const Access access_;
  Connection connection_;
  const StoredTable table_;
  Columns columns_;
  Columns keys_;
  std::optional<ScanOrder> order_;  // Of the scan that is under way.
  Buffer text_;
};

}  // namespace

std::unique_ptr<Database> Connect(const JdbcTable& table, const Access& access, const TaskLease& lease) {
  return std::make_unique<Postgres>(table, access, lease);
}

}  // namespace millrace::connectors::jdbc::postgres
