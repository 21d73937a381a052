#include "planner/check.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "connectors/jar/jar_table.h"
#include "connectors/table.h"
#include "core/error_codes.h"
#include "core/settings/helper_settings.h"
#include "core/settings/query_settings.h"
#include "planner/binder/binder.h"
#include "planner/catalog/session_code.h"
#include "planner/failed_definitions.h"
#include "planner/parser/parser.h"
#include "planner/state/growth.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace planner {
namespace {

using Severity = Finding::Severity;

// The message without its excerpt of the statement.
std::string FirstLine(const Error& error) {
  return error.details().message.substr(0, error.details().message.find('\n'));
}

std::optional<Error> ErrorOf(const std::function<void()>& action) try {
  action();
  return std::nullopt;
} catch (const Error& error) {
  return error;
}

class Checker {
 public:
  Checker(const Settings& settings, bool loads_libraries) : session_(settings), loads_libraries_(loads_libraries) {
    session_.catalog().is_offline = true;
    has_unloaded_jars_ = !loads_libraries && settings.IsSet(setting::kJarFolder);
    if (!loads_libraries) session_.libraries() = {.allowed = false};
  }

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
    for (const auto& [name, offset] : functions_) CheckFunction(name, offset);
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
      if (MayBeInUnloadedJar(*error)) {
        failed_.Add(statement.text);
        return Add(Severity::kNote, statement.offset + error->details().where.value_or(SourceSpan()).begin,
                   fmt::format("not checked further, because {} may need a jar", error->details().table),
                   "add --allow-libraries");
      }
      Table* table = TableOf(*error);
      if (table != nullptr && TakeAwayOption(*table, *error, Severity::kError)) continue;
      const uint32_t offset = statement.offset + error->details().where.value_or(SourceSpan()).begin;
      if (table != nullptr && FollowsFromOptions(*table, *error)) {
        Add(Severity::kNote, offset,
            fmt::format("not checked further, because of the options of {}", table->name.Brief()));
      } else if (!error->details().table.empty() && reported_.contains(FirstLine(*error))) {
        Add(Severity::kNote, offset, "not checked further, because of the options of " + error->details().table);
      } else if (is_mode_unknown_ && PlansInOtherMode(statement)) {
        return Add(Severity::kNote, offset, "not checked further, because the runtime mode could not be set");
      } else if (const std::optional<std::string> cause = failed_.CauseOf(*error, statement.text)) {
        Add(Severity::kNote, offset, "not checked further, because " + *cause);
      } else {
        Add(Severity::kError, offset, error->what(), error->details().hint);
        reported_.insert(FirstLine(*error));
      }
      failed_.Add(statement.text);
      return;
    }
  }

  void Plan(const ScriptStatement& statement) {
    std::optional<ast::Statement> parsed;
    ErrorOf([&] { parsed = Parse(statement.text); });  // The session reports it, with an excerpt.
    const auto* function = parsed ? std::get_if<ast::FunctionStatement>(&parsed->body) : nullptr;
    if (function != nullptr && !loads_libraries_ && PassOverDefinition(*function, statement)) return;
    if (!loads_libraries_ && parsed && std::holds_alternative<ast::JarStatement>(parsed->body)) {
      has_unloaded_jars_ = true;
      return;
    }
    const auto* set = parsed ? std::get_if<ast::Set>(&parsed->body) : nullptr;
    const bool sets_mode = set != nullptr && set->option && set->option->key.text == setting::kRuntimeMode.key;
    is_mode_unknown_ |= sets_mode;  // Until the statement has succeeded.
    const PlannedStatement planned = session_.Execute(statement.text, statement.first_line);
    const auto* reset = parsed ? std::get_if<ast::Reset>(&parsed->body) : nullptr;
    const bool resets_mode = reset != nullptr && (!reset->key || reset->key->text == setting::kRuntimeMode.key);
    if (sets_mode || resets_mode) is_mode_unknown_ = false;
    failed_.AddSuccess(statement.text);
    for (const Warning& warning : planned.warnings) {
      // Each statement that uses a table repeats its warnings.
      const uint32_t offset = PlaceOf(warning, statement);
      if (warned_.emplace(offset, warning.message).second) Add(Severity::kWarning, offset, warning.message);
    }
    if (planned.job && !planned.job->bounded()) WarnOfState(*planned.job, statement.offset);
    if (const auto* create = parsed ? std::get_if<ast::CreateTable>(&parsed->body) : nullptr)
      Remember(*create, statement.offset);
    if (function != nullptr) functions_[absl::AsciiStrToUpper(function->name.text)] = statement.offset;
  }

  // Returns false if the statement runs no code.
  bool PassOverDefinition(const ast::FunctionStatement& function, const ScriptStatement& statement) {
    if (!function.library && function.language == ast::FunctionStatement::Language::kNative) return false;
    failed_.Add(statement.text);
    Add(Severity::kWarning, statement.offset + function.library.value_or(function.symbol).span.begin,
        fmt::format("the {} is not loaded, since that would run its code", function.library ? "library" : "function"),
        "add --allow-libraries");
    return true;
  }

  // A function in Java or Python is looked for only when it is called. Flink accepts one as long as nothing calls it.
  void CheckFunction(const std::string& name, uint32_t offset) {
    const std::optional<Error> error = ErrorOf([&] { session_.catalog().functions.Describe(name); });
    if (!error || error->details().code == ErrorCode::kUnknownObject || reported_.contains(FirstLine(*error))) return;
    Add(Severity::kWarning, offset, error->what(), error->details().hint);
  }

  bool MayBeInUnloadedJar(const Error& error) {
    const bool has_jars = has_unloaded_jars_ || session_.settings().IsSet(setting::kPipelineJars);
    return !loads_libraries_ && has_jars && connectors::MayBeInJar(error);
  }

  bool PlansInOtherMode(const ScriptStatement& statement) {
    Settings& settings = session_.settings();
    const Settings before = settings;
    settings.Set(setting::kRuntimeMode.key, settings.Get(setting::kRuntimeMode) == "batch" ? "streaming" : "batch");
    const bool plans = !ErrorOf([&] { session_.Execute(statement.text, statement.first_line); });
    settings = before;
    return plans;
  }

  void Remember(const ast::CreateTable& create, uint32_t offset) {
    Table table{CatalogManager::Qualify(create.name, session_.catalog().current), offset};
    for (const ast::Option& option : create.options)
      table.option_offsets[option.key.text] = offset + option.key.span.begin;
    tables_[table.name.Brief()] = table;
  }

  // An option that CREATE TABLE lacks has come from a hint, LIKE or ALTER TABLE, and is blamed on the statement.
  uint32_t PlaceOf(const Warning& warning, const ScriptStatement& statement) const {
    if (const auto table = tables_.find(warning.table); table != tables_.end()) {
      const auto option = table->second.option_offsets.find(warning.option);
      if (option != table->second.option_offsets.end()) return option->second;
    }
    return statement.offset + warning.where.value_or(SourceSpan()).begin;
  }

  void WarnOfState(const pb::JobGraph& job, uint32_t offset) {
    for (const pb::Node& node : job.nodes()) {
      if (!StateGrowsForEver(node)) continue;
      Add(Severity::kWarning, offset,
          fmt::format("state grows with each new key or row: {} keeps it for ever", Sample(node.label())),
          "unless they are few, SET 'table.exec.state.ttl', or use a window or an interval join");
    }
  }

  Table* TableOf(const Error& error) {
    const auto table = tables_.find(error.details().table);
    return table != tables_.end() ? &table->second : nullptr;
  }

  // Once a wrong option has been taken away, the table may lack it, or need others in its place.
  bool FollowsFromOptions(const Table& table, const Error& error) const {
    if (reported_.contains(FirstLine(error))) return true;
    const ErrorDetails& details = error.details();
    return details.code == ErrorCode::kBadOption ? table.reported.contains(details.subject) : !table.reported.empty();
  }

  // Returns false if the error is about none of the table's options.
  bool TakeAwayOption(Table& table, const Error& error, Severity severity) {
    const EntryPtr entry = session_.catalog().Find(table.name);
    const std::string& key = error.details().subject;
    if (error.details().code != ErrorCode::kBadOption || !entry || !entry->options.contains(key)) return false;
    if (FollowsFromOptions(table, error)) return false;
    const std::string message = FirstLine(error);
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
      const auto completed_for = [&](connectors::Role role) {
        TableDefinition definition = DefinitionOf(*entry, {});
        session_.catalog().code->FindInJars(definition, role);
        return definition;
      };
      const std::optional<Error> reading = ErrorOf([&] { DescribeSource(completed_for(connectors::Role::kSource)); });
      const std::optional<Error> writing = ErrorOf([&] { DescribeSink(completed_for(connectors::Role::kSink)); });
      if (!reading || !writing || MayBeInUnloadedJar(*reading) || MayBeInUnloadedJar(*writing)) return;
      const Error& error = reading->details().code == ErrorCode::kTableIsWriteOnly ? *writing : *reading;
      if (TakeAwayOption(table, error, Severity::kWarning)) continue;
      if (!FollowsFromOptions(table, error)) Add(Severity::kWarning, table.offset, error.what(), error.details().hint);
      return;
    }
  }

  void Add(Severity severity, uint32_t offset, std::string message, std::string hint = {}) {
    findings_.push_back({severity, 0, offset, std::move(message), std::move(hint)});
  }

  SqlSession session_;
  const bool loads_libraries_;
  bool has_unloaded_jars_ = false;
  bool is_mode_unknown_ = false;               // Whether the last SET of the runtime mode has failed.
  std::map<std::string, Table> tables_;        // By the name that errors use.
  std::map<std::string, uint32_t> functions_;  // Where each was defined.
  FailedDefinitions failed_{session_};
  std::set<std::string> reported_;                     // The messages of errors.
  std::set<std::pair<uint32_t, std::string>> warned_;  // The places and messages of warnings.
  std::vector<Finding> findings_;
};

}  // namespace
}  // namespace planner

std::vector<Finding> CheckScripts(std::span<const std::string_view> scripts, const Settings& settings,
                                  bool loads_libraries) {
  return planner::Checker(settings, loads_libraries).Run(scripts);
}

}  // namespace millrace
