#include "planner/check.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "connectors/table.h"
#include "planner/binder/binder.h"
#include "planner/parser/lexer.h"
#include "planner/parser/parser.h"
#include "planner/parser/token_cursor.h"
#include "planner/plan/graph_builder.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace planner {
namespace {

using Severity = Finding::Severity;

std::string FirstLine(const Error& error) {
  return error.details().message.substr(0, error.details().message.find('\n'));
}

// The name that a CREATE statement gives, even if the rest of it does not parse.
std::string NameDefinedBy(std::string_view sql) {
  const std::vector<Token> tokens = Tokenize(sql, {0, static_cast<uint32_t>(sql.size())});
  if (tokens[0].keyword != "CREATE") return {};
  size_t at = 1;
  while (IsOneOf(tokens[at].keyword, {"OR", "REPLACE", "TEMPORARY", "SYSTEM", "MATERIALIZED"})) ++at;
  if (tokens[at].kind != Token::Kind::kEnd) ++at;
  while (IsOneOf(tokens[at].keyword, {"IF", "NOT", "EXISTS"})) ++at;
  while (at + 2 < tokens.size() && tokens[at + 1].keyword == ".") at += 2;
  return tokens[at].text;
}

// Takes what EXPLAIN says of an operator. One without keys has one entry, though that may be a collection.
bool HasFixedSize(const std::string& label, const std::string& state) {
  if (label.starts_with("TopN by ")) return state.starts_with("state: the rows within the limit");
  return label.starts_with("Aggregate by ():") && !RE2::PartialMatch(label, R"(DISTINCT|COLLECT\(|AGG\()");
}

std::optional<Error> ErrorOf(const std::function<void()>& action) try {
  action();
  return std::nullopt;
} catch (const Error& error) {
  return error;
}

class Checker {
 public:
  Checker(const Settings& settings, bool loads_libraries) : session_(settings), loads_libraries_(loads_libraries) {}

  std::vector<Finding> Run(std::span<const std::string_view> scripts) {
    uint32_t start = 0;  // Until the end, offsets count through all the scripts.
    for (const std::string_view script : scripts) {
      for (ScriptStatement& statement : SplitScript(script)) {
        statement.offset += start;
        Check(statement);
      }
      start += script.size() + 1;
    }
    for (auto& [name, table] : tables_) CheckOptions(table);
    std::ranges::stable_sort(findings_, {}, &Finding::offset);
    for (Finding& finding : findings_) {
      while (finding.offset > scripts[finding.script].size()) finding.offset -= scripts[finding.script++].size() + 1;
    }
    return std::move(findings_);
  }

 private:
  struct Table {
    ObjectName name;
    uint32_t offset = 0;
    std::map<std::string, uint32_t> option_offsets;
    std::set<std::string> reported;  // Options.
  };

  // Options are checked when their table is used, and only up to the first that is wrong. So that one is taken away,
  // and the statement is tried again.
  void Check(const ScriptStatement& statement) {
    while (const std::optional<Error> error = ErrorOf([&] { Plan(statement); })) {
      Table* table = TableOf(*error);
      if (table != nullptr && TakeAwayOption(*table, *error, Severity::kError)) continue;
      const uint32_t offset = statement.offset + error->details().where.value_or(SourceSpan()).begin;
      if (table != nullptr && HasBeenReported(*table, *error)) {
        Add(Severity::kNote, offset,
            fmt::format("not checked further, because of the options of {}", table->name.Brief()));
      } else if (const std::string missing = MissingName(*error); !missing.empty()) {
        Add(Severity::kNote, offset,
            fmt::format("not checked further, because {} could not be defined", Sample(missing)));
      } else {
        Add(Severity::kError, offset, error->what(), error->details().hint);
        reported_.insert(FirstLine(*error));
      }
      undefined_.insert(NameDefinedBy(statement.text));
      return;
    }
  }

  void Plan(const ScriptStatement& statement) {
    std::optional<ast::Statement> parsed;
    ErrorOf([&] { parsed = Parse(statement.text); });  // The session reports it, with an excerpt.
    const auto* function = parsed ? std::get_if<ast::FunctionStatement>(&parsed->body) : nullptr;
    if (function != nullptr && function->library && !loads_libraries_) {
      undefined_.insert(function->name.text);
      return Add(Severity::kWarning, statement.offset + function->library->span.begin,
                 "the library is not loaded, since that would run its code", "add --allow-libraries");
    }
    // It comes first, because CREATE TABLE AS can be planned only once.
    PlannedStatement explained;
    ErrorOf([&] { explained = session_.Execute("EXPLAIN " + statement.text); });
    const PlannedStatement planned = session_.Execute(statement.text, statement.first_line);
    for (const std::string& warning : planned.warnings) {
      if (reported_.insert(warning).second) Add(Severity::kWarning, PlaceOfWarning(warning, statement), warning);
    }
    if (planned.job && !planned.job->bounded() && explained.rows.rows > 0) {
      WarnOfState(explained.rows.columns[0]->GetBytes(0), statement.offset);
    }
    if (const auto* create = parsed ? std::get_if<ast::CreateTable>(&parsed->body) : nullptr)
      Remember(*create, statement.offset);
  }

