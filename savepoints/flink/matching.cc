#include "savepoints/flink/matching.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "connectors/table_proto.h"
#include "proto/operators/unnest.pb.h"
#include "savepoints/flink/flink_offsets.h"
#include "savepoints/tables/table_rows.h"

namespace millrace::savepoints {
namespace {

template <typename... Specs>
Transfer TransferOfAny(const OurNode& ours, const FlinkNode& theirs) {
  std::optional<Transfer> transfer;
  const auto attempt = [&]<typename Spec>(Spec spec) {
    if (ours.node.spec().UnpackTo(&spec)) transfer = TransferOf(spec, ours, theirs);
  };
  (attempt(Specs()), ...);
  if (!transfer) throw NoMatch();
  return *std::move(transfer);
}

void AddConjuncts(const TermPtr& condition, Terms& conjuncts) {
  if (condition->name != "AND" || condition->kind != Term::Kind::kCall) return conjuncts.push_back(condition);
  for (const TermPtr& operand : condition->args) AddConjuncts(operand, conjuncts);
}

// What both plans have in common of a node's filters, however they spell them.
std::pair<std::set<uint64_t>, std::set<std::string>> FingerprintOf(std::span<const Stream> inputs) {
  std::pair<std::set<uint64_t>, std::set<std::string>> fingerprint;
  for (const Stream& input : inputs) {
    fingerprint.first.merge(LeavesOf(input.filters));
    for (const TermPtr& filter : input.filters)
      fingerprint.second.insert(filter->literals.begin(), filter->literals.end());
  }
  return fingerprint;
}

bool IsInnerJoin(const pb::Node& node) {
  pb::JoinSpec join;
  return node.spec().UnpackTo(&join) && join.kind() == pb::JoinSpec::INNER;
}

std::set<std::string> SinksOf(const pb::Node& node) {
  std::set<std::string> sinks;
  for (const std::string& table : node.state().sinks()) sinks.insert(PlainTableName(table));
  return sinks;
}

bool SharesSink(const pb::Node& ours, const FlinkNode& theirs) {
  return std::ranges::any_of(SinksOf(ours), [&](const std::string& sink) { return theirs.sinks.contains(sink); });
}

class PlanMatcher {
 public:
  PlanMatcher(const pb::JobGraph& graph, const pb::Manifest& manifest, const std::vector<FlinkNode>& flink_nodes)
      : graph_(graph), manifest_(manifest), flink_nodes_(flink_nodes) {}

  std::vector<NodeMatch> Run(const FlinkSavepoint& savepoint) {
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      const pb::Node& node = graph_.nodes(index);
      OurNode ours{node, manifest_.operators(index), InputsOf(node), {}, TimeZone::Named(manifest_.time_zone())};
      if (!node.inputs().empty()) ours.local_keys = local_keys_[node.inputs(0).node()];
      streams_.push_back(OutputOf(ours, index));
    }
    RefuseLeftovers(savepoint);
    if (refusals_.empty()) return std::move(matches_);
    throw Error(Fault::kUnsupported, fmt::format("the state cannot be taken over:\n  {}", fmt::join(refusals_, "\n  ")),
                "move the other INSERTs without these, or seed their state with `millrace state new` and `state edit`");
  }

 private:
  // The inputs that share a port are a union.
  std::vector<Stream> InputsOf(const pb::Node& node) const {
    std::vector<std::vector<const Stream*>> ports;
    for (const pb::Input& input : node.inputs()) {
      ports.resize(std::max<size_t>(ports.size(), input.port() + 1));
      ports[input.port()].push_back(&streams_[input.node()]);
    }
    std::vector<Stream> inputs;
    for (const std::vector<const Stream*>& branches : ports)
      inputs.push_back(branches.size() == 1 ? *branches[0] : UnitedStream(branches));
    return inputs;
  }

