#include <google/protobuf/util/message_differencer.h>

#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "planner/binder/binder.h"
#include "planner/passes/optimizer.h"
#include "planner/physical/explain.h"
#include "planner/physical/stages.h"
#include "planner/plan/sink/sink.h"
#include "planner/statements/statements.h"
#include "proto/job_graph.pb.h"

namespace millrace::planner {
namespace {

using StatementKind = PlannedStatement::Kind;

uint32_t ParallelismOf(const Settings& settings) { return settings.Get(setting::kParallelism); }

std::string Explain(const Plan& plan, const StatementContext& context) {
  const PassContext passes{context.settings, context.eval};
  const uint32_t parallelism = ParallelismOf(context.settings);
  if (const std::optional<ast::Name>& pass = context.explain_after) {
    return ExplainAfter(pass->text, pass->span, plan, passes, parallelism);
  }
  return ExplainStages(MakePhysical(Optimize(plan, passes), passes, parallelism));
}

std::shared_ptr<const pb::JobGraph> BuildJob(const Plan& plan, StatementKind kind, std::string_view name,
                                             const PassContext& passes) {
  const Settings& settings = passes.settings;
  const Plan optimized = Optimize(plan, passes);
  const std::shared_ptr<pb::JobGraph> job =
      BuildJobGraph(MakePhysical(optimized, passes, ParallelismOf(settings)), settings, name);
  if (kind == StatementKind::kInsert)
    SetScalable(*job, *BuildJobGraph(MakePhysical(optimized, passes, kAnyParallelism), settings, name));
  return job;
}

bool Differ(const pb::JobGraph& left, const pb::JobGraph& right) {
  return !google::protobuf::util::MessageDifferencer::Equals(left, right);
}

PlannedStatement Finish(const Plan& plan, StatementKind kind, std::string_view name, const StatementContext& context,
                        bool explain) {
  if (explain) return TextResult(Explain(plan, context));
  PassContext passes{context.settings, context.eval};
  PlannedStatement planned{.kind = kind, .job = BuildJob(plan, kind, name, passes)};
  if (context.settings.Get(setting::kRecoveryPath).empty() && context.settings.Get(setting::kPipelineName).empty()) {
    return planned;
  }
  passes.removes_cross_products = false;
  const std::shared_ptr<const pb::JobGraph> with_products = BuildJob(plan, kind, name, passes);
  if (Differ(*with_products, *planned.job)) planned.job_with_cross_products = with_products;
  passes.protects_inserts = false;
  try {
    const std::shared_ptr<const pb::JobGraph> with_top_n = BuildJob(plan, kind, name, passes);
    if (Differ(*with_top_n, *with_products)) planned.job_with_retracting_top_n = with_top_n;
  } catch (const Error& error) {
    // A plan that is refused, as for retractions to a table that takes only inserts, has written no savepoint.
    if (error.fault() == Fault::kInternal) throw;
  }
  return planned;
}

// The columns that a view of the query would have. The copy of the context keeps those views apart from the job's.
std::vector<Field> SchemaOf(const ast::Query& query, StatementContext context) {
  context.reads_tables = false;
  context.views.clear();
  return BindQuery(query, Environment(context), QueryUse::kResult).Fields();
}

}  // namespace

PlannedStatement PlanQuery(const ast::Query& query, StatementContext& context, bool explain) {
  const Relation rows = BindQuery(query, Environment(context), QueryUse::kResult);
  PlannedStatement planned =
      Finish({MakeCollect(NodeOf(rows), rows.Fields())}, StatementKind::kQuery, "collect", context, explain);
  if (explain) return planned;
  planned.fields = rows.Fields();
  // A Top-N that a pass has found takes rows back, though the OVER that it was bound as would not.
  const bool has_changes = !rows.node->properties().AppendOnly() || planned.job->nodes().rbegin()->emits_changes();
  planned.updates = !context.batch && has_changes;
  for (const SortKey& key : planned.updates ? rows.order : std::vector<SortKey>()) {
    planned.order.push_back({key.column < rows.scope.size() ? std::optional(key.column) : std::nullopt, key.order});
  }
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
  return Finish(plan, StatementKind::kInsert, "insert-into_" + names, context, explain);
}

PlannedStatement PlanCreateTableAs(const ast::CreateTable& create, CatalogManager& catalog, StatementContext& context,
                                   bool explain) {
  const bool creates = ShouldCreate(
      {create.name, false, create.temporary, create.if_not_exists, create.replace, create.must_exist}, catalog);
  const Environment env(context);
  const Relation rows = BindQuery(*create.query, env, QueryUse::kResult);
  // As in Flink, IF NOT EXISTS keeps a table that is there, and the query's rows go into it.
  CatalogEntry table =
      creates ? DefineTable(create, SchemaOf(*create.query, context), context) : *catalog.Get(create.name);
  if (const Catalog* owner = catalog.FindCatalog(table.name.parent.catalog); creates && !table.temporary) {
    table.options.merge(owner->ImpliedOptions(table.name.parent.database, table.name.name));
  }
  ast::Insert insert{.table = create.name, .query = create.query};
  for (const ScopeColumn& column : creates ? rows.scope : std::vector<ScopeColumn>()) {
    insert.columns.push_back({column.name, create.name.span()});
  }
  PlannedStatement planned = Finish({BindInsert(insert, table, rows, env)}, StatementKind::kInsert,
                                    "insert-into_" + table.name.ToString(), context, explain);
  if (creates && !explain) catalog.Put(std::move(table), create.name.span());
  return planned;
}

}  // namespace millrace::planner
