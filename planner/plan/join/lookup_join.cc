#include "planner/plan/join/lookup_join.h"

#include <fmt/format.h>

#include "connectors/support/fields.h"
#include "connectors/table_proto.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/join/join_condition.h"
#include "proto/convert.h"
#include "proto/operators/lookup_join.pb.h"

namespace millrace::planner {
namespace {

class LookupJoinNode : public Node {
 public:
  LookupJoinNode(NodePtr left, LookupJoin join) : Node({left}), join_(std::move(join)) {
    columns_ = left->columns();
    for (const Projection& column : join_.values) {
      columns_.push_back({column.name, join_.pads ? column.value->type.Nullable() : column.value->type});
    }
    const Properties& given = left->properties();
    properties_ = {given.updates, !given.AppendOnly(), given.updates, given.cause};
    for (Key key : MatchesOneRow() ? given.keys : std::vector<Key>()) {
      key.upsert = key.upsert && (given.AppendOnly() || ContainsAll(key.columns, MemoryKeys()));
      properties_.AddKey(std::move(key));
    }
  }

  std::optional<std::string> Fingerprint() const override { return std::nullopt; }

  ExprList Expressions() const override { return join_.keys; }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = WithCondition(demand);
    needs.columns.resize(left_width());
    for (const ExprPtr& key : join_.keys) needs.AddExpr(key);
    if (const Key* key = UpsertKey(); key != nullptr && Remembers()) needs.AddColumns(key->columns);
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand& demand) const override {
    const Rewired& left = inputs[0];
    const Demand used = WithCondition(demand);
    LookupJoin join = join_;
    join.values.clear();
    ColumnList positions = left.positions;
    for (size_t i = 0; i < join_.values.size(); ++i) {
      const bool kept = used.columns[left_width() + i].used;
      positions.push_back(kept ? left.node->width() + join.values.size() : kNoColumn);
      if (kept) join.values.push_back(join_.values[i]);
    }
    for (ExprPtr& key : join.keys) key = left.Map(key);
    ExprList moved;
    for (size_t i = 0; i < positions.size(); ++i) {
      const bool is_left = i < left_width() && positions[i] != kNoColumn;
      moved.push_back(is_left ? left.node->Ref(positions[i]) : MakeColumnRef(positions[i], columns_[i].type));
    }
    if (join.condition) join.condition = Substitute(join.condition, moved);
    ReadOnlyWhatIsUsed(join);
    return {MakeLookupJoin(left.node, std::move(join)), positions};
  }

  NodePtr AcceptFilter(ExprList& conditions, const FilterFunction& filter) const override {
    ExprList earlier = Extract(
        conditions, [&](const ExprPtr& condition) { return SideRead(*condition, left_width()) == Side::kLeft; });
    return earlier.empty() ? nullptr : MakeLookupJoin(filter(input(), std::move(earlier)), join_);
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    pb::LookupJoinSpec spec;
    *spec.mutable_table() = ToProto(join_.scan);
    *spec.mutable_key_columns() = ToProto(join_.key_columns);
    for (const ExprPtr& key : join_.keys) *spec.add_keys() = ToProto(*key);
    for (const Projection& column : join_.values) *spec.add_values() = ToProto(*column.value);
    if (join_.condition) *spec.mutable_condition() = ToProto(*join_.condition);
    spec.set_pads(join_.pads);
    spec.set_retries(join_.retries);
    spec.set_retry_delay_millis(join_.retry_delay_millis);

    OperatorDraft draft = DraftOf(*this, "LookupJoin", Describe(), true);
    draft.version_1_name = join_.scan.table.name;
    draft.inputs = {{inputs[0]}};
    draft.parallelism = graph[inputs[0]].parallelism;
    draft.hashed_by = graph[inputs[0]].hashed_by;
    if (Remembers()) {
      const ColumnList keys = MemoryKeys();
      spec.mutable_memory()->mutable_keys()->Assign(keys.begin(), keys.end());
      spec.mutable_memory()->set_ttl_millis(join_.ttl_millis);
      draft.state = "what each live row was joined with" + DescribeTtl(join_.ttl_millis);
      draft.parallelism = graph.ParallelismFor(keys);
      draft.inputs[0].keys = keys;
      draft.hashed_by = keys;
    }
    return graph.Add(std::move(draft), spec);
  }

 private:
  size_t left_width() const { return input()->width(); }
  bool Remembers() const { return !input()->properties().AppendOnly(); }
  const Key* UpsertKey() const { return input()->properties().UpsertKeyWithin(FirstColumns(left_width())); }
  ColumnList MemoryKeys() const { return UpsertKey() != nullptr ? UpsertKey()->columns : FirstColumns(left_width()); }

  bool MatchesOneRow() const {
    const TableDefinition& table = join_.scan.table;
    return !table.primary_key.empty() && std::all_of(table.primary_key.begin(), table.primary_key.end(), [&](auto i) {
      return connectors::FindField(join_.key_columns, table.columns[i].name).has_value();
    });
  }

  Demand WithCondition(Demand demand) const {
    demand.columns.resize(width());
    demand.AddExpr(join_.condition);
    return demand;
  }

  static void ReadOnlyWhatIsUsed(LookupJoin& join) {
    const std::vector<Field> columns = std::exchange(join.scan.columns, {});
    Demand read{std::vector<Usage>(columns.size())};
    for (const Projection& column : join.values) read.AddExpr(column.value);
    ExprList moved(columns.size());
    for (const uint32_t column : read.UsedColumns()) {
      moved[column] = MakeColumnRef(join.scan.columns.size(), columns[column].type);
      join.scan.columns.push_back(columns[column]);
    }
    for (Projection& column : join.values) column.value = Substitute(column.value, moved);
  }

  std::string Describe() const {
    std::string text = fmt::format("{} {} ON ", join_.pads ? "LEFT" : "INNER", join_.scan.table.name);
    for (size_t i = 0; i < join_.keys.size(); ++i) {
      text += fmt::format("{}{} = {}", i > 0 ? " AND " : "", join_.key_columns[i].name, ToSql(join_.keys[i], columns_));
    }
    if (join_.condition) text += " AND " + ToSql(join_.condition, columns_);
    if (join_.retries > 0) text += fmt::format(", {} retries {} ms apart", join_.retries, join_.retry_delay_millis);
    return text;
  }

  LookupJoin join_;
};

}  // namespace

NodePtr MakeLookupJoin(NodePtr left, LookupJoin join) {
  return std::make_shared<LookupJoinNode>(std::move(left), std::move(join));
}

}  // namespace millrace::planner
