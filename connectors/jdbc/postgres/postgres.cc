#include "connectors/jdbc/postgres/postgres.h"

#include <fmt/format.h>

#include "connectors/fields.h"
#include "connectors/jdbc/postgres/catalog.h"
#include "connectors/jdbc/postgres/values.h"
#include "core/number_text.h"

// Statements hold only names from the server's catalog. A batch travels as one array parameter for each column, which
// `unnest` turns into the rows of a table `v`, with the columns c1, c2 and so on.
namespace millrace::connectors::jdbc::postgres {
namespace {

using Columns = std::vector<StoredColumn>;

// The pattern once for each column, with {name}, {type} and its {number} from 1.
std::string ForEach(const Columns& columns, std::string_view pattern, std::string_view separator = ", ",
                    size_t first_number = 1) {
  std::string text;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (i > 0) text += separator;
    text += fmt::format(fmt::runtime(pattern), fmt::arg("name", columns[i].quoted), fmt::arg("type", columns[i].type),
                        fmt::arg("number", i + first_number));
  }
  return text;
}

std::string Unnested(const Columns& columns) {
  return fmt::format("unnest({}) WITH ORDINALITY AS v({}, place)", ForEach(columns, "${number}::text[]"),
                     ForEach(columns, "c{number}"));
}

std::string KeysAreEqual(const Columns& keys) { return ForEach(keys, "t.{name} = v.c{number}::{type}", " AND "); }

// A number is compared in a type that holds it, which the column's own might not.
StoredColumn ComparedWith(const Type& type, StoredColumn column) {
  if (type.IsInteger()) column.type = "bigint";
  if (type.kind() == TypeKind::kDecimal) column.type = "numeric";
  if (type.kind() == TypeKind::kDouble) column.type = "double precision";
  return column;
}

class Postgres final : public Database {
 public:
  Postgres(const JdbcTable& table, const Access& access, const Lease& lease)
      : access_(access), connection_(table.url, lease), table_(connection_, table.name) {
    for (const Field& field : access.columns) columns_.push_back(table_.Match(field, access.role));
    for (const Field& field : access.keys) {
      keys_.push_back(access.role == Role::kSink ? table_.Find(field.name)
                                                 : ComparedWith(field.type, table_.Find(field.name)));
    }
    if (table.ranges && access.role == Role::kSource) table_.Find(table.ranges->column);
    // Planning a statement checks the user's rights, and that a sink's key is one in the database.
    if (access.role == Role::kSource) {
      connection_.Execute(fmt::format("EXPLAIN SELECT {} FROM {} t", Selected("1"), table_.quoted()));
    } else {
      connection_.Execute("EXPLAIN " + Insert(), std::vector<std::string>(columns_.size(), "{}"));
    }
  }

  void Append(std::span<const ChangeBatch> batches) override {
    if (!table_.takes_copy()) return Upsert(Concatenate(batches));
    connection_.Execute(fmt::format("COPY {} ({}) FROM STDIN", table_.quoted(), ForEach(columns_, "{name}")));
    for (const ChangeBatch& batch : batches) {
      text_.Clear();
      AppendCopyRows(batch, access_.columns, text_);
      connection_.SendCopyRows(text_.view());
    }
    connection_.EndCopy();
  }

  void Upsert(const ChangeBatch& rows) override { connection_.Execute(Insert(), AsArrays(rows, access_.columns)); }

  void Delete(const ChangeBatch& keys) override {
    connection_.Execute(
        fmt::format("DELETE FROM {} t USING {} WHERE {}", table_.quoted(), Unnested(keys_), KeysAreEqual(keys_)),
        AsArrays(keys, access_.keys));
  }

  // A scan goes on after the last key if the table has a primary key, and else after a count of sorted rows.
  void BeginScan(const ScanRequest& request) override {
    const Columns& key = request.is_ordered ? table_.primary_key() : Columns();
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
    if (!key.empty()) {
      sql += " ORDER BY " + ForEach(key, "t.{name}");
    } else if (request.is_ordered) {
      if (!columns_.empty()) sql += " ORDER BY " + ForEach(columns_, R"(t.{name}::text COLLATE "C")");
      sql += fmt::format(" OFFSET {}", request.position.rows);
    }
    key_columns_ = key.size();
    connection_.Execute("BEGIN READ ONLY");
    connection_.Execute("DECLARE scan NO SCROLL CURSOR FOR " + sql, parameters);
  }

  ChangeBatch NextRows(size_t rows, ScanPosition& position) override {
    const Result result = connection_.Execute(fmt::format("FETCH {} FROM scan", rows));
    position.rows += result.rows();
    position.last_key.resize(result.rows() > 0 ? key_columns_ : position.last_key.size());
    for (size_t i = 0; result.rows() > 0 && i < key_columns_; ++i) {
      position.last_key[i] = result.Text(result.rows() - 1, static_cast<int>(columns_.size() + i));
    }
    if (static_cast<size_t>(result.rows()) < rows) connection_.Execute("COMMIT");
    return RowsOf(result);
  }

  LookupMatches Find(const ChangeBatch& keys) override {
    const Result result =
        connection_.Execute(fmt::format("SELECT {} FROM {} JOIN {} t ON {} ORDER BY v.place", Selected("v.place"),
                                        Unnested(keys_), table_.quoted(), KeysAreEqual(keys_)),
                            AsArrays(keys, access_.keys));
    LookupMatches matches{RowsOf(result), std::vector<LookupMatches::Range>(keys.rows)};
    for (int row = 0; row < result.rows(); ++row) {
      auto& range = matches.ranges.at(ParseInteger<int32_t>(result.Text(row, result.columns() - 1)).value() - 1);
      if (range.end == 0) range.begin = row;
      range.end = row + 1;
    }
    return matches;
  }

 private:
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

  ChangeBatch RowsOf(const Result& result) const {
    std::vector<Column> columns = MakeColumns(TypesOf(access_.columns));
    for (int i = 0; i < static_cast<int>(columns.size()); ++i) {
      for (int row = 0; row < result.rows(); ++row) {
        result.IsNull(row, i) ? columns[i].AppendNull()
                              : AppendValue(result.Text(row, i), access_.columns[i].name, columns[i]);
      }
    }
    return TakeBatch(columns, result.rows());
  }

  const Access access_;
  Connection connection_;
  const StoredTable table_;
  Columns columns_;
  Columns keys_;
  size_t key_columns_ = 0;  // Of the scan that is under way.
  Buffer text_;
};

}  // namespace

std::unique_ptr<Database> Connect(const JdbcTable& table, const Access& access, const Lease& lease) {
  return std::make_unique<Postgres>(table, access, lease);
}

}  // namespace millrace::connectors::jdbc::postgres
