#include "connectors/jdbc/mysql/catalog.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/jdbc/mysql/mysql.h"

namespace millrace::connectors::jdbc::mysql {
namespace {

// The name of a column's type, and the numbers between its brackets.
struct TypeSpelling {
  explicit TypeSpelling(const std::string& type)
      : is_unsigned(type.ends_with("unsigned") || type.ends_with("zerofill")) {
    RE2::PartialMatch(Lowercase(type), "^([a-z]+)", &name);
    if (!RE2::PartialMatch(type, R"(^\w+\((\d+), ?(\d+)\))", &size, &scale)) {
      RE2::PartialMatch(type, R"(^\w+\((\d+)\))", &size);
    }
  }

  std::string name;
  int size = 0;
  int scale = 0;
  bool is_unsigned;
};

StoredType StoredTypeOf(const TypeSpelling& type, bool has_collation) {
  const std::map<std::string_view, Storage> named{
      {"tinyint", Storage::kInteger},   {"smallint", Storage::kInteger}, {"mediumint", Storage::kInteger},
      {"int", Storage::kInteger},       {"bigint", Storage::kInteger},   {"largeint", Storage::kInteger},
      {"year", Storage::kInteger},      {"boolean", Storage::kInteger},  {"bit", Storage::kBits},
      {"decimal", Storage::kDecimal},   {"float", Storage::kFloating},   {"double", Storage::kFloating},
      {"date", Storage::kDate},         {"time", Storage::kTime},        {"datetime", Storage::kDateTime},
      {"timestamp", Storage::kInstant}, {"enum", Storage::kEnum},        {"set", Storage::kSet},
      {"json", Storage::kJson},         {"uuid", Storage::kJson},        {"inet", Storage::kJson}};
  if (named.contains(type.name)) return {named.at(type.name), type.name == "bit" ? type.size : 0};
  const bool is_text =
      has_collation || type.name.ends_with("char") || type.name.ends_with("text") || type.name == "string";
  return {is_text ? Storage::kText : Storage::kBinary};
}

Type IntegerTypeOf(const TypeSpelling& type) {
  if (type.name == "boolean" || (type.name == "tinyint" && type.size == 1)) return Type::Boolean();
  if (type.name == "tinyint") return type.is_unsigned ? Type::SmallInt() : Type::TinyInt();
  if (type.name == "smallint") return type.is_unsigned ? Type::Int() : Type::SmallInt();
  if (type.name == "int") return type.is_unsigned ? Type::BigInt() : Type::Int();
  if (type.name == "bigint") return type.is_unsigned ? Type::Decimal(20, 0) : Type::BigInt();
  return type.name == "largeint" ? Type::String() : Type::Int();
}

// A type that SQL lacks is read as its text.
Type SqlTypeOf(const StoredColumn& column) {
  const TypeSpelling type(column.type);
  switch (column.stored.storage) {
    case Storage::kInteger:
      return IntegerTypeOf(type);
    case Storage::kBits:
      return type.size == 1 ? Type::Boolean() : Type::Bytes();
    case Storage::kDecimal:
      return type.size <= Type::kMaxDecimalPrecision ? Type::Decimal(type.size, type.scale) : Type::String();
    case Storage::kFloating:
      return type.name == "float" ? Type::Float() : Type::Double();
    case Storage::kDate:
      return Type::Date();
    case Storage::kTime:
      return Type::Time(std::min(type.size, 3));
    case Storage::kDateTime:
    case Storage::kInstant:
      return Type::Timestamp(type.size);
    case Storage::kBinary:
      return Type::Bytes();
    default:
      return type.name.ends_with("char") && type.size > 0 ? Type::Varchar(type.size) : Type::String();
  }
}

}  // namespace

// The server prints only six digits of a FLOAT, and a BIT as bytes or as a number, depending on the query.
std::string StoredColumn::Selected() const {
  const std::string quoted = QuoteIdentifier(name);
  if (stored.storage == Storage::kFloating) return quoted + " * 1e0";
  return stored.storage == Storage::kBits || type.ends_with("zerofill") ? quoted + " + 0" : quoted;
}

bool StoredColumn::IsComparable() const {
  using enum Storage;
  return stored.storage != kFloating && stored.storage != kEnum && stored.storage != kSet && stored.storage != kJson;
}

std::string StoredColumn::Literal(const Connection& connection, std::string_view text) const {
  const std::string literal = connection.Literal(text);
  switch (stored.storage) {
    case Storage::kBinary:
      return fmt::format("x'{}'", absl::BytesToHexString(text));
    case Storage::kDate:
    case Storage::kDateTime:
    case Storage::kInstant:
      return fmt::format("CAST({} AS DATETIME(6))", literal);
    case Storage::kTime:
      return fmt::format("CAST({} AS TIME(6))", literal);
    case Storage::kText: {
      if (!RE2::FullMatch(collation, R"(\w+)")) return literal;
      const std::string charset = collation.substr(0, collation.find('_'));
      if (charset == "utf8mb4") return fmt::format("{} COLLATE {}", literal, collation);
      // A character that the column cannot hold would become a question mark.
      const std::string converted = fmt::format("CONVERT({} USING {})", literal, charset);
      return fmt::format("IF(HEX(CONVERT({0} USING utf8mb4)) = HEX({1}), {0}, NULL) COLLATE {2}", converted, literal,
                         collation);
    }
    default:
      return RE2::FullMatch(text, R"(-?\d+(\.\d+)?)") ? std::string(text) : literal;
  }
}

std::optional<StoredTable> StoredTable::Find(Connection& connection, const std::string& database,
                                             const std::string& name) try {
  StoredTable table;
  table.quoted_ = (database.empty() ? "" : QuoteIdentifier(database) + ".") + QuoteIdentifier(name);
  table.description_ = fmt::format("table {} in MySQL at {}", Sample(database.empty() ? name : database + "." + name),
                                   connection.address());
  const TextRows columns = connection.Query("SHOW FULL COLUMNS FROM " + table.quoted_);
  for (size_t row = 0; row < columns.rows(); ++row) {
    const auto text = [&](size_t column) { return std::string(columns.Text(row, column)); };
    const std::string collation = text(2) == "binary" || text(2) == "NULL" ? "" : text(2);
    table.columns_.push_back({.name = text(0),
                              .type = text(1),
                              .collation = collation,
                              .stored = StoredTypeOf(TypeSpelling(text(1)), !collation.empty()),
                              .is_nullable = text(3) != "NO"});
  }
  const TextRows keys = connection.Query("SHOW KEYS FROM " + table.quoted_);
  for (size_t row = 0; row < keys.rows(); ++row) {
    if (keys.Text(row, 1) == "0") table.unique_keys_[std::string(keys.Text(row, 2))].emplace_back(keys.Text(row, 4));
  }
  return table;
} catch (const Error& error) {
  if (error.details().subject != kNoSuchTable) throw;
  return std::nullopt;
}

std::vector<std::string> StoredTable::PrimaryKey() const {
  return unique_keys_.contains("PRIMARY") ? unique_keys_.at("PRIMARY") : std::vector<std::string>();
}

const StoredColumn& StoredTable::Column(const std::string& name) const {
  std::vector<std::string> names;
  for (const StoredColumn& column : columns_) {
    if (absl::EqualsIgnoreCase(column.name, name)) return column;
    names.push_back(column.name);
  }
  throw Error(Fault::kEnvironment, fmt::format("{} has no column {}", description_, QuoteIdentifier(name)),
              SuggestName(name, names));
}

const StoredColumn& StoredTable::Match(const Field& field, Role role) const {
  const StoredColumn& column = Column(field.name);
  if (Fits(field.type, column.stored.storage, role)) return column;
  throw Error(Fault::kEnvironment,
              fmt::format("column {} of type {} is incompatible with its type, {}, in {}", QuoteIdentifier(field.name),
                          field.type.Nullable().ToString(), Sample(column.type), description_));
}

std::vector<std::string> ListDatabases(Session& session) {
  std::vector<std::string> names = session.Query("SHOW DATABASES").FirstColumn();
  for (const char* own : {"information_schema", "mysql", "performance_schema", "sys"}) std::erase(names, own);
  return names;
}

std::vector<std::string> ListTables(Session& session) { return session.Query("SHOW TABLES").FirstColumn(); }

std::optional<ExternalTable> DescribeTable(Session& session, const std::string& name) {
  const std::optional<StoredTable> stored = StoredTable::Find(static_cast<Connection&>(session), "", name);
  if (!stored) return std::nullopt;
  ExternalTable table{.primary_key = stored->PrimaryKey()};
  for (const StoredColumn& column : stored->columns()) {
    // A date of zeros is read as NULL.
    const Type type = SqlTypeOf(column);
    table.columns.push_back({{column.name, type.WithNullable(column.is_nullable || type.IsTemporal())}});
  }
  return table;
}

}  // namespace millrace::connectors::jdbc::mysql
