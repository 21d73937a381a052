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

std::vector<std::string> WordsOf(std::string_view sql) {
  std::vector<std::string> words;
  for (const Token& token : TokensOf(sql)) words.push_back(token.text);
  return words;
}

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

// The first and the last token of the name at `where`. Nothing for the name of a function that is called.
std::optional<std::pair<size_t, size_t>> FindDottedName(const std::vector<Token>& tokens, SourceSpan where) {
  size_t first = 0;
  while (tokens[first].kind != Token::Kind::kEnd && tokens[first].span.begin < where.begin) ++first;
  const size_t last = LastPartOf(tokens, first);
  if (tokens[last].span.end < where.end) return std::nullopt;
  return std::pair(first, last);
}

// The catalog in which the name at `where` is looked up. Nothing for the name of a function that is called.
std::optional<std::string> CatalogOfName(std::string_view sql, SourceSpan where, const std::string& current) {
  const std::vector<Token> tokens = TokensOf(sql);
  const auto name = FindDottedName(tokens, where);
  if (!name) return std::nullopt;
  const auto [first, last] = *name;
  const size_t parts = (last - first) / 2 + 1;
  const bool names_database = first > 0 && IsOneOf(tokens[first - 1].keyword, {"USE", "DATABASE"});
  return parts == (names_database ? 2 : 3) ? tokens[first].text : current;
}

bool IsUnqualifiedName(std::string_view sql, SourceSpan where) {
  const auto name = FindDottedName(TokensOf(sql), where);
  return name && name->first == name->second;
}

// What a CREATE, ALTER, DROP or USE is about, by the last part of its name.
struct StatementTarget {
  std::string verb;
  bool is_catalog = false;
  std::string name;
  std::optional<std::string> new_name;  // Of RENAME TO.
};

// Goes by the tokens, since the statement may not parse.
std::optional<StatementTarget> FindTarget(std::string_view sql) {
  const std::vector<Token> tokens = TokensOf(sql);
  if (!IsOneOf(tokens[0].keyword, {"CREATE", "ALTER", "DROP", "USE"})) return std::nullopt;
  StatementTarget target{.verb = std::string(tokens[0].keyword)};
  size_t at = 1;
  while (IsOneOf(tokens[at].keyword, {"OR", "REPLACE", "TEMPORARY", "SYSTEM", "MATERIALIZED"})) ++at;
  if (tokens[at].kind == Token::Kind::kEnd || tokens[at].keyword == "MODULES") return std::nullopt;
  target.is_catalog = tokens[at].keyword == "CATALOG";
  if (target.is_catalog || target.verb != "USE") ++at;
  while (IsOneOf(tokens[at].keyword, {"IF", "NOT", "EXISTS"})) ++at;
  at = LastPartOf(tokens, at);
  if (!IsName(tokens[at]) || tokens[at].text.empty()) return std::nullopt;
  target.name = tokens[at].text;
  if (at + 3 < tokens.size() && tokens[at + 1].keyword == "RENAME" && tokens[at + 2].keyword == "TO") {
    target.new_name = tokens[LastPartOf(tokens, at + 3)].text;
  }
  return target;
}

}  // namespace

void FailedDefinitions::Add(std::string_view sql) {
  const std::optional<StatementTarget> target = FindTarget(sql);
  if (!target) return;
  const std::string& name = target->name;
  if (target->verb == "USE") {
    unused_ = name;
  } else if (target->verb == "DROP") {
    if (defined_.contains(name)) outdated_[name] = "dropped";
  } else if (target->verb == "ALTER") {
    if (!defined_.contains(name) && !undefined_.contains(absl::AsciiStrToLower(name))) return;
    outdated_[name] = "altered";
    if (target->new_name) outdated_[*target->new_name] = "altered";
  } else if (!target->is_catalog) {
    undefined_[absl::AsciiStrToLower(name)] = name;
    if (defined_.contains(name) && !definitions_.contains(WordsOf(sql))) outdated_.try_emplace(name, "defined anew");
  } else if (session_.catalog().FindCatalog(name) == nullptr) {
    session_.Execute(fmt::format("CREATE CATALOG {} WITH ('type' = 'generic_in_memory')", QuoteIdentifier(name)));
    refused_catalogs_.insert(name);
  }
}

void FailedDefinitions::AddSuccess(std::string_view sql) {
  const std::optional<StatementTarget> target = FindTarget(sql);
  if (!target) return;
  if (target->verb == "USE") {
    unused_.reset();
  } else if (target->verb == "CREATE") {
    defined_.insert(target->name);
    definitions_.insert(WordsOf(sql));
    undefined_.erase(absl::AsciiStrToLower(target->name));
  } else if (target->verb == "DROP") {
    defined_.erase(target->name);
    outdated_.erase(target->name);
  } else if (target->new_name) {
    defined_.erase(target->name);
    defined_.insert(*target->new_name);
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
  if (details.code == ErrorCode::kUnknownObject && details.where) {
    const std::optional<std::string> name = CatalogOfName(sql, *details.where, session_.catalog().current.catalog);
    const Catalog* catalog = name ? session_.catalog().FindCatalog(*name) : nullptr;
    if (catalog != nullptr && catalog->IsOffline()) {
      return fmt::format("the table {} of catalog {} cannot be seen without a connection", Sample(details.subject),
                         Sample(*name));
    }
  }
  if (unused_ && details.code == ErrorCode::kUnknownObject && details.where && IsUnqualifiedName(sql, *details.where)) {
    return fmt::format("{} could not be used", Sample(*unused_));
  }
  // These faults would be there whatever the table's columns.
  if (details.fault == Fault::kUnsupported || !Parses(sql)) return std::nullopt;
  if (details.code == ErrorCode::kUnknownObject && !outdated_.contains(details.subject)) return std::nullopt;
  for (const Token& token : TokensOf(sql)) {
    const auto outdated = outdated_.find(token.text);
    if (IsName(token) && outdated != outdated_.end()) {
      return fmt::format("{} could not be {}", Sample(token.text), outdated->second);
    }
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
