#include "planner/plan/sink/sink.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/table_proto.h"
#include "core/settings/query_settings.h"
#include "planner/diagnostics.h"
#include "planner/plan/graph_builder.h"
#include "planner/plan/sink/whole_row_node.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

class Collect : public WholeRowNode {
 public:
  Collect(NodePtr input, std::span<const Field> fields) : WholeRowNode(std::move(input), PlainColumns(fields)) {}

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeCollect(inputs[0].node, FieldsOf(columns_)), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }
  bool NeedsExactRetractions(bool) const override { return false; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    OperatorDraft draft = DraftOf(*this, "Result", "(" + ListNames(columns_, FirstColumns(width())) + ")", true);
    draft.inputs = {{inputs[0]}};
    return graph.Add(std::move(draft), pb::CollectSpec());
  }
};

class Sink : public WholeRowNode {
 public:
  Sink(NodePtr input, TableWrite write, SinkTraits traits, std::string materialize)
      : WholeRowNode(std::move(input), PlainColumns(write.table.columns)),
        write_(std::move(write)),
        traits_(std::move(traits)),
        materialize_(std::move(materialize)) {
    for (const Field& field : write_.metadata) columns_.push_back({field.name, field.type});
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {std::make_shared<Sink>(inputs[0].node, write_, traits_, materialize_), FirstColumns(width())};
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    std::vector<Demand> needs = WholeRowNode::Needs(demand);
    needs[0].watermarks = traits_.needs_watermarks;
    return needs;
  }

  bool NeedsUpdateBefore(bool) const override { return TakesRetractions() || Materializes() || UpdatesKey(); }
  bool NeedsExactRetractions(bool) const override { return Materializes(); }
  ColumnList KeyToDeleteBy() const { return UpdatesKey() ? key() : ColumnList(); }

  SinkNeeds NeedsOfTable() const { return {write_.table, traits_, Materializes(), UpdatesKey()}; }

  void CheckInputChanges() const override {
    if (traits_.accepts != ChangelogMode::kAppend || properties_.AppendOnly()) return;
    const Key* key = properties_.UpsertKeyWithin(FirstColumns(width()));
    const std::string primary_key = key != nullptr && !key->columns.empty()
                                        ? fmt::format("PRIMARY KEY ({})", ListNames(columns_, key->columns))
                                        : "a PRIMARY KEY";
    Reject(properties_.cause.where,
           fmt::format("the table '{}' accepts only inserts, but {} produces {}", write_.table.name,
                       properties_.cause.clause, properties_.updates ? "updates" : "deletes"),
           fmt::format("use upsert-kafka with {} or a changelog format such as debezium-json; for bounded input, "
                       "SET 'execution.runtime-mode' = 'batch'",
                       primary_key));
  }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    const OperatorId from = inputs[0];
    const uint32_t parallelism = traits_.parallelism.value_or(graph[from].parallelism);
    OperatorDraft draft = DraftOf(*this, "Sink", write_.table.name, TakesRetractions());
    draft.version_1_name = write_.table.name;
    draft.parallelism = parallelism;
    draft.inputs = {{from}};
    if (!traits_.shuffle_by.empty()) draft.inputs[0].keys = traits_.shuffle_by;
    if (traits_.shuffle_by.empty() && ShufflesByKey(graph, from, parallelism)) draft.inputs[0].keys = key();
    if (traits_.publishes_at_checkpoints) graph.NotePublishingAtCheckpoints();
    pb::SinkSpec spec = ToProto(write_);
    spec.set_keeps_index(traits_.keeps_index);
    return graph.Add(std::move(draft), spec);
  }

 private:
  const ColumnList& key() const { return write_.table.primary_key; }
  bool TakesUpserts() const { return traits_.accepts == ChangelogMode::kUpsert && !key().empty(); }
  bool TakesRetractions() const { return traits_.accepts == ChangelogMode::kRetract; }

  // Whether the changes must be put in order by the table's key, so that no key has two rows at once.
  bool Materializes() const {
    if (key().empty() || properties_.AppendOnly()) return false;
    if (materialize_ == "FORCE" || (TakesUpserts() && properties_.lone_update_before)) return true;
    return materialize_ == "AUTO" && properties_.UpsertKeyWithin(key()) == nullptr;
  }

  // Whether the changes are upserts by only a part of the table's key, so that an update can change the rest of it.
  bool UpdatesKey() const {
    if (!TakesUpserts() || !properties_.updates || Materializes()) return false;
    const auto is_tables = [&](const Key& own) {
      return own.upsert && ContainsAll(own.columns, key()) && ContainsAll(key(), own.columns);
    };
    const auto is_narrower = [&](const Key& own) { return own.upsert && ContainsAll(key(), own.columns); };
    return std::ranges::any_of(properties_.keys, is_narrower) && std::ranges::none_of(properties_.keys, is_tables);
  }

  bool ShufflesByKey(const GraphBuilder& graph, OperatorId from, uint32_t parallelism) const {
    const std::string_view shuffle = graph.settings().Get(setting::kSinkKeyedShuffle);
    if (key().empty()) return false;
    if (shuffle == "FORCE" || graph[from].parallelism != parallelism) return true;
    return shuffle == "AUTO" && !properties_.AppendOnly() && graph[from].properties.UpsertKeyWithin(key()) == nullptr;
  }

  TableWrite write_;
  SinkTraits traits_;
  std::string materialize_;  // The value of table.exec.sink.upsert-materialize.
};

}  // namespace

NodePtr MakeSink(NodePtr input, TableWrite write, SinkTraits traits, const Settings& settings) {
  return std::make_shared<Sink>(std::move(input), std::move(write), std::move(traits),
                                std::string(settings.Get(setting::kUpsertMaterialize)));
}

bool IsSink(const Node& node) { return dynamic_cast<const Sink*>(&node) != nullptr; }

SinkNeeds NeedsOfSink(const Node& sink) { return dynamic_cast<const Sink&>(sink).NeedsOfTable(); }

ColumnList KeyToDeleteBy(const Node& node) {
  const auto* sink = dynamic_cast<const Sink*>(&node);
  return sink != nullptr ? sink->KeyToDeleteBy() : ColumnList();
}

NodePtr MakeCollect(NodePtr input, std::vector<Field> fields) {
  return std::make_shared<Collect>(std::move(input), fields);
}

}  // namespace millrace::planner
