#include "planner/parser/parser.h"

#include <fmt/format.h>

#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"

namespace millrace::planner {
namespace {

using What = ast::Show::What;

constexpr size_t kMaxStatementBytes = size_t{16} << 20;

constexpr std::string_view kUnsupportedStatements[] = {"LOAD MODULE",    "UNLOAD MODULE",
                                                       "USE MODULES",    "ANALYZE TABLE",
                                                       "TRUNCATE TABLE", "UPDATE",
                                                       "DELETE FROM",    "CALL",
                                                       "COMPILE PLAN",   "COMPILE AND EXECUTE PLAN",
                                                       "EXECUTE PLAN",   "SHOW CREATE MODEL",
                                                       "DESCRIBE MODEL", "SHOW CREATE MATERIALIZED TABLE"};

struct ShowForm {
  std::string_view phrase;
  What what;
  enum { kNoName, kName, kOptionalParent, kParent } takes = kNoName;
};

constexpr ShowForm kShowForms[] = {{"CATALOGS", What::kCatalogs},
                                   {"DATABASES", What::kDatabases, ShowForm::kOptionalParent},
                                   {"TABLES", What::kTables, ShowForm::kOptionalParent},
                                   {"VIEWS", What::kViews, ShowForm::kOptionalParent},
                                   {"COLUMNS", What::kColumns, ShowForm::kParent},
                                   {"FUNCTIONS", What::kFunctions, ShowForm::kOptionalParent},
                                   {"USER FUNCTIONS", What::kUserFunctions, ShowForm::kOptionalParent},
                                   {"PROCEDURES", What::kProcedures, ShowForm::kOptionalParent},
                                   {"MODELS", What::kModels, ShowForm::kOptionalParent},
                                   {"MATERIALIZED TABLES", What::kMaterializedTables, ShowForm::kOptionalParent},
                                   {"PARTITIONS", What::kPartitions, ShowForm::kName},
                                   {"MODULES", What::kModules},
                                   {"FULL MODULES", What::kFullModules},
                                   {"JARS", What::kJars},
                                   {"CURRENT CATALOG", What::kCurrentCatalog},
                                   {"CURRENT DATABASE", What::kCurrentDatabase},
                                   {"CREATE TABLE", What::kCreateTable, ShowForm::kName},
                                   {"CREATE VIEW", What::kCreateView, ShowForm::kName},
                                   {"CREATE CATALOG", What::kCreateCatalog, ShowForm::kName}};

bool AtEnd(const TokenCursor& in, size_t ahead = 0) {
  return in.Peek(ahead).kind == Token::Kind::kEnd || in.Peek(ahead).keyword == ";";
}

ast::Show ParseShow(TokenCursor& in) {
  for (const ShowForm& form : kShowForms) {
    if (!in.Accept(form.phrase)) continue;
    ast::Show show{.what = form.what};
    if (form.takes == ShowForm::kParent) in.ExpectAny({"FROM", "IN"});
    const bool named = form.takes == ShowForm::kOptionalParent ? !in.AcceptAny({"FROM", "IN"}).empty()
                                                               : form.takes != ShowForm::kNoName;
    if (named) show.name = in.ExpectPath("a name");
    if (const auto test = in.AcceptAny({"LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE"}); !test.empty()) {
      show.filter = {in.ExpectString("a pattern").text, test.starts_with("NOT"), test.ends_with("ILIKE")};
    }
    return show;
  }
  in.Fail("what to show, such as TABLES, DATABASES or CREATE TABLE");
}

ast::Show ParseDescribe(TokenCursor& in) {
  ast::Show show{.what = What::kColumns};
  if (in.AtName(1)) {
    const std::string_view kind = in.AcceptAny({"CATALOG", "FUNCTION", "TABLE"});
    if (kind == "CATALOG") show.what = What::kCatalogDetails;
    if (kind == "FUNCTION") show.what = What::kFunctionDetails;
  }
  show.extended = in.AtName(1) && in.Accept("EXTENDED");
  show.name = in.ExpectPath("a name");
  return show;
}

// A string, or the text as it stands up to `stop` or the end of the statement.
ast::Name ParseSettingText(TokenCursor& in, std::string_view what, std::string_view stop) {
  if (in.Peek().kind == Token::Kind::kString) return in.ExpectString(what);
  const SourceSpan start = in.Peek().span;
  if (AtEnd(in) || in.At(stop) || in.Peek().kind == Token::Kind::kInvalid) in.Fail(what);
  do {
    in.Take();
    // A value ends with its line, so that a forgotten semicolon is noticed.
  } while (!AtEnd(in) && !in.At(stop) &&
           in.sql().substr(start.begin, in.Peek().span.end - start.begin).find('\n') == std::string_view::npos);
  const SourceSpan span = in.SpanFrom(start);
  return {std::string(in.sql().substr(span.begin, span.end - span.begin)), span};
}

ast::Set ParseSet(TokenCursor& in) {
  if (AtEnd(in)) return {};
  ast::Name key = ParseSettingText(in, "a setting", "=");
  in.Expect("=");
  return {ast::Option{std::move(key), ParseSettingText(in, "a value", ";").text}};
}

ast::OnConflict ParseOnConflict(TokenCursor& in) {
  const SourceSpan start = in.Peek().span;
  in.Expect("ON CONFLICT DO");
  const std::string_view action = in.ExpectAny({"NOTHING", "ERROR", "DEDUPLICATE"});
  ast::OnConflict clause{.span = in.SpanFrom(start)};
  if (action == "NOTHING") clause.action = ast::OnConflict::Action::kNothing;
  if (action == "ERROR") clause.action = ast::OnConflict::Action::kError;
  return clause;
}

ast::Insert ParseInsert(TokenCursor& in) {
  in.Expect("INSERT");
  ast::Insert insert{.overwrite = in.ExpectAny({"INTO", "OVERWRITE"}) == "OVERWRITE"};
  in.Accept("TABLE");
  insert.table = in.ExpectPath("a table name");
  insert.hints = ParseHints(in);
  if (in.Accept("PARTITION (")) {
    do {
      ast::Name column = in.ExpectName("a partition column");
      insert.partition.push_back({in.Accept("=") ? ParseOperand(in) : nullptr, std::move(column)});
    } while (in.ExpectAny({",", ")"}) == ",");
  }
  if (in.At("(") && in.AtName(1)) insert.columns = in.ExpectNameList();
  insert.query = ParseQuery(in);
  if (in.At("ON CONFLICT")) insert.on_conflict = ParseOnConflict(in);
  return insert;
}

ast::Inserts ParseStatementSet(TokenCursor& in) {
  ast::Inserts set;
  do {
    set.inserts.push_back(ParseInsert(in));
    if (!in.At("END")) in.Expect(";");
    if (!in.At("END") && !in.At("INSERT")) in.Fail("INSERT, or the END of the statement set");
  } while (!in.Accept("END"));
  return set;
}

ast::Statement ParseJob(TokenCursor& in) {
  in.Accept("EXECUTE");
  if (in.Accept("STATEMENT SET BEGIN") || in.Accept("BEGIN STATEMENT SET ;")) return {ParseStatementSet(in)};
  if (in.At("INSERT")) return {ast::Inserts{{ParseInsert(in)}}};
  if (in.At("(") || in.AtQuery()) return {ParseQuery(in)};
  // None of these comes next. Looking for them lets the error suggest the nearest.
  in.AcceptAny({"SELECT", "INSERT", "WITH", "VALUES", "CREATE", "DROP", "ALTER"});
  in.Fail("a statement");
}

// The plan always shows every detail.
ast::Statement ParseExplain(TokenCursor& in) {
  const bool parenthesized = in.At("(") && in.AtName(1) && in.Accept("(");
  while (!in.AcceptAny({"PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "PLAN_ADVICE", ","}).empty()) continue;
  if (in.At("JSON_EXECUTION_PLAN")) RefuseUnsupported(in.Peek().span, "EXPLAIN JSON_EXECUTION_PLAN");
  if (parenthesized) in.Expect(")");
  std::optional<ast::Name> after;
  if (in.Accept("AFTER")) after = in.ExpectString("the name of a pass");
  const SourceSpan start = in.Peek().span;
  const bool creates = in.At("CREATE") || in.At("REPLACE");
  ast::Statement statement = creates ? ParseCreate(in) : ParseJob(in);
  const auto* table = std::get_if<ast::CreateTable>(&statement.body);
  if (creates && (table == nullptr || !table->query)) Reject(start, "only a statement that runs a job has a plan");
  statement.explain = true;
  statement.explain_after = std::move(after);
  return statement;
}

std::optional<JobCommand> ParseJobCommand(TokenCursor& in) {
  if (in.Accept("SHOW JOBS")) return JobCommand();
  const bool describes = in.Peek(2).kind == Token::Kind::kString && !in.AcceptAny({"DESCRIBE JOB", "DESC JOB"}).empty();
  if (!describes && !in.Accept("STOP JOB")) return std::nullopt;
  JobCommand command{describes ? JobCommand::Kind::kDescribe : JobCommand::Kind::kStop,
                     in.ExpectString("a job's id").text};
  command.with_savepoint = !describes && in.Accept("WITH SAVEPOINT");
  command.with_drain = command.with_savepoint && in.Accept("WITH DRAIN");
  if (in.At("WITH DRAIN")) Reject(in.Peek().span, "WITH DRAIN can only follow WITH SAVEPOINT");
  return command;
}

ast::Statement ParseStatement(TokenCursor& in) {
  for (const std::string_view phrase : kUnsupportedStatements) {
    // A table may be called `job` or `model`.
    const bool names_table = phrase.starts_with("DESCRIBE") && AtEnd(in, 2);
    if (in.At(phrase) && !names_table) RefuseUnsupported(in.Peek().span, phrase);
  }
  if (auto command = ParseJobCommand(in)) return {std::move(*command)};
  if (auto function = ParseFunctionStatement(in)) return {std::move(*function)};
  if (const std::string_view verb = in.AcceptAny({"ADD JAR", "REMOVE JAR"}); !verb.empty()) {
    return {ast::JarStatement{.adds = verb == "ADD JAR", .path = in.ExpectString("the path of a jar")}};
  }
  if (in.At("CREATE") || in.At("REPLACE")) return ParseCreate(in);
  if (in.At("DROP")) return ParseDrop(in);
  if (in.At("ALTER")) return ParseAlter(in);
  if (in.Accept("SHOW")) return {ParseShow(in)};
  if (in.Accept("DESCRIBE") || in.Accept("DESC")) return {ParseDescribe(in)};
  if (in.Accept("EXPLAIN")) return ParseExplain(in);
  if (in.Accept("SET")) return {ParseSet(in)};
  if (in.Accept("RESET")) return {AtEnd(in) ? ast::Reset{} : ast::Reset{ParseSettingText(in, "a setting", ";")}};
  if (in.Accept("USE")) {
    const bool catalog = in.AtName(1) && in.Accept("CATALOG");
    return {ast::Use{catalog ? ast::ObjectKind::kCatalog : ast::ObjectKind::kDatabase, in.ExpectPath("a name")}};
  }
  return ParseJob(in);
}

}  // namespace

ast::Statement Parse(std::string_view sql) {
  if (sql.size() > kMaxStatementBytes) {
    throw Error(Fault::kQuery, fmt::format("the statement is longer than {} MiB", kMaxStatementBytes >> 20),
                "put the data in a file, and read it with the filesystem connector");
  }
  TokenCursor in(sql, {0, static_cast<uint32_t>(sql.size())});
  ast::Statement statement = ParseStatement(in);
  while (in.Accept(";")) continue;
  if (in.Peek().kind != Token::Kind::kEnd) in.Fail("the end of the statement");
  return statement;
}

}  // namespace millrace::planner
