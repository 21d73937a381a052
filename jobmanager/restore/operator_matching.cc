#include "jobmanager/restore/operator_matching.h"

#include <map>
#include <set>

#include "core/data/buffer.h"

// Only operators of one kind over the same tables can be matched. Among those, matching goes in rounds that each ask
// for less in common, and a round pairs two operators only if no third is as like them. So when
//   INSERT INTO a SELECT k, COUNT(*) FROM t GROUP BY k
// gains a twin with a filter that writes to b, an early round pairs the two for a, and the twin starts empty.
namespace millrace {
namespace {

enum Trait : uint8_t {
  kParameters = 1,
  kKeyLineage = 2,
  kKeyNames = 4,
  kSinks = 8,
  kFilters = 16,
  kInputs = 32,
  kColumns = 64,
};

struct Round {
  unsigned traits = 0;
  bool pairs_twins = false;  // Equally many operators that are all alike are paired in their order.
};

constexpr unsigned kSame = kParameters | kKeyLineage;
constexpr Round kRounds[] = {
    {kSame | kSinks | kFilters | kInputs | kColumns, true},
    {kSame | kSinks | kFilters | kInputs, true},
    {kSame | kSinks | kFilters},
    {kSame | kSinks | kColumns},
    {kSame | kSinks},
    {kSame | kFilters | kColumns},
    {kSame | kFilters},
    {kSame},
    // The state of these does not fit as it is, but the report can then say why, or the user can vouch for it.
    {kParameters | kKeyNames | kSinks},
    {kParameters | kKeyNames},
    {kKeyNames | kSinks},
};

std::string Signature(const pb::StateDescription& state, const TableDescriptions& tables, unsigned traits) {
  Buffer out;
  const auto add_all = [&](const auto& texts) {
    out.AppendVarint(texts.size());
    for (const std::string& text : texts) out.AppendSized(text);
  };
  out.AppendSized(state.parameters().type_url());
  out.AppendSized(state.table());
  add_all(state.sources());
  if ((traits & kSinks) != 0) add_all(state.sinks());
  if ((traits & kFilters) != 0) out.AppendFixed(state.filters());
  if ((traits & kParameters) != 0) {
    out.AppendSized(state.parameters().value());
  } else {
    out.AppendVarint(tables.empty());
  }
  for (const auto* columns : {&state.keys(), &state.order()}) {
    for (const pb::StateColumn& column : *columns) {
      if ((traits & kKeyLineage) != 0) out.AppendFixed(column.lineage());
      if ((traits & kKeyNames) != 0 && columns == &state.keys()) out.AppendSized(column.name());
    }
  }
  if ((traits & kInputs) != 0) {
    for (const uint64_t rows : state.input_rows()) out.AppendFixed(rows);
  }
  if ((traits & kColumns) != 0) {
    for (const pb::TableDescription& table : tables) {
      for (const pb::StateColumn& column : table.columns()) out.AppendFixed(column.lineage());
    }
  }
  return std::string(out.view());
}

struct Candidates {
  std::vector<const SavedOperator*> saved;
  std::vector<int> nodes;
};

}  // namespace

OperatorMatches MatchOperators(const pb::JobGraph& graph, std::span<const SavedOperator> saved) {
  OperatorMatches matches(graph.nodes_size());
  std::set<const SavedOperator*> taken;
  for (const auto [traits, pairs_twins] : kRounds) {
    std::map<std::string, Candidates> alike;
    for (const SavedOperator& each : saved) {
      if (!taken.contains(&each)) alike[Signature(each.state.value(), each.tables, traits)].saved.push_back(&each);
    }
    for (int index = 0; index < graph.nodes_size(); ++index) {
      const pb::StateDescription& state = graph.nodes(index).state();
      if (matches[index] == nullptr) alike[Signature(state, state.tables(), traits)].nodes.push_back(index);
    }
    for (const auto& [signature, group] : alike) {
      if (group.saved.size() != group.nodes.size() || (group.nodes.size() > 1 && !pairs_twins)) continue;
      for (size_t i = 0; i < group.nodes.size(); ++i) {
        matches[group.nodes[i]] = group.saved[i];
        taken.insert(group.saved[i]);
      }
    }
  }
  return matches;
}

}  // namespace millrace
