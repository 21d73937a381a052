#include "jobmanager/restore/version_1.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "proto/operators/basic.pb.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/window_lanes.h"
#include "state/schema/version_1_tables.h"

namespace millrace {
namespace {

// For each node, whether it leads to a sink that the saved job had too.
std::vector<bool> FindEstablished(const pb::JobGraph& graph, const OperatorMatches& matches) {
  std::vector<bool> is_established(graph.nodes_size());
  for (int index = graph.nodes_size(); index-- > 0;) {
    const pb::Node& node = graph.nodes(index);
    if (node.spec().Is<pb::SinkSpec>()) is_established[index] = matches[index] != nullptr;
    for (const pb::Input& input : node.inputs()) {
      if (is_established[index]) is_established[input.node()] = true;
    }
  }
  return is_established;
}

// The words in which version 1 would have described one table of a node. None of them may ever change.
class Shape {
 public:
  Shape(const pb::JobGraph& graph, const pb::Node& node, int table_index)
      : graph_(graph), node_(node), table_(node.state().tables(table_index)), table_index_(table_index) {
    if (table_.role() == pb::TABLE_EXTREME_CANDIDATES) {
      const Type arguments = FromProto(table_.subject(0).type());
      for (const Field& argument : arguments.children()) words_.push_back(Version1Encoding(argument.type));
    }
    if (table_.role() == pb::TABLE_DISTINCT_VALUES) {
      for (const pb::StateColumn& value : table_.subject()) words_.push_back(Version1Encoding(FromProto(value.type())));
    }
    AddIfOneOf<pb::GroupAggregateSpec, pb::MarkDistinctSpec, pb::WindowAggregateSpec, pb::JoinSpec,
               pb::IntervalJoinSpec, pb::TemporalJoinSpec, pb::NormalizeSpec, pb::TopNSpec, pb::OverSpec,
               pb::MatchSpec>();
  }

  const std::vector<std::string>& words() const { return words_; }

 private:
  template <typename... Specs>
  void AddIfOneOf() {
    const auto add_if = [&](auto spec) {
      if (node_.spec().UnpackTo(&spec)) Add(spec);
    };
    (add_if(Specs()), ...);
  }

  const pb::Field& Input(int port, uint32_t column) const {
    return graph_.nodes(static_cast<int>(node_.inputs(port).node())).output(static_cast<int>(column));
  }

  void AddTypes(std::string_view prefix, int port, std::span<const uint32_t> columns) {
    for (const uint32_t column : columns) {
      words_.push_back(std::string(prefix) + Version1Encoding(FromProto(Input(port, column).type())));
    }
  }

  void AddInput(bool retracts) { words_.emplace_back(retracts ? "of updating input" : "of appending input"); }

  void AddJoinKeys(const auto& spec) {
    if (table_.role() == pb::TABLE_LEFT_ROWS) AddTypes("keyed by ", 0, spec.left().keys());
    if (table_.role() == pb::TABLE_RIGHT_ROWS) AddTypes("keyed by ", 1, spec.right().keys());
  }

  void Add(const pb::GroupAggregateSpec& spec) {
    if (table_.role() != pb::TABLE_GROUPS) return;
    AddTypes("", 0, spec.keys());
    AddInput(spec.input_retracts());
  }

  void Add(const pb::MarkDistinctSpec& spec) { AddTypes("keyed by ", 0, spec.keys()); }

  // The tables of the lanes come first.
  void Add(const pb::WindowAggregateSpec& spec) {
    const std::vector<LaneShape> lanes = LaneShapesOf(spec);
    if (std::cmp_greater_equal(table_index_, lanes.size())) return;
    const pb::Window& window = spec.window();
    AddTypes("", 0, lanes[table_index_].columns);
    AddInput(spec.input_retracts());
    words_.push_back(fmt::format("{} of {} ms every {} ms from {} ms", pb::Window::Kind_Name(window.kind()),
                                 window.size(), window.step(), window.offset()));
    for (const uint32_t column : lanes[table_index_].sharded_by)
      words_.push_back("sharded by " + Input(0, column).name());
  }

  void Add(const pb::JoinSpec& spec) {
    AddJoinKeys(spec);
    const bool is_left = table_.role() == pb::TABLE_LEFT_ROWS;
    const bool is_preserved = is_left ? spec.kind() != pb::JoinSpec::INNER && spec.kind() != pb::JoinSpec::RIGHT
                                      : spec.kind() == pb::JoinSpec::RIGHT || spec.kind() == pb::JoinSpec::FULL;
    const bool retracts = is_left ? spec.left().retracts() : spec.right().retracts();
    words_.emplace_back(is_preserved || retracts ? "rows that are counted" : "rows that are only added");
  }

