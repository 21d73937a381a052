#include "connectors/jdbc/mysql/mysql.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <numeric>
#include <set>

#include "connectors/jdbc/mysql/catalog.h"
#include "connectors/jdbc/pushed_filter.h"
#include "connectors/jdbc/scan_order.h"
#include "core/text/number_text.h"

// Statements hold only quoted names and escaped values. They keep to the SQL that other servers of the protocol have
// too.
namespace millrace::connectors::jdbc::mysql {
namespace {

using Columns = std::vector<StoredColumn>;

// Well within every server's max_allowed_packet.
constexpr size_t kStatementBytes = 512 << 10;
// A lookup is a UNION with one SELECT for each key, and each opens the table.
constexpr size_t kKeysPerStatement = 128;

// A name may have a database before it, and either may be in backticks.
StoredTable RequireTable(Connection& connection, const std::string& name) {
  if (TrimBlanks(name).starts_with('(')) {
    throw Error(Fault::kUnsupported, "a query as option 'table-name' is not supported", "name a view instead");
  }
  std::optional<StoredTable> table = StoredTable::Find(connection, "", name);
  std::string database;
  std::string bare;
  if (!table && RE2::FullMatch(name, "(?:`?([^`.]+)`?\\.)?`?([^`.]+)`?", &database, &bare)) {
    table = StoredTable::Find(connection, database, bare);
  }
  if (table) return *std::move(table);
  const std::string nearest = SuggestName(name, ListTables(connection));
  throw Error(Fault::kEnvironment,
              fmt::format("there is no table {} in MySQL at {}", Sample(name), connection.address()),
              nearest.empty() ? "create it first" : nearest);
}

std::string Listed(const Columns& columns, std::string_view pattern) {
  std::vector<std::string> items;
  for (const StoredColumn& column : columns) {
    items.push_back(fmt::format(fmt::runtime(pattern), fmt::arg("name", QuoteIdentifier(column.name)),
                                fmt::arg("value", column.Selected())));
  }
  return fmt::to_string(fmt::join(items, ", "));
}

std::set<std::string> NamesInLowerCase(const std::vector<std::string>& names) {
  std::set<std::string> lower;
  for (const std::string& name : names) lower.insert(Lowercase(name));
  return lower;
}

class Mysql final : public Database {
 public:
  Mysql(const JdbcTable& table, const Access& access, const TaskLease& lease)
      : access_(access),
        zone_(ZoneOf(table.url, access.zone)),
        connection_(table.url, lease),
        table_(RequireTable(connection_, table.name)) {
    for (const Field& field : access.columns) columns_.push_back(table_.Match(field, access.role));
    for (const Field& field : access.keys) keys_.push_back(table_.Column(field.name));
    if (access.role == Role::kSink) {
      RequireUniqueKey();
      return;
    }
    if (table.ranges) table_.Column(table.ranges->column);
    connection_.Query(Select("1") + " LIMIT 0");  // This checks the user's rights.
  }

  std::vector<uint32_t> LastOfEqualKeys(const ChangeBatch& keys) override {
    std::vector<std::string> identities(keys.rows);
    for (size_t key = 0; key < keys_.size(); ++key) AddIdentities(keys, key, identities);
    absl::flat_hash_map<std::string_view, uint32_t> last_of;
    for (uint32_t row = 0; row < keys.rows; ++row) last_of[identities[row]] = row;
    std::vector<uint32_t> lasts;
    for (const auto& [identity, row] : last_of) lasts.push_back(row);
    return lasts;
  }

  void Append(std::span<const ChangeBatch> batches) override { Insert(Concatenate(batches), ""); }

  void Upsert(const ChangeBatch& rows) override {
    Insert(rows, " ON DUPLICATE KEY UPDATE " + Listed(columns_, "{name} = VALUES({name})"));
  }

  void Delete(const ChangeBatch& keys) override {
    Change(fmt::format("DELETE FROM {} WHERE ", table_.quoted()), " OR ", "", keys.rows,
           [&](size_t row) { return KeyIs(keys, row); });
  }