  void Remember(const ast::CreateTable& create, uint32_t offset) {
    Table table{CatalogManager::Qualify(create.name, session_.catalog().current), offset};
    for (const ast::Option& option : create.options)
      table.option_offsets[option.key.text] = offset + option.key.span.begin;
    tables_[table.name.Brief()] = table;
  }

  uint32_t PlaceOfWarning(const std::string& warning, const ScriptStatement& statement) const {
    for (const auto& [name, table] : tables_) {
      for (const auto& [key, offset] : table.option_offsets) {
        if (warning.starts_with(fmt::format("option '{}'", key))) return offset;
      }
    }
    return statement.offset;
  }

  void WarnOfState(std::string_view plan, uint32_t offset) {
    std::string label;
    for (std::string line : std::vector<std::string>(absl::StrSplit(std::string(plan), '\n'))) {
      absl::StripAsciiWhitespace(&line);
      if (line.starts_with('#')) label = line.substr(line.find(' ') + 1);
      if (!line.starts_with("state: ") || line.find(DescribeTtl(0)) == std::string::npos) continue;
      if (HasFixedSize(label, line)) continue;
      Add(Severity::kWarning, offset,
          fmt::format("state grows with each new key or row: {} stores {}", Sample(label),
                      line.substr(line.find(' ') + 1)),
          "unless they are few, SET 'table.exec.state.ttl', or use a window or an interval join");
    }
  }

  Table* TableOf(const Error& error) {
    for (auto& [name, table] : tables_) {
      if (FirstLine(error).find(fmt::format("table {}: ", name)) != std::string::npos) return &table;
    }
    return nullptr;
  }

  bool HasBeenReported(const Table& table, const Error& error) const {
    const auto is_named = [&](const std::string& key) {
      return FirstLine(error).find("'" + key + "'") != std::string::npos;
    };
    return std::ranges::any_of(table.reported, is_named) || reported_.contains(FirstLine(error));
  }

  // Of something whose CREATE has failed, if the error is that it is unknown.
  std::string MissingName(const Error& error) const {
    const std::string message = absl::AsciiStrToLower(FirstLine(error));
    for (const std::string& name : message.starts_with("unknown") ? undefined_ : std::set<std::string>()) {
      const std::string lower = absl::AsciiStrToLower(name);
      if (message.ends_with("function " + lower) || message.ends_with("'" + lower + "'") ||
          message.ends_with("." + lower + "'"))
        return name;
    }
    return {};
  }

  // Returns false if the error names none of the table's options, by its key or else by its value.
  bool TakeAwayOption(Table& table, const Error& error, Severity severity) {
    const EntryPtr entry = session_.catalog().Find(table.name);
    if (!entry || HasBeenReported(table, error)) return false;
    const std::string message = FirstLine(error);
    const auto is_quoted = [&](const std::string& text) { return message.find("'" + text + "'") != std::string::npos; };
    auto option = std::ranges::find_if(entry->options, is_quoted, &OptionMap::value_type::first);
    if (option == entry->options.end())
      option = std::ranges::find_if(entry->options, is_quoted, &OptionMap::value_type::second);
    if (option == entry->options.end()) return false;
    const std::string key = option->first;
    Add(severity, table.option_offsets.try_emplace(key, table.offset).first->second, message, error.details().hint);
    reported_.insert(message);
    table.reported.insert(key);
    // Without one of these every other option would look wrong, so it stays and the same error ends the check.
    if (key == "connector" || key.ends_with("format")) return false;
    CatalogEntry changed = *entry;
    changed.options.erase(key);
    session_.catalog().Put(std::move(changed), {});
    return true;
  }

  // For a table that can be neither read nor written. Flink accepts one as long as nothing uses it.
  void CheckOptions(Table& table) {
    while (const EntryPtr entry = session_.catalog().Find(table.name)) {
      if (entry->IsView() || !entry->options.contains("connector")) return;
      const TableDefinition definition = DefinitionOf(*entry, {});
      const std::optional<Error> reading = ErrorOf([&] { DescribeSource(definition); });
      const std::optional<Error> writing = ErrorOf([&] { DescribeSink(definition); });
      if (!reading || !writing) return;
      const Error& error = FirstLine(*reading).ends_with("can only be written to") ? *writing : *reading;
      if (TakeAwayOption(table, error, Severity::kWarning)) continue;
      if (!HasBeenReported(table, error)) Add(Severity::kWarning, table.offset, error.what(), error.details().hint);
      return;
    }
  }

  void Add(Severity severity, uint32_t offset, std::string message, std::string hint = {}) {
    findings_.push_back({severity, 0, offset, std::move(message), std::move(hint)});
  }

  SqlSession session_;
  const bool loads_libraries_;
  std::map<std::string, Table> tables_;  // By the name that errors use.
  std::set<std::string> undefined_;
  std::set<std::string> reported_;  // Messages.
  std::vector<Finding> findings_;
};

}  // namespace
}  // namespace planner

std::vector<Finding> CheckScripts(std::span<const std::string_view> scripts, const Settings& settings,
                                  bool loads_libraries) {
  return planner::Checker(settings, loads_libraries).Run(scripts);
}

}  // namespace millrace