  void Add(const pb::IntervalJoinSpec& spec) { AddJoinKeys(spec); }
  void Add(const pb::TemporalJoinSpec& spec) { AddJoinKeys(spec); }
  void Add(const pb::NormalizeSpec& spec) { AddTypes("keyed by ", 0, spec.keys()); }

  void Add(const pb::TopNSpec& spec) {
    if (table_.role() == pb::TABLE_TIMERS) return;
    AddTypes("keyed by ", 0, spec.partition());
    words_.push_back(
        fmt::format("{} from {} to {}", pb::TopNSpec::Rank_Name(spec.rank()), spec.offset() + 1, spec.limit()));
    AddInput(spec.input_retracts());
    AddTypes("", 0, FromProto(spec.keys()).columns);
  }

  std::string Bound(const pb::OverSpec::Bound& bound) const {
    if (bound.has_column()) return Input(0, bound.column()).name();
    if (bound.has_rows_ahead()) return fmt::format("row {:+}", bound.rows_ahead());
    return bound.has_peers() ? "the current row's peers" : "no bound";
  }

  void Add(const pb::OverSpec& spec) {
    if (table_.role() != pb::TABLE_FRAMES) return;
    words_.push_back(fmt::format("from {} to {}", Bound(spec.start()), Bound(spec.end())));
    if (spec.range_millis() > 0) words_.push_back(fmt::format("over {} ms", spec.range_millis()));
    if (spec.has_first_rows()) words_.push_back(fmt::format("the first {} rows", spec.first_rows()));
    for (const pb::OverSpec::Function& function : spec.functions()) {
      if (function.kind() != pb::OverSpec::Function::NEIGHBOUR) continue;
      words_.push_back(fmt::format("a look at row {:+}", function.number()));
    }
  }

  void Add(const pb::MatchSpec& spec) {
    if (table_.role() != pb::TABLE_PATTERN_RUNS) return;
    for (const pb::MatchSpec::Variable& variable : spec.pattern()) {
      words_.push_back(fmt::format("{}{{{},{}}}{}", variable.name(), variable.min(),
                                   variable.has_max() ? std::to_string(variable.max()) : "",
                                   variable.greedy() ? "" : "?"));
    }
    if (spec.within_millis() > 0) words_.push_back(fmt::format("within {} ms", spec.within_millis()));
  }

  const pb::JobGraph& graph_;
  const pb::Node& node_;
  const pb::TableDescription& table_;
  int table_index_;
  std::vector<std::string> words_;
};

}  // namespace

OperatorMatches MatchVersion1Operators(const pb::JobGraph& graph, std::span<const SavedOperator> saved) {
  OperatorMatches matches;
  for (const pb::Node& node : graph.nodes()) {
    const auto found = std::ranges::find(saved, node.version_1_id(), &SavedOperator::id);
    matches.push_back(found != saved.end() ? &*found : nullptr);
  }
  const std::vector<bool> is_established = FindEstablished(graph, matches);
  for (const SavedOperator& each : saved) {
    if (std::ranges::count(matches, &each) > 0) continue;
    std::vector<int> claimants;
    for (int index = 0; index < graph.nodes_size(); ++index) {
      if (matches[index] == nullptr && std::ranges::count(graph.nodes(index).other_version_1_ids(), each.id) > 0) {
        claimants.push_back(index);
      }
    }
    if (claimants.size() > 1) std::erase_if(claimants, [&](int index) { return !is_established[index]; });
    if (claimants.size() == 1) matches[claimants[0]] = &each;
  }
  return matches;
}

std::string FindVersion1Obstacle(const pb::JobGraph& graph, const pb::Node& node, const TableDescriptions& stored) {
  for (int index = 0; index < node.state().tables_size(); ++index) {
    const auto table = std::ranges::find(stored, node.state().tables(index).name(), &pb::TableDescription::name);
    if (table == stored.end()) continue;
    const Shape wanted(graph, node, index);
    if (!std::ranges::equal(table->version_1_shape(), wanted.words())) {
      return fmt::format("it was stored as ({}) and is needed as ({})", fmt::join(table->version_1_shape(), ", "),
                         fmt::join(wanted.words(), ", "));
    }
  }
  return {};
}

}  // namespace millrace
