#include "planner/failed_definitions.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "core/error_codes.h"
#include "planner/catalog/catalog_manager.h"
#include "planner/parser/lexer.h"
#include "planner/parser/parser.h"
#include "planner/parser/token_cursor.h"

namespace millrace::planner {
namespace {

std::vector<Token> TokensOf(std::string_view sql) { return Tokenize(sql, {0, static_cast<uint32_t>(sql.size())}); }

bool Parses(std::string_view sql) try {
  Parse(sql);
  return true;
} catch (const Error&) {
  return false;
}

// The place of the last part of the dotted name that begins at `at`.
size_t LastPartOf(const std::vector<Token>& tokens, size_t at) {
  while (at + 2 < tokens.size() && tokens[at + 1].keyword == ".") at += 2;
  return at;
}

// The catalog in which the name at `where` is looked up. Nothing for the name of a function that is called.
std::optional<std::string> CatalogOfName(std::string_view sql, SourceSpan where, const std::string& current) {
  const std::vector<Token> tokens = TokensOf(sql);
  size_t first = 0;
  while (tokens[first].kind != Token::Kind::kEnd && tokens[first].span.begin < where.begin) ++first;
  const size_t last = LastPartOf(tokens, first);
  const size_t parts = (last - first) / 2 + 1;
  if (tokens[last].span.end < where.end) return std::nullopt;
  const bool names_database = first > 0 && IsOneOf(tokens[first - 1].keyword, {"USE", "DATABASE"});
  return parts == (names_database ? 2 : 3) ? tokens[first].text : current;
}

}  // namespace

void FailedDefinitions::Add(std::string_view sql) {
  const std::vector<Token> tokens = TokensOf(sql);
  if (!IsOneOf(tokens[0].keyword, {"CREATE", "ALTER"})) return;
  size_t at = 1;
  while (IsOneOf(tokens[at].keyword, {"OR", "REPLACE", "TEMPORARY", "SYSTEM", "MATERIALIZED"})) ++at;
  if (tokens[at].kind == Token::Kind::kEnd) return;
  const bool is_catalog = tokens[at].keyword == "CATALOG";
  ++at;
  while (IsOneOf(tokens[at].keyword, {"IF", "NOT", "EXISTS"})) ++at;
  at = LastPartOf(tokens, at);
  if (!IsName(tokens[at])) return;
  const std::string& name = tokens[at].text;

  if (tokens[0].keyword == "ALTER") {
    unaltered_.insert(name);
    const bool renames = at + 3 < tokens.size() && tokens[at + 1].keyword == "RENAME" && tokens[at + 2].keyword == "TO";
    if (renames) unaltered_.insert(tokens[LastPartOf(tokens, at + 3)].text);
  } else if (!is_catalog) {
    undefined_[absl::AsciiStrToLower(name)] = name;
  } else if (session_.catalog().FindCatalog(name) == nullptr) {
    session_.Execute(fmt::format("CREATE CATALOG {} WITH ('type' = 'generic_in_memory')", QuoteIdentifier(name)));
    refused_catalogs_.insert(name);
  }
}

std::optional<std::string> FailedDefinitions::CauseOf(const Error& error, std::string_view sql) const {
  const ErrorDetails& details = error.details();
  const auto undefined = undefined_.find(absl::AsciiStrToLower(details.subject));
  if (details.code == ErrorCode::kUnknownObject && undefined != undefined_.end()) {
    return fmt::format("{} could not be defined", Sample(undefined->second));
  }
  if (const std::optional<std::string> catalog = FindRefusedCatalog(error, sql)) {
    return fmt::format("the catalog {} could not be defined", Sample(*catalog));
  }
  // These faults would be there whatever the table's columns.
  if (details.fault == Fault::kUnsupported || !Parses(sql)) return std::nullopt;
  for (const Token& token : TokensOf(sql)) {
    if (IsName(token) && unaltered_.contains(token.text))
      return fmt::format("{} could not be altered", Sample(token.text));
  }
  return std::nullopt;
}

// Such a catalog has databases and tables of its own, and may itself be the connector of the tables that are put in it.
std::optional<std::string> FailedDefinitions::FindRefusedCatalog(const Error& error, std::string_view sql) const {
  const ErrorDetails& details = error.details();
  for (const std::string& catalog : refused_catalogs_) {
    const bool lacks_connector = details.code == ErrorCode::kMissingOption && details.subject == "connector";
    if (lacks_connector && details.table.starts_with(catalog + ".")) return catalog;
    if (details.code == ErrorCode::kUnknownObject && details.where &&
        CatalogOfName(sql, *details.where, session_.catalog().current.catalog) == catalog) {
      return catalog;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::planner
