#include "planner/completion.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "planner/catalog/catalog_manager.h"
#include "planner/parser/lexer.h"
#include "planner/parser/token_cursor.h"

namespace millrace::planner {
namespace {

constexpr size_t kLongestStatement = 1 << 20;
constexpr const char* kFirstWords =
    "ALTER BEGIN CREATE DESCRIBE DROP EXECUTE EXPLAIN INSERT RESET SELECT SET SHOW STOP USE VALUES WITH";
constexpr const char* kShown = "CATALOGS COLUMNS CREATE CURRENT DATABASES FUNCTIONS JOBS TABLES USER VIEWS";
constexpr const char* kKeywords =
    "ALL AND ARRAY AS ASC BETWEEN BIGINT BOOLEAN BY BYTES CASE CAST CATALOG COMMENT CROSS CUMULATE CURRENT DATABASE "
    "DATE "
    "DAY DECIMAL DESC DESCRIPTOR DISTINCT DOUBLE DRAIN ELSE END ENFORCED EXCEPT EXISTS FALSE FILTER FLOAT FOR FROM "
    "FULL "
    "FUNCTION GROUP HAVING HOP HOUR IF IN INNER INSERT INT INTERSECT INTERVAL INTO IS JOB JOIN KEY LATERAL LEFT LIKE "
    "LIMIT MAP MATCH_RECOGNIZE METADATA MINUTE NOT NULL ON OR ORDER OUTER OVER OVERWRITE PARTITION PARTITIONED "
    "PRECEDING "
    "PRIMARY RANGE RIGHT ROW ROWS SAVEPOINT SECOND SELECT SESSION SET STATEMENT STRING SYSTEM_TIME TABLE TEMPORARY "
    "THEN "
    "TIME TIMESTAMP TIMESTAMP_LTZ TRUE TUMBLE UNBOUNDED UNION UNNEST VALUES VARCHAR VIEW VIRTUAL WATERMARK WHEN WHERE "
    "WITH";

bool IsWordByte(char c) { return absl::ascii_isalnum(c) || c == '_' || (c & 0x80) != 0; }
bool LeadsToTable(const Token& token) {
  return IsOneOf(token.keyword, {"FROM", "JOIN", "INTO", "OVERWRITE", "TABLE", "VIEW", "DESCRIBE"});
}

class Completer {
 public:
  Completer(const CatalogManager& catalog, std::string_view sql, size_t position)
      : catalog_(catalog), tokens_(Tokenize(sql, {0, static_cast<uint32_t>(sql.size())})) {
    const size_t start = StartOfWord(sql, position);
    typed_ = sql.substr(start, position - start);
    is_quoted_ = typed_.starts_with('`');
    typed_.erase(0, is_quoted_);
    before_ = Tokenize(sql, {0, static_cast<uint32_t>(start)});
    before_.pop_back();
  }

  std::vector<std::string> Run() {
    const Token last = before_.empty() ? Token{.keyword = ";"} : before_.back();
    if (last.kind == Token::Kind::kInvalid) return {};  // Within a string.
    if (last.keyword == ".") {
      OfferMembers(Qualifier());
    } else if (last.keyword == ";" || last.keyword == "EXPLAIN") {
      OfferKeywords(kFirstWords);
    } else if (last.keyword == "SHOW") {
      OfferKeywords(kShown);
    } else if (last.keyword == "CATALOG") {
      for (const std::string& name : catalog_.ListCatalogs()) OfferName(name);
    } else if (last.keyword == "USE" || last.keyword == "DATABASE") {
      OfferDatabases(catalog_.current.catalog);
    } else if (LeadsToTable(last) || (last.keyword == "DESC" && before_.size() == 1)) {
      OfferTables(catalog_.current);
      if (!typed_.empty()) OfferDatabases(catalog_.current.catalog);
    } else {
      OfferInExpression();
    }
    return {found_.begin(), found_.end()};
  }

 private:
  bool Fits(const std::string& word) const { return absl::StartsWithIgnoreCase(word, typed_); }

  void OfferName(const std::string& name) {
    if (Fits(name)) found_.insert(is_quoted_ ? QuoteIdentifier(name) : NameInSql(name));
  }

  void OfferKeyword(const std::string& word) {
    const bool is_lower = !typed_.empty() && absl::ascii_islower(typed_[0]);
    if (!is_quoted_ && Fits(word)) found_.insert(is_lower ? absl::AsciiStrToLower(word) : word);
  }

  void OfferKeywords(const char* words) {
    for (const auto word : absl::StrSplit(words, ' ')) OfferKeyword(std::string(word));
  }

  void OfferDatabases(const std::string& catalog) {
    if (const Catalog* found = catalog_.FindCatalog(catalog)) {
      for (const std::string& name : found->ListDatabases()) OfferName(name);
    }
  }

  void OfferTables(const DatabaseName& database) {
    for (const std::string& name : catalog_.ListEntries(database)) OfferName(name);
  }