  void BeginScan(const ScanRequest& request) override {
    Columns key;
    for (const std::string& name : table_.PrimaryKey()) key.push_back(table_.Column(name));
    const bool has_order = std::ranges::all_of(key, &StoredColumn::IsComparable);
    order_.emplace(request, has_order ? table_.PrimaryKey() : std::vector<std::string>(), table_.description());
    std::string sql = Select(order_->is_by_key() ? Listed(key, "{value}") : "1") + " WHERE 1 = 1";
    if (!request.column.empty()) {
      sql += fmt::format(" AND {0} >= {1} AND {0} {2} {3}", QuoteIdentifier(table_.Column(request.column).name),
                         request.from, request.includes_to ? "<=" : "<", request.to);
    }
    if (const std::vector<std::string>& last = request.position.last_key; !last.empty()) {
      std::vector<std::string> names;
      std::vector<std::string> values;
      for (size_t i = 0; i < key.size(); ++i) {
        names.push_back(QuoteIdentifier(key[i].name));
        values.push_back(key[i].Literal(connection_, last[i]));
      }
      sql += " AND " + KeyComparison(names, ">", values);
    }
    if (!order_->is_by_all_columns()) sql += PushedConditions(access_.filters, FilterColumns(), access_.zone);
    if (order_->is_by_key()) sql += " ORDER BY " + Listed(key, "{name}");
    if (order_->is_by_all_columns() && !columns_.empty()) sql += " ORDER BY " + Listed(columns_, "MD5({value})");
    connection_.BeginQuery(sql);
    order_->PassOverRowsRead(request.position, [&](size_t rows) { return connection_.NextRows(rows); });
  }

  ChangeBatch NextRows(size_t rows, ScanPosition& position) override {
    const TextRows answer = connection_.NextRows(rows);
    order_->Advance(answer, position);
    std::vector<uint32_t> all(answer.rows());
    std::iota(all.begin(), all.end(), 0);
    std::vector<Column> columns = MakeColumns(TypesOf(access_.columns));
    AppendRows(answer, all, columns);
    return TakeBatch(columns, all.size());
  }

  LookupMatches Find(const ChangeBatch& keys) override {
    LookupMatches matches{.ranges = std::vector<LookupMatches::Range>(keys.rows)};
    std::vector<Column> columns = MakeColumns(TypesOf(access_.columns));
    uint32_t found = 0;
    for (size_t first = 0; first < keys.rows; first += kKeysPerStatement) {
      std::vector<std::string> selects;
      for (size_t row = first; row < std::min(first + kKeysPerStatement, keys.rows); ++row) {
        selects.push_back(fmt::format("{} WHERE {}", Select(std::to_string(row)), KeyIs(keys, row)));
      }
      const TextRows answer = connection_.Query(fmt::to_string(fmt::join(selects, " UNION ALL ")));
      const auto key_of = [&](uint32_t row) {
        return ParseInteger<int32_t>(answer.Text(row, columns_.size())).value();
      };
      std::vector<uint32_t> by_key(answer.rows());
      std::iota(by_key.begin(), by_key.end(), 0);
      std::ranges::stable_sort(by_key, {}, key_of);
      for (const uint32_t row : by_key) {
        LookupMatches::Range& range = matches.ranges.at(key_of(row));
        if (range.end == 0) range.begin = found;
        range.end = ++found;
      }
      AppendRows(answer, by_key, columns);
    }
    matches.found = TakeBatch(columns, found);
    return matches;
  }

 private:
  // Without it, an upsert would add a second row for its key.
  void RequireUniqueKey() const {
    std::vector<std::string> names;
    for (const StoredColumn& column : keys_) names.push_back(column.name);
    const auto is_ours = [&](const auto& key) { return NamesInLowerCase(key.second) == NamesInLowerCase(names); };
    if (keys_.empty() || std::ranges::any_of(table_.unique_keys(), is_ours)) return;
    throw Error(Fault::kEnvironment,
                fmt::format("{} has no unique key on ({})", table_.description(), fmt::join(names, ", ")),
                "give the table in the database the PRIMARY KEY that it has here");
  }

  // The columns, and then one or more others.
  std::string Select(const std::string& others) const {
    return fmt::format("SELECT {}{}{} FROM {}", Listed(columns_, "{value}"), columns_.empty() ? "" : ", ", others,
                       table_.quoted());
  }

  std::string ValueToStore(const Column& values, size_t row, const Field& field, const StoredColumn& column) const {
    if (values.IsNull(row)) return "NULL";
    std::string text = TextOf(values, row, field, column.stored.storage, zone_);
    if (field.type.IsBinary()) return fmt::format("x'{}'", absl::BytesToHexString(text));
    // A number that is stored in an ENUM would be taken for the place of a label.
    const bool is_number = field.type.IsNumeric() || field.type.kind() == TypeKind::kBoolean;
    return is_number && column.stored.storage <= Storage::kFloating ? text : connection_.Literal(text);
  }

  std::string KeyValue(const ChangeBatch& keys, size_t key, size_t row) const {
    const Field& field = access_.keys[key];
    const StoredColumn& column = keys_[key];
    if (column.stored.storage != Storage::kText) return ValueToStore(*keys.columns[key], row, field, column);
    return column.Literal(connection_, TextOf(*keys.columns[key], row, field, Storage::kText, zone_));
  }

  std::string KeyIs(const ChangeBatch& keys, size_t row) const {
    std::vector<std::string> parts;
    for (size_t key = 0; key < keys_.size(); ++key) {
      parts.push_back(fmt::format("{} = {}", QuoteIdentifier(keys_[key].name), KeyValue(keys, key, row)));
    }
    return fmt::format("({})", fmt::join(parts, " AND "));
  }

