#include "client/script/planned_script.h"

#include <fmt/format.h>

#include "core/settings/job_settings.h"
#include "planner/catalog/catalog_manager.h"

namespace millrace {

PlannedScript::PlannedScript(const std::vector<std::string>& scripts, const Settings& settings, Catalogs catalogs)
    : session_(settings) {
  using Kind = PlannedStatement::Kind;
  session_.catalog().is_offline = catalogs == Catalogs::kOffline;
  // Its DDL must reach no server.
  if (catalogs == Catalogs::kOnline) session_.settings().Set(setting::kDryRun.key, "true");
  size_t through_last_insert = 0;
  for (const std::string& script : scripts) {
    for (const ScriptStatement& statement : SplitScript(script)) {
      PlannedStatement planned = session_.Execute(statement.text, statement.first_line);
      if (planned.kind != Kind::kInsert && (planned.kind != Kind::kDone || planned.job_command)) continue;
      statements_.push_back(statement.text);
      if (planned.kind != Kind::kInsert) continue;
      inserts_.push_back(std::move(planned));
      through_last_insert = statements_.size();
    }
  }
  statements_.resize(through_last_insert);
}

const PlannedStatement& PlannedScript::OnlyInsert() const {
  if (inserts_.size() == 1) return inserts_[0];
  throw Error(Fault::kQuery, fmt::format("a savepoint is that of one job, and the script has {}", inserts_.size()),
              "keep one INSERT, or one statement set");
}

}  // namespace millrace
