#include "planner/binder/binder.h"
#include "planner/passes/passes.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/sink.h"
#include "planner/statements/statements.h"

namespace millrace::planner {
namespace {

using Kind = PlannedStatement::Kind;

PlannedStatement Finish(Plan plan, Kind kind, std::string_view name, const StatementContext& context, bool explain) {
  GraphBuilder graph(context.settings);
  const Plan optimized = Optimize(std::move(plan), context.eval, context.settings);
  Lower(optimized, graph);
  if (explain) return TextResult(graph.Explain());
  if (kind == Kind::kInsert) {
    GraphBuilder scalable(context.settings, GraphBuilder::kAnyParallelism);
    Lower(optimized, scalable);
    graph.SetScalable(scalable);
  }
  return {.kind = kind, .job = graph.Finish(name)};
}

}  // namespace

PlannedStatement PlanQuery(const ast::Query& query, StatementContext& context, bool explain) {
  const Relation rows = BindQuery(query, Environment(context), QueryUse::kResult);
  PlannedStatement planned =
      Finish({MakeCollect(NodeOf(rows), rows.Fields())}, Kind::kQuery, "collect", context, explain);
  if (!explain) planned.fields = rows.Fields();
  planned.updates = !explain && !context.batch && !rows.node->properties().AppendOnly();
  return planned;
}

PlannedStatement PlanInserts(const ast::Inserts& inserts, StatementContext& context, bool explain) {
  const Environment env(context);
  Plan plan;
  std::string names;
  for (const ast::Insert& insert : inserts.inserts) {
    const EntryPtr table = context.catalog.Get(insert.table);
    plan.push_back(BindInsert(insert, *table, BindQuery(*insert.query, env, QueryUse::kResult), env));
    names += (names.empty() ? "" : ",") + table->name.ToString();
  }
  return Finish(std::move(plan), Kind::kInsert, "insert-into_" + names, context, explain);
}

PlannedStatement PlanCreateTableAs(const ast::CreateTable& create, CatalogManager& catalog, StatementContext& context,
                                   bool explain) {
  const bool creates = ShouldCreate(
      {create.name, false, create.temporary, create.if_not_exists, create.replace, create.must_exist}, catalog);
  const Environment env(context);
  const Relation rows = BindQuery(*create.query, env, QueryUse::kResult);
  // As in Flink, IF NOT EXISTS keeps a table that is there, and the query's rows go into it.
  CatalogEntry table = creates ? DefineTable(create, rows.Fields(), context) : *catalog.Get(create.name);
  ast::Insert insert{.table = create.name, .query = create.query};
  for (const ScopeColumn& column : creates ? rows.scope : std::vector<ScopeColumn>()) {
    insert.columns.push_back({column.name, create.name.span()});
  }
  PlannedStatement planned = Finish({BindInsert(insert, table, rows, env)}, Kind::kInsert,
                                    "insert-into_" + table.name.ToString(), context, explain);
  if (creates && !explain) catalog.Put(std::move(table), create.name.span());
  return planned;
}

}  // namespace millrace::planner
