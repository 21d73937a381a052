#include <fmt/format.h>

#include "core/settings/settings.h"
#include "planner/diagnostics.h"
#include "planner/parser/grammar.h"
#include "planner/parser/parser.h"

namespace millrace::planner {
namespace {

using ast::ObjectKind;
using AlterAction = ast::Alter::Action;

ObjectKind ParseObjectKind(TokenCursor& in, std::string_view verb) {
  const SourceSpan start = in.Peek().span;
  const std::string_view lacking = in.AcceptAny({"MATERIALIZED TABLE", "MODEL"});
  if (!lacking.empty()) RefuseUnsupported(in.SpanFrom(start), fmt::format("{} {}", verb, lacking));
  const std::string_view name = in.ExpectAny({"TABLE", "VIEW", "DATABASE", "CATALOG"});
  if (name == "TABLE") return ObjectKind::kTable;
  if (name == "VIEW") return ObjectKind::kView;
  return name == "DATABASE" ? ObjectKind::kDatabase : ObjectKind::kCatalog;
}

std::optional<std::string> ParseComment(TokenCursor& in) {
  if (!in.Accept("COMMENT")) return std::nullopt;
  return in.ExpectString("a comment").text;
}

std::vector<ast::Option> ParseOptions(TokenCursor& in) {
  std::vector<ast::Option> options;
  in.Expect("(");
  if (in.Accept(")")) return options;
  do {
    ast::Name key = in.ExpectString("an option's name");
    in.Expect("=");
    // The usual complaint would repeat what it found.
    if (IsSecretKey(key.text) && in.Peek().kind != Token::Kind::kString) {
      Reject(in.Peek().span, fmt::format("the value of '{}' must stand between plain single quotes", key.text));
    }
    options.push_back({std::move(key), in.ExpectString("the option's value").text});
  } while (in.ExpectAny({",", ")"}) == ",");
  return options;
}

ast::StoredExpr ParseStoredExpr(TokenCursor& in) {
  const size_t first = in.position();
  const SourceSpan start = in.Peek().span;
  ast::ExprPtr expr = ParseExpr(in);
  return {std::move(expr), in.NormalizedSql(first),
          std::string(in.sql().substr(start.begin, in.SpanFrom(start).end - start.begin))};
}

bool AtConstraint(const TokenCursor& in) { return in.At("CONSTRAINT") || in.At("PRIMARY KEY") || in.At("UNIQUE ("); }

// `column` is given for a constraint that follows a column's type.
void ParsePrimaryKey(TokenCursor& in, ast::Schema& schema, const ast::Name* column) {
  ast::PrimaryKey key{.span = in.Peek().span};
  if (in.Accept("CONSTRAINT")) key.constraint = in.ExpectName("a name for the constraint").text;
  if (in.At("UNIQUE")) Reject(in.Peek().span, "Flink SQL has no UNIQUE constraint", "use PRIMARY KEY ... NOT ENFORCED");
  in.Expect("PRIMARY KEY");
  key.columns = column != nullptr ? std::vector{*column} : in.ExpectNameList();
  key.span = in.SpanFrom(key.span);
  if (!in.Accept("NOT ENFORCED")) {
    Reject(key.span, "a primary key cannot be ENFORCED, since the data lies in another system", "add NOT ENFORCED");
  }
  if (schema.primary_key) Reject(key.span, "the table has more than one primary key");
  schema.primary_key = std::move(key);
}

void ParseColumn(TokenCursor& in, ast::Schema& schema) {
  ast::ColumnDefinition column{.name = in.ExpectName("a column name")};
  if (in.Accept("AS")) {
    column.kind = ast::ColumnDefinition::Kind::kComputed;
    column.computed = ParseStoredExpr(in);
  } else {
    column.type = ParseType(in);
    if (in.Accept("METADATA")) {
      column.kind = ast::ColumnDefinition::Kind::kMetadata;
      if (in.Accept("FROM")) column.metadata_key = in.ExpectString("a metadata key").text;
      column.is_virtual = in.Accept("VIRTUAL");
    }
    if (AtConstraint(in) || in.At("UNIQUE")) ParsePrimaryKey(in, schema, &column.name);
  }
  column.comment = ParseComment(in);
  schema.columns.push_back(std::move(column));
}

void ParseSchemaElement(TokenCursor& in, ast::Schema& schema) {
  const SourceSpan start = in.Peek().span;
  if (in.Accept("WATERMARK FOR")) {
    if (schema.watermark) Reject(in.SpanFrom(start), "the table has more than one watermark");
    const ast::Path column = in.ExpectPath("a column name");
    in.Expect("AS");
    schema.watermark = {{column.ToString(), column.span()}, ParseStoredExpr(in)};
  } else if (AtConstraint(in)) {
    ParsePrimaryKey(in, schema, nullptr);
  } else {
    ParseColumn(in, schema);
  }
}

ast::Distribution ParseDistribution(TokenCursor& in) {
  ast::Distribution distribution;
  if (!in.At("INTO")) {
    in.Expect("BY");
    distribution.algorithm = in.AcceptAny({"HASH", "RANGE"});
    distribution.columns = in.ExpectNameList();
  }
  if (in.Accept("INTO")) {
    distribution.buckets = in.ExpectCount("a number of buckets");
    in.Expect("BUCKETS");
  }
  return distribution;
}

ast::LikeClause ParseLike(TokenCursor& in) {
  ast::LikeClause like{.source = in.ExpectPath("a table name")};
  if (!in.Accept("(")) return like;
  while (!in.Accept(")")) {
    const std::string_view strategy = in.ExpectAny({"INCLUDING", "EXCLUDING", "OVERWRITING"});
    const std::string_view feature = strategy == "OVERWRITING"
                                         ? in.ExpectAny({"GENERATED", "METADATA", "OPTIONS", "WATERMARKS"})
                                         : in.ExpectAny({"ALL", "CONSTRAINTS", "DISTRIBUTION", "GENERATED", "METADATA",
                                                         "OPTIONS", "PARTITIONS", "WATERMARKS"});
    like.rules.push_back({std::string(strategy), std::string(feature)});
    in.Accept(",");
  }
  return like;
}

void ParseTableBody(TokenCursor& in, ast::CreateTable& table) {
  if (in.At("(") && in.AtName(1) && IsOneOf(in.Peek(2).keyword, {",", ")"})) {
    table.column_order = in.ExpectNameList();
  } else if (in.Accept("(")) {
    do {
      ParseSchemaElement(in, table.schema);
    } while (in.ExpectAny({",", ")"}) == ",");
  }
  table.comment = ParseComment(in);
  if (in.Accept("DISTRIBUTED")) table.distribution = ParseDistribution(in);
  if (in.Accept("PARTITIONED BY")) table.partition_keys = in.ExpectNameList();
  if (in.Accept("WITH")) table.options = ParseOptions(in);
  if (in.Accept("AS")) {
    table.query = ParseQuery(in);
  } else if (table.must_exist) {
    in.Fail("AS and a query");
  } else if (!table.column_order.empty()) {
    Reject(table.column_order[0].span, fmt::format("the column '{}' has no type", table.column_order[0].text));
  } else if (in.Accept("LIKE")) {
    table.like = ParseLike(in);
  }
  // As in Flink, OR REPLACE means nothing without a query.
  if (!table.query) table.replace = false;
}

void ParseViewQuery(TokenCursor& in, ast::CreateView& view) {
  in.Expect("AS");
  const SourceSpan start = in.Peek().span;
  view.query = ParseQuery(in);
  // A hint at the very end belongs to the token after it.
  const uint32_t end = in.Peek().hints.end > 0 ? in.Peek().hints.end + 2 : in.SpanFrom(start).end;
  view.sql = in.sql().substr(start.begin, end - start.begin);
}

void ParseSchemaChange(TokenCursor& in, ast::Alter& alter) {
  if (in.Accept("DISTRIBUTION")) {
    alter.distribution = ParseDistribution(in);
    return;
  }
  const bool several = in.Accept("(");
  do {
    ParseSchemaElement(in, alter.schema);
    if (alter.positions.size() == alter.schema.columns.size()) continue;
    ast::Alter::Position& position = alter.positions.emplace_back();
    position.first = in.Accept("FIRST");
    if (!position.first && in.Accept("AFTER")) position.after = in.ExpectName("a column name");
  } while (several && in.ExpectAny({",", ")"}) == ",");
}

AlterAction ParseSchemaDrop(TokenCursor& in, ast::Alter& alter) {
  if (in.Accept("WATERMARK")) return AlterAction::kDropWatermark;
  if (in.Accept("DISTRIBUTION")) return AlterAction::kDropDistribution;
  if (in.Accept("PRIMARY KEY")) return AlterAction::kDropPrimaryKey;
  const bool constraint = in.Accept("CONSTRAINT");
  alter.names = in.At("(") ? in.ExpectNameList() : std::vector{in.ExpectName("a name")};
  return constraint ? AlterAction::kDropPrimaryKey : AlterAction::kDropColumns;
}

AlterAction ParseAlterAction(TokenCursor& in, ast::Alter& alter) {
  const std::string_view verb = alter.kind == ObjectKind::kTable
                                    ? in.ExpectAny({"SET", "RESET", "RENAME TO", "RENAME", "ADD", "MODIFY", "DROP"})
                                : alter.kind == ObjectKind::kView ? in.ExpectAny({"RENAME TO", "AS"})
                                                                  : in.ExpectAny({"SET", "RESET", "COMMENT"});
  if (in.At("PARTITION (") || in.At("IF NOT EXISTS PARTITION") || in.At("IF EXISTS PARTITION")) {
    RefuseUnsupported(in.Peek().span, fmt::format("ALTER TABLE {} PARTITION", verb));
  }
  if (verb == "SET") {
    alter.options = ParseOptions(in);
    return AlterAction::kSetOptions;
  }
  if (verb == "RESET") {
    in.Expect("(");
    do {
      alter.names.push_back(in.ExpectString("an option's name"));
    } while (in.ExpectAny({",", ")"}) == ",");
    return AlterAction::kResetOptions;
  }
  if (verb == "COMMENT") {
    alter.names = {in.ExpectString("a comment")};
    return AlterAction::kSetComment;
  }
  if (verb == "RENAME TO") {
    alter.new_name = in.ExpectPath("the new name");
    return AlterAction::kRename;
  }
  if (verb == "RENAME") {
    alter.names = {in.ExpectName("a column name")};
    in.Expect("TO");
    alter.names.push_back(in.ExpectName("the new name"));
    return AlterAction::kRenameColumn;
  }
  if (verb == "DROP") return ParseSchemaDrop(in, alter);
  ParseSchemaChange(in, alter);
  return verb == "ADD" ? AlterAction::kAdd : AlterAction::kModify;
}

}  // namespace

ast::Statement ParseCreate(TokenCursor& in) {
  const bool must_exist = in.Take().keyword == "REPLACE";
  const bool replace = must_exist || in.Accept("OR REPLACE");
  const bool temporary = in.Accept("TEMPORARY");
  const ObjectKind kind = ParseObjectKind(in, "CREATE");
  const bool if_not_exists = in.Accept("IF NOT EXISTS");
  const ast::Path name = in.ExpectPath("a name");
  if (kind == ObjectKind::kTable) {
    ast::CreateTable table{name, temporary, if_not_exists, replace, must_exist};
    ParseTableBody(in, table);
    return {std::move(table)};
  }
  if (kind == ObjectKind::kView) {
    ast::CreateView view{name, temporary, if_not_exists, replace, must_exist};
    if (in.At("(")) view.columns = in.ExpectNameList();
    view.comment = ParseComment(in);
    ParseViewQuery(in, view);
    return {std::move(view)};
  }
  if (temporary || replace) Reject(name.span(), "only a table or a view can be temporary, or be replaced");
  ast::CreateNamespace space{kind, name, if_not_exists, ParseComment(in)};
  if (in.Accept("WITH")) space.options = ParseOptions(in);
  return {std::move(space)};
}

ast::Statement ParseDrop(TokenCursor& in) {
  in.Take();
  ast::Drop drop{.temporary = in.Accept("TEMPORARY")};
  drop.kind = ParseObjectKind(in, "DROP");
  drop.if_exists = in.Accept("IF EXISTS");
  drop.name = in.ExpectPath("a name");
  drop.cascade = drop.kind == ObjectKind::kDatabase && in.AcceptAny({"CASCADE", "RESTRICT"}) == "CASCADE";
  return {std::move(drop)};
}

ast::Statement ParseAlter(TokenCursor& in) {
  in.Take();
  ast::Alter alter{.kind = ParseObjectKind(in, "ALTER")};
  alter.if_exists = in.Accept("IF EXISTS");
  alter.name = in.ExpectPath("a name");
  if (alter.kind == ObjectKind::kView && in.At("AS")) {
    ast::CreateView view{.name = alter.name, .replace = true, .must_exist = true};
    ParseViewQuery(in, view);
    return {std::move(view)};
  }
  alter.action = ParseAlterAction(in, alter);
  return {std::move(alter)};
}

ast::StoredExpr ParseStoredExpr(std::string_view sql) {
  TokenCursor in(sql, {0, static_cast<uint32_t>(sql.size())});
  ast::StoredExpr stored = ParseStoredExpr(in);
  if (in.Peek().kind != Token::Kind::kEnd) in.Fail("the end of the expression");
  return stored;
}

}  // namespace millrace::planner
