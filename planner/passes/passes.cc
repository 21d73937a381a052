#include "planner/passes/passes.h"

namespace millrace::planner {
namespace {

// Pruning leaves projections to merge, and may leave a rank alone in its OVER.
Plan PruneAndTidy(const Plan& plan, const PassContext& context) {
  return FindTopN(Simplify(PruneColumns(plan, context), context), context);
}

constexpr Pass<Plan> kLogicalPasses[] = {
    {"subquery-domains", NarrowSubqueryDomains},
    {"join-conditions", PlaceJoinConditions},
    {"rank-limits", PlaceRankLimits},
    {"simplify", Simplify},
    {"factor-disjunctions", FactorDisjunctions},
    {"join-order", ReorderJoins},
    {"top-n", FindTopN},
    {"specialize", Specialize},
    {"share-subplans", ShareSubplans},  // Before pruning, so that a table is read once for all its readers.
    {"non-deterministic-values", StoreNondeterministicValues},
    {"prune-columns", PruneAndTidy},
    {"prune-columns-again", PruneAndTidy},  // Tidying leaves more columns unread.
    {"share-subplans-again", ShareSubplans},
    {"keep-versions", KeepEveryVersion},
    {"scan-pushdown", PushIntoScans},
    {"change-events", HandleChangeEvents},
    {"check-changelogs", CheckChangelogs},
    {"session-windows", ExpandSessionWindows},
    {"sink-inputs", PrepareSinkInputs},
};

// ChooseOperators comes between the two lists.

constexpr Pass<PhysicalPlan> kPhysicalPasses[] = {
    {"empty-groups", KeepEmptyGroups},
    {"split-distinct", SplitDistinctAggregates},
    {"local-aggregates", InsertLocalAggregates},
    {"exchanges", InsertExchanges},
};

}  // namespace

std::span<const Pass<Plan>> LogicalPasses() { return kLogicalPasses; }
std::span<const Pass<PhysicalPlan>> PhysicalPasses() { return kPhysicalPasses; }

}  // namespace millrace::planner