  // Texts that a collation takes for equal have the same weights, once it is known whether it ignores trailing spaces.
  void AddIdentities(const ChangeBatch& keys, size_t key, std::vector<std::string>& identities) {
    const StoredColumn& column = keys_[key];
    const bool is_collated = column.stored.storage == Storage::kText && !column.collation.empty();
    const bool is_padded = column.type.starts_with("char") || !RE2::PartialMatch(column.collation, "_0900_|_nopad_");
    for (size_t first = 0; first < keys.rows; first += kKeysPerStatement) {
      std::vector<std::string> values;
      for (size_t row = first; row < std::min(first + kKeysPerStatement, keys.rows); ++row) {
        const std::string value = KeyValue(keys, key, row);
        values.push_back(!is_collated ? value
                                      : fmt::format("HEX(WEIGHT_STRING({}({})))", is_padded ? "RTRIM" : "", value));
      }
      const TextRows weights =
          is_collated ? connection_.Query(fmt::format("SELECT {}", fmt::join(values, ", "))) : TextRows();
      for (size_t i = 0; i < values.size(); ++i) {
        identities[first + i] +=
            fmt::format("{},", is_collated && !weights.IsNull(0, i) ? weights.Text(0, i) : values[i]);
      }
    }
  }

  void Insert(const ChangeBatch& rows, const std::string& ending) {
    const std::string beginning =
        fmt::format("INSERT INTO {} ({}) VALUES ", table_.quoted(), Listed(columns_, "{name}"));
    Change(beginning, ",", ending, rows.rows, [&](size_t row) {
      std::string values;
      for (size_t i = 0; i < columns_.size(); ++i) {
        values += i == 0 ? '(' : ',';
        values += ValueToStore(*rows.columns[i], row, access_.columns[i], columns_[i]);
      }
      return values + ')';
    });
  }

  // One transaction, of as many statements as the rows need.
  void Change(const std::string& beginning, std::string_view separator, const std::string& ending, size_t rows,
              const std::function<std::string(size_t)>& part_of) {
    connection_.Query("BEGIN");
    for (size_t row = 0; row < rows;) {
      std::string sql = beginning + part_of(row++);
      // The optimizer reads the whole table if a WHERE has too many ranges.
      const size_t end = separator == "," ? rows : std::min(rows, row + 8 * kKeysPerStatement);
      while (row < end && sql.size() < kStatementBytes) sql.append(separator).append(part_of(row++));
      connection_.Query(sql + ending);
    }
    connection_.Query("COMMIT");
  }

  std::vector<FilterColumn> FilterColumns() const {
    std::vector<FilterColumn> filtered;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Type& type = access_.columns[i].type;
      const StoredColumn& column = columns_[i];
      const Storage storage = column.stored.storage;
      const bool is_alike = type.IsString()    ? storage == Storage::kText
                            : type.IsNumeric() ? storage == Storage::kInteger || storage == Storage::kDecimal
                            : type.kind() == TypeKind::kTimestamp    ? storage == Storage::kDateTime
                            : type.kind() == TypeKind::kTimestampLtz ? storage == Storage::kInstant
                                                                     : type.kind() == TypeKind::kDate;
      filtered.push_back({.quoted = QuoteIdentifier(column.name), .keeps_nulls = !type.IsTemporal()});
      // MySQL takes 10 for 2010 when it compares it with a YEAR.
      if (!is_alike || column.type.starts_with("year")) continue;
      filtered.back().literal = [&, storage](const Column& value) {
        return column.Literal(connection_, TextOf(value, 0, {column.name, value.type()}, storage, zone_));
      };
    }
    return filtered;
  }

  void AppendRows(const TextRows& answer, RowList rows, std::vector<Column>& columns) const {
    for (size_t i = 0; i < columns.size(); ++i) {
      for (const uint32_t row : rows) {
        if (answer.IsNull(row, i)) {
          columns[i].AppendNull();
        } else {
          AppendValue(answer.Text(row, i), columns_[i].stored, access_.columns[i].name, zone_, columns[i]);
        }
      }
    }
  }

  const Access access_;
  const TimeZone zone_;
  Connection connection_;
  const StoredTable table_;
  Columns columns_;
  Columns keys_;
  std::optional<ScanOrder> order_;
};

}  // namespace

std::unique_ptr<Database> Connect(const JdbcTable& table, const Access& access, const TaskLease& lease) {
  return std::make_unique<Mysql>(table, access, lease);
}

std::unique_ptr<Session> OpenSession(const JdbcUrl& url, const TaskLease& lease) {
  return std::make_unique<Connection>(url, lease);
}

}  // namespace millrace::connectors::jdbc::mysql
