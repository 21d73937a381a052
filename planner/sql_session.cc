#include "planner/sql_session.h"

#include <ranges>

#include "connectors/kafka/login/kerberos_settings.h"
#include "core/settings/helper_settings.h"
#include "core/settings/job_settings.h"
#include "io/security.h"
#include "io/storage.h"
#include "planner/diagnostics.h"
#include "planner/parser/parser.h"
#include "planner/statements/define_function.h"
#include "planner/statements/statements.h"
#include "proto/job_graph.pb.h"

namespace millrace {

namespace ast = planner::ast;

class SqlSession::State {
 public:
  explicit State(Settings settings) : initial_settings_(settings), settings_(std::move(settings)) {
    catalog_.code = &code_;
    libraries_.jar_folder = settings_.Get(setting::kJarFolder);
  }

  Settings& settings() { return settings_; }
  LibraryAccess& libraries() { return libraries_; }
  planner::CatalogManager& catalog() { return catalog_; }
  planner::SessionCode& code() { return code_; }

  PlannedStatement Execute(std::string_view sql) {
    const ast::Statement statement = planner::Parse(sql);
    catalog_.BeginStatement();
    planner::StatementContext context(catalog_, settings_);
    context.explain_after = statement.explain_after;
    catalog_.functions.TakeLibrariesUsed();  // A statement that failed may have left some.
    code_.BeginStatement();
    PlannedStatement planned = Dispatch(statement, context);
    ShipCode(catalog_.functions, code_, planned);
    if (planned.job) AttachSql(sql, planned);
    planned.warnings = std::move(context.warnings);
    return planned;
  }

 private:
  // A statement names a view before the tables that the view reads, so they are listed in reverse.
  void AttachSql(std::string_view sql, PlannedStatement& planned) const {
    constexpr size_t kMostBytes = 256 << 10;
    std::string text;
    for (const planner::EntryPtr& entry : catalog_.named() | std::views::reverse) {
      text += planner::ShowCreate(*entry);
      text.insert(text.size() - 1, ";");
      text += '\n';
    }
    text += planner::MaskSecrets(sql);
    if (text.size() > kMostBytes)
      text = text.substr(0, text.find_last_of(" \n", kMostBytes)) + "\n-- The rest is left out.";
    for (auto* graph : {&planned.job, &planned.job_with_cross_products, &planned.job_with_retracting_top_n}) {
      if (*graph == nullptr) continue;
      const auto with_sql = std::make_shared<pb::JobGraph>(**graph);
      with_sql->set_sql(text);
      *graph = with_sql;
    }
  }

  PlannedStatement Dispatch(const ast::Statement& statement, planner::StatementContext& context) {
    const auto* body = &statement.body;
    const bool explain = statement.explain;
    if (const auto* query = std::get_if<ast::QueryPtr>(body)) return PlanQuery(**query, context, explain);
    if (const auto* inserts = std::get_if<ast::Inserts>(body)) return PlanInserts(*inserts, context, explain);
    if (const auto* command = std::get_if<JobCommand>(body)) return {.job_command = *command};
    if (const auto* show = std::get_if<ast::Show>(body)) return Show(*show, catalog_, code_.AddedJars(), context);
    if (const auto* table = std::get_if<ast::CreateTable>(body)) {
      if (table->query) return PlanCreateTableAs(*table, catalog_, context, explain);
      CreateTable(*table, catalog_, context);
    }
    if (const auto* set = std::get_if<ast::Set>(body)) {
      if (!set->option) return planner::ShowSettings(settings_);
      Set(*set->option, context);
    }
    if (const auto* reset = std::get_if<ast::Reset>(body)) Reset(reset->key);
    if (const auto* view = std::get_if<ast::CreateView>(body)) CreateView(*view, catalog_, context);
    if (const auto* space = std::get_if<ast::CreateNamespace>(body)) CreateNamespace(*space, catalog_, settings_);
    if (const auto* drop = std::get_if<ast::Drop>(body)) Drop(*drop, catalog_);
    if (const auto* alter = std::get_if<ast::Alter>(body)) Alter(*alter, catalog_, context);
    if (const auto* function = std::get_if<ast::FunctionStatement>(body))
      DefineFunction(*function, code_, catalog_.functions);
    if (const auto* jar = std::get_if<ast::JarStatement>(body)) context.Warn(ChangeJars(*jar, code_));
    if (const auto* use = std::get_if<ast::Use>(body)) Use(*use, catalog_);
    return {};
  }

  void Set(const ast::Option& option, planner::StatementContext& context) {
    if (option.key.text.starts_with(kSecurityPrefix)) {
      planner::Reject(option.key.span, "a script cannot change the security settings",
                      "give them with -D when the process starts");
    }
    const bool is_guarded = initial_settings_.Get(setting::kDryRun) || initial_settings_.Get(setting::kApply) != "off";
    if (is_guarded && (option.key.text == setting::kDryRun.key || option.key.text == setting::kApply.key)) {
      planner::Reject(option.key.span, "the command decides this setting, and the script cannot");
    }
    const std::optional<std::string> warning =
        planner::Locating(option.key.span, [&] { return settings_.Set(option.key.text, option.value); });
    if (warning) {
      context.Warn({Warning{.message = *warning, .where = option.key.span}});
    } else if (option.key.text.starts_with(kStoragePrefix) || option.key.text == setting::kJarFolder.key ||
               option.key.text.starts_with(connectors::kafka::kKerberosPrefix)) {
      context.Warn({Warning{.message = "'" + Sample(option.key.text) +
                                       "' has no effect in a script; give it with -D when the process starts",
                            .where = option.key.span}});
    }
  }

  void Reset(const std::optional<ast::Name>& key) {
    if (!key) {
      settings_ = initial_settings_;
      return;
    }
    // Settings knows the key's present name, so the one entry that it drops is the one to restore.
    Settings others = initial_settings_;
    others.Reset(key->text);
    settings_.Reset(key->text);
    for (const auto& [name, value] : initial_settings_.entries()) {
      if (!others.IsSet(name)) settings_.Set(name, value);
    }
  }

  const Settings initial_settings_;
  Settings settings_;
  LibraryAccess libraries_;
  planner::SessionCode code_{settings_, libraries_};  // Functions refer to it.
  planner::CatalogManager catalog_;
};

SqlSession::SqlSession(Settings settings) : state_(std::make_unique<State>(std::move(settings))) {}
SqlSession::~SqlSession() = default;

Settings& SqlSession::settings() { return state_->settings(); }
LibraryAccess& SqlSession::libraries() { return state_->libraries(); }
planner::CatalogManager& SqlSession::catalog() { return state_->catalog(); }
void SqlSession::EndHelpersIdleFor(Millis idle) { state_->code().EndHelpersIdleFor(idle); }

PlannedStatement SqlSession::Execute(std::string_view sql, uint32_t first_line) {
  try {
    return state_->Execute(sql);
  } catch (const Error& error) {
    throw planner::WithExcerpt(error, sql, first_line);
  }
}

}  // namespace millrace