  Stream OutputOf(const OurNode& ours, int index) {
    const pb::Node& node = ours.node;
    const std::vector<Field> fields = FromProto(node.output());
    Stream output = ours.inputs.empty() ? Stream() : ours.inputs[0];
    if (pb::GroupAggregateSpec local; node.spec().UnpackTo(&local) && local.phase() == pb::GroupAggregateSpec::LOCAL) {
      local_keys_[index] = FromProto(local.keys());
      return output;
    }
    if (pb::SourceSpec source; node.spec().UnpackTo(&source)) {
      output = MatchSource(source, ours);
    } else if (pb::CalcSpec calc; node.spec().UnpackTo(&calc)) {
      if (calc.has_condition()) AddConjuncts(TermOf(FromProto(calc.condition()), output.columns), output.filters);
      output.columns.clear();
      for (const ExprPtr& projection : FromProto(calc.projections()))
        output.columns.push_back(TermOf(projection, ours.inputs[0].columns));
    } else if (node.spec().Is<pb::AssignWindowsSpec>()) {
      for (const TermPtr& bound : WindowLeaves())
        output.columns.push_back(MakeLeaf(bound->name, fields[output.columns.size()].type));
    } else if (pb::UnnestSpec unnest; node.spec().UnpackTo(&unnest)) {
      output.columns = TermsAt(output.columns, FromProto(unnest.kept()));
    } else if (node.inputs().empty() || node.spec().Is<pb::LimitSpec>()) {
      Refuse(node, "how far it has come cannot be taken over");
    } else if (!node.state().tables().empty()) {
      MatchOperator(ours, output);
    } else if (node.spec().Is<pb::ToChangelogSpec>() || node.spec().Is<pb::FromChangelogSpec>()) {
      output.columns.clear();
    }

    output.names.clear();
    for (const Field& field : fields) {
      if (output.names.size() == output.columns.size())
        output.columns.push_back(MakeLeaf("added." + field.name, field.type));
      output.names.push_back(field.name);
    }
    output.columns.resize(fields.size());
    return output;
  }

  Stream MatchSource(const pb::SourceSpec& spec, const OurNode& ours) {
    const TableScan scan = FromProto(spec);
    const std::string table = PlainTableName(scan.table.name);
    Stream output{.origin = {table}};
    for (const Field& column : scan.columns) output.columns.push_back(MakeLeaf(table + "." + column.name, column.type));
    for (const Field& key : scan.metadata) output.columns.push_back(MakeLeaf(table + "#" + key.name, key.type));

    NodeMatch match{&ours.saved};
    try {
      for (const FlinkNode& theirs : flink_nodes_) {
        if (theirs.kind != "table-source-scan" || theirs.table != table || theirs.saved == nullptr ||
            !SharesSink(ours.node, theirs))
          continue;
        taken_[theirs.saved];
        const std::string position = PositionOfFlinkSource(*theirs.saved, scan);
        if (match.theirs != nullptr && position != match.unkeyed) {
          throw NoMatch{fmt::format("{} and {} stand at different offsets; stop Flink while the topic is quiet",
                                    match.theirs->Label(), theirs.Label())};
        }
        match.theirs = &theirs;
        match.unkeyed = position;
      }
      if (match.theirs == nullptr) throw NoMatch{"the savepoint has no source of that table"};
      matches_.push_back(std::move(match));
    } catch (const NoMatch& failure) {
      Refuse(ours.node, failure.reason);
    }
    return output;
  }

  // Those of Flink's nodes whose state ours could take. `reasons` gets why it cannot take that of others like it.
  std::vector<NodeMatch> CandidatesFor(const OurNode& ours, std::vector<std::string>& reasons) {
    std::vector<NodeMatch> candidates;
    for (const FlinkNode& theirs : flink_nodes_) {
      if (theirs.saved == nullptr || !SharesSink(ours.node, theirs) ||
          !std::ranges::equal(ours.inputs, theirs.inputs, {}, &Stream::origin, &Stream::origin))
        continue;
      try {
        candidates.push_back(
            {&ours.saved,
             &theirs,
             {},
             TransferOfAny<pb::GroupAggregateSpec, pb::WindowAggregateSpec, pb::JoinSpec, pb::IntervalJoinSpec,
                           pb::TopNSpec, pb::OverSpec, pb::NormalizeSpec, pb::MaterializeSpec>(ours, theirs)});
      } catch (const NoMatch& failure) {
        if (failure.reason.empty()) continue;
        reasons.push_back(fmt::format("it is {}, but {}", theirs.Label(), failure.reason));
        explained_.insert(theirs.saved);
      }
    }
    const auto narrow = [&](const auto& is_closer) {
      if (std::ranges::any_of(candidates, is_closer)) std::erase_if(candidates, std::not_fn(is_closer));
    };
    narrow([&](const NodeMatch& each) { return each.theirs->sinks == SinksOf(ours.node); });
    narrow([&](const NodeMatch& each) { return FingerprintOf(each.theirs->inputs) == FingerprintOf(ours.inputs); });
    return candidates;
  }

