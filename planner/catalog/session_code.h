#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/options/options.h"
#include "connectors/table.h"
#include "core/settings/settings.h"
#include "functions/hosted/hosted_function.h"
#include "planner/sql_session.h"

namespace millrace::planner {

// A session's jars and Python files, and the helper processes that the planner asks about the functions in them. The
// files that settings name are read only by a statement that calls a function of their language.
class SessionCode final : public functions::FunctionInspector {
 public:
  // Both must outlive it.
  SessionCode(const Settings& settings, const LibraryAccess& access);
  ~SessionCode();

  const LibraryAccess& access() const { return access_; }

  // Takes a path as a statement has it. Errors have no place.
  void AddJar(const std::string& path);
  // Returns whether the session had it.
  bool RemoveJar(const std::string& path);
  std::vector<std::string> AddedJars() const;
  std::shared_ptr<const functions::UserFunction> Define(functions::Language language, std::string symbol,
                                                        std::span<const std::string> own_jars);

  // Completes a table whose connector or format is in one of the session's jars.
  void FindInJars(TableDefinition& table, connectors::Role role);

  void BeginStatement() { used_.clear(); }
  // The files of each language whose functions the statement has called. They are held until the next statement.
  const std::map<functions::Language, std::vector<CodeFile>>& used() const { return used_; }
  // A helper is kept from statement to statement, since it takes a while to start.
  void EndHelpersIdleFor(Millis idle);

  std::string Ask(functions::Language language, functions::Request request, std::string_view question) override;

 private:
  struct Helper;

  std::vector<CodeFile> Read(const std::string& path) const;
  CodeFile ReadJar(const std::string& path) const;
  std::vector<CodeFile> JavaFiles() const;
  std::vector<CodeFile> PythonFiles() const;
  Helper& HelperFor(functions::Language language);

  const Settings& settings_;
  const LibraryAccess& access_;
  std::vector<std::pair<std::string, CodeFile>> added_jars_;  // With their paths.
  std::vector<std::weak_ptr<const functions::HostedFunction>> functions_;
  std::map<functions::Language, std::vector<CodeFile>> used_;
  std::map<functions::Language, std::unique_ptr<Helper>> helpers_;
};

}  // namespace millrace::planner