  // The tables that the statement names, under their aliases and their own names. Before FROM is typed, all of them.
  std::multimap<std::string, EntryPtr> TablesAtHand() const {
    std::multimap<std::string, EntryPtr> tables;
    for (size_t at = 1; at < tokens_.size(); ++at) {
      if (!IsName(tokens_[at]) || !(LeadsToTable(tokens_[at - 1]) || tokens_[at - 1].keyword == ",")) continue;
      ast::Path path{{{tokens_[at].text}}};
      size_t next = at + 1;
      for (; path.parts.size() < 3 && tokens_[next].keyword == "." && IsName(tokens_[next + 1]); next += 2) {
        path.parts.push_back({tokens_[next + 1].text});
      }
      const EntryPtr table = catalog_.Find(CatalogManager::Qualify(path, catalog_.current));
      if (!table) continue;
      tables.emplace(table->name.name, table);
      next += tokens_[next].keyword == "AS";
      if (IsName(tokens_[next])) tables.emplace(tokens_[next].text, table);
    }
    if (tables.empty()) {
      for (const std::string& name : catalog_.ListEntries(catalog_.current)) {
        if (const EntryPtr table = catalog_.Find({catalog_.current, name})) tables.emplace(name, table);
      }
    }
    return tables;
  }

  static std::vector<Field> ColumnsOf(const CatalogEntry& table) {
    std::vector<Field> columns;
    for (const ast::ColumnDefinition& column : table.schema.columns) columns.push_back({column.name.text, column.type});
    return columns;
  }

  void OfferInExpression() {
    for (const auto& [name, table] : TablesAtHand()) {
      for (const Field& column : ColumnsOf(*table)) OfferName(column.name);
    }
    if (typed_.empty()) return;
    OfferKeywords(kKeywords);
    for (const std::string& function : catalog_.functions.Names(false)) OfferKeyword(absl::AsciiStrToUpper(function));
  }

  // The names before the last dot.
  std::vector<std::string> Qualifier() const {
    std::vector<std::string> names;
    for (size_t end = before_.size(); end >= 2 && before_[end - 1].keyword == "." && IsName(before_[end - 2]);
         end -= 2) {
      names.push_back(before_[end - 2].text);
    }
    std::ranges::reverse(names);
    return names;
  }

  void OfferFields(std::span<const Field> fields, std::span<const std::string> path) {
    for (const Field& field : fields) {
      if (path.empty()) {
        OfferName(field.name);
      } else if (field.name == path[0] && field.type.kind() == TypeKind::kRow) {
        OfferFields(field.type.children(), path.subspan(1));
      }
    }
  }

  void OfferMembers(std::span<const std::string> names) {
    if (names.empty()) return;
    for (const auto& [name, table] : TablesAtHand()) {
      OfferFields(ColumnsOf(*table), name == names[0] ? names.subspan(1) : names);
    }
    if (names.size() == 1) OfferDatabases(names[0]);
    if (names.size() <= 2) OfferTables({names.size() == 2 ? names[0] : catalog_.current.catalog, names.back()});
  }

  const CatalogManager& catalog_;
  const std::vector<Token> tokens_;
  std::vector<Token> before_;
  std::string typed_;
  bool is_quoted_ = false;
  std::set<std::string> found_;
};

}  // namespace

std::string NameInSql(const std::string& name) {
  // Flink reserves more words than Millrace does, and a script should run on both. These are the likely names.
  constexpr std::string_view kAlsoReserved =
      " ABS ANY AT AVG BEGIN BINARY BLOB BOTH CALL CHAR CHECK CLOSE COLUMN COMMIT CONDITION CONNECT CONSTRAINT COUNT "
      "CREATE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURSOR CYCLE DEFAULT DEFINE DELETE DESCRIBE DROP DYNAMIC "
      "ELEMENT EMPTY ESCAPE EXTERNAL FETCH FLOOR FREE GET GLOBAL GRANT GROUPS HOLD IDENTITY IMPORT INITIAL INTEGER "
      "LAG LANGUAGE LARGE LEAD LOCAL LOCALTIME LOCALTIMESTAMP MATCH MAX MEMBER MERGE METHOD MIN MOD MODEL MODULE "
      "MONTH NATURAL NEW NEXT NO NONE OF OFFSET OLD ONE ONLY OPEN OUT PARAMETER PATTERN PERCENT PERIOD PI POSITION "
      "POWER PRECISION QUALIFY RANK RAW REAL REF RELEASE RESULT RETURN RUNNING SCOPE SEARCH SHOW SKIP SQL START "
      "STATIC STREAM SUM SYSTEM TO TRIGGER UNIQUE UNKNOWN UPDATE USE USER USING VALUE WINDOW YEAR ";
  const std::string word = " " + absl::AsciiStrToUpper(name) + " ";
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool needs_quotes = name.empty() || absl::ascii_isdigit(name[0]) || !std::ranges::all_of(name, is_plain) ||
                            kAlsoReserved.find(word) != std::string_view::npos ||
                            (" " + std::string(kKeywords) + " ").find(word) != std::string::npos;
  return needs_quotes ? QuoteIdentifier(name) : name;
}

size_t StartOfWord(std::string_view sql, size_t position) {
  const std::string_view before = sql.substr(0, position);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  if (std::ranges::count(line, '`') % 2 == 1) return before.rfind('`');
  while (position > 0 && IsWordByte(sql[position - 1])) --position;
  return position;
}

std::vector<std::string> Complete(const CatalogManager& catalog, std::string_view sql, size_t position) {
  if (sql.size() > kLongestStatement) return {};
  return Completer(catalog, sql, std::min(position, sql.size())).Run();
}

}  // namespace millrace::planner