  void MatchOperator(const OurNode& ours, Stream& output) {
    std::vector<std::string> reasons;
    std::vector<NodeMatch> candidates = CandidatesFor(ours, reasons);
    if (candidates.size() == 1) {
      const FlinkNode& theirs = *candidates[0].theirs;
      taken_[theirs.saved].merge(candidates[0].transfer.taken_states);
      output.columns = candidates[0].transfer.output;
      if (theirs.output.origin != theirs.inputs[0].origin) output.filters.clear();
      if (IsInnerJoin(ours.node))
        output.filters = JoinedStream(ours.inputs[0], ours.inputs[1], theirs.id, true).filters;
      output.origin = theirs.output.origin;
      matches_.push_back(std::move(candidates[0]));
    } else if (!candidates.empty()) {
      Refuse(ours.node,
             fmt::format("it could be {} or {}", candidates[0].theirs->Label(), candidates[1].theirs->Label()));
      for (const NodeMatch& each : candidates) explained_.insert(each.theirs->saved);
    } else if (!reasons.empty() || !StartWithoutState(ours)) {
      Refuse(ours.node, reasons.empty() ? "Flink has no operator whose state it could take" : reasons[0]);
    }
  }

  // Some operators only make the changes of a table exact, and pass on that of a row which they have not seen.
  bool StartWithoutState(const OurNode& ours) {
    pb::NormalizeSpec normalize;
    pb::MaterializeSpec materialize;
    const bool normalizes =
        ours.node.spec().UnpackTo(&normalize) && normalize.input_case() != pb::NormalizeSpec::INPUT_NOT_SET;
    // Where Flink needs no materializer, a key has one row at a time, and any retraction deletes it.
    const bool flink_materializes = std::ranges::any_of(flink_nodes_, [&](const FlinkNode& theirs) {
      return theirs.kind == "sink" && theirs.saved != nullptr && SharesSink(ours.node, theirs);
    });
    const bool materializes =
        ours.node.spec().UnpackTo(&materialize) && (materialize.emits_retractions() || !flink_materializes);
    if (!normalizes && !materializes && !ours.node.spec().Is<pb::SinkSpec>()) return false;
    pb::ChangeEventsProgress progress;
    progress.set_began_midway(normalize.has_events() || (materializes && !materialize.emits_retractions()));
    matches_.push_back({&ours.saved, nullptr, progress.SerializeAsString()});
    return true;
  }

  void Refuse(const pb::Node& node, std::string_view reason) {
    refusals_.push_back(fmt::format("{}: {}", Sample(node.label(), 100), reason));
  }

  // Where our plan has no materializer or no normalization, it needs none.
  void RefuseLeftovers(const FlinkSavepoint& savepoint) {
    for (const FlinkOperator& saved : savepoint.operators()) {
      const bool is_taken = taken_.contains(&saved);
      const bool is_needless =
          saved.name.starts_with("ChangelogNormalize[") || saved.name.starts_with("SinkMaterializer[");
      if (!is_taken && (is_needless || explained_.contains(&saved))) continue;
      std::vector<std::string> left;
      for (const auto& state : saved.keyed.items()) {
        if (!is_taken || !taken_.at(&saved).contains(state.key())) left.push_back(state.key());
      }
      for (const auto& list : saved.lists.items()) {
        if (!is_taken && !list.value().empty() && !IsSettled(list.key(), savepoint)) left.push_back(list.key());
      }
      if (left.empty()) continue;
      refusals_.push_back(
          left[0] == kCommitterState
              ? fmt::format("{}: its output may not have been committed; take the savepoint with `flink stop`",
                            saved.name)
              : fmt::format("{}: nothing takes its state {}", saved.name, fmt::join(left, ", ")));
    }
  }

  // Whether a state without a key holds nothing that the job still owes.
  static bool IsSettled(std::string_view state, const FlinkSavepoint& savepoint) {
    return state == "watermark" || state == "writer_raw_states" || state == "part-counter" ||
           (state == kCommitterState && savepoint.has_stopped_job());
  }

  static constexpr std::string_view kCommitterState = "streaming_committer_raw_states";

  const pb::JobGraph& graph_;
  const pb::Manifest& manifest_;
  const std::vector<FlinkNode>& flink_nodes_;
  std::vector<Stream> streams_;  // The output of each of our nodes so far.
  std::map<uint32_t, std::vector<uint32_t>> local_keys_;
  std::vector<NodeMatch> matches_;
  std::map<const FlinkOperator*, std::set<std::string>> taken_;  // With the keyed states that are accounted for.
  std::set<const FlinkOperator*> explained_;                     // Those that a refusal has named.
  std::vector<std::string> refusals_;
};

}  // namespace

std::vector<NodeMatch> MatchPlans(const pb::JobGraph& graph, const pb::Manifest& manifest,
                                  const FlinkSavepoint& savepoint, const std::vector<FlinkNode>& flink_nodes) {
  return PlanMatcher(graph, manifest, flink_nodes).Run(savepoint);
}

}  // namespace millrace::savepoints
