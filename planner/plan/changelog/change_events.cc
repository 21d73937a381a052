#include "planner/plan/changelog/change_events.h"

#include "planner/plan/basic/calc.h"
#include "planner/plan/graph_builder.h"
#include "proto/operators/basic.pb.h"

namespace millrace::planner {
namespace {

using Mode = EventHandling::Mode;

// It is added once columns have been pruned, and so never changes its own.
class ChangeEvents : public Node {
 public:
  ChangeEvents(NodePtr input, EventHandling handling) : Node({input}), handling_(std::move(handling)) {
    columns_ = input->columns();
    columns_.resize(handling_.width);
    properties_ = {.updates = true, .deletes = true, .cause = input->properties().cause};
    if (handling_.keys_are_unique) properties_.AddKey({handling_.keys});
  }

  const EventHandling& handling() const { return handling_; }

  std::optional<std::string> Fingerprint() const override { return std::nullopt; }
  std::vector<Demand> Needs(const Demand&) const override { return {Demand::Everything(input()->width())}; }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeChangeEvents(inputs[0].node, handling_), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    const std::string keys = ListNames(columns_, handling_.keys);
    OperatorDraft draft = DraftOf(*this, "Normalize", "by (" + keys + ")", handling_.mode != Mode::kUpserts);
    // In version 1 only the setting added a Normalize, whose state this one takes over.
    draft.version_1_name = handling_.is_asked_for ? keys : "events of " + keys;
    draft.state = DescribeState() + DescribeTtl(handling_.ttl_millis);
    draft.parallelism = graph.ParallelismFor(handling_.keys);
    draft.inputs = {{.from = inputs[0], .keys = handling_.keys}};
    draft.hashed_by = handling_.keys;
    return graph.Add(std::move(draft), MakeSpec());
  }

 private:
  std::string DescribeState() const {
    if (handling_.mode == Mode::kRetractions) return "every row, for the metadata of its retraction";
    if (handling_.mode == Mode::kWholeRows) return "the last row of each key";
    return "only (" + ListNames(columns_, handling_.stored) + ") of each key";
  }

  pb::NormalizeSpec MakeSpec() const {
    pb::NormalizeSpec spec;
    spec.mutable_keys()->Assign(handling_.keys.begin(), handling_.keys.end());
    spec.set_ttl_millis(handling_.ttl_millis);
    if (handling_.mode == Mode::kRetractions) {
      spec.set_inexact_retractions(true);
      return spec;
    }
    pb::ChangeEvents& events = *spec.mutable_events();
    events.mutable_stored()->Assign(handling_.stored.begin(), handling_.stored.end());
    events.set_emits_upserts(handling_.mode == Mode::kUpserts);
    for (uint32_t column = 0; events.emits_upserts() && column < width(); ++column) {
      if (!Contains(handling_.stored, column)) events.add_stored_if_written(column);
    }
    // A row may expire here while a group that is still in use goes on counting it.
    events.set_trusts_old_rows((handling_.ttl_millis > 0 || handling_.is_for_sinks) && !handling_.is_asked_for);
    events.set_takes_new_columns(handling_.is_asked_for);
    events.set_content_mark(handling_.content_mark);
    events.set_has_placeholders(handling_.has_placeholders);
    if (handling_.truncate_mark) events.set_truncate_mark(*handling_.truncate_mark);
    if (handling_.position_mark) events.set_position_mark(*handling_.position_mark);
    return spec;
  }

  EventHandling handling_;
};

}  // namespace

NodePtr MakeChangeEvents(NodePtr input, EventHandling handling) {
  return std::make_shared<ChangeEvents>(std::move(input), std::move(handling));
}

const EventHandling* EventHandlingBelow(const Node& node) {
  if (dynamic_cast<const Calc*>(&node) != nullptr) return EventHandlingBelow(*node.input());
  const auto* events = dynamic_cast<const ChangeEvents*>(&node);
  return events != nullptr ? &events->handling() : nullptr;
}

}  // namespace millrace::planner
