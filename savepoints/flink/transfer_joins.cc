#include <array>

#include "savepoints/flink/transfers.h"

namespace millrace::savepoints {
namespace {

using Translations = std::array<RowTranslation, 2>;

// Requires the same kind of join on keys of the same leaves.
Translations TranslateSides(const auto& spec, const Json& their_spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(their_spec.at("joinType") ==
               std::string(pb::JoinSpec::Kind_Name(static_cast<pb::JoinSpec::Kind>(spec.kind()))));
  const auto translate = [&](size_t port) {
    const Terms our_keys =
        TermsAt(ours.inputs[port].columns, FromProto((port == 0 ? spec.left() : spec.right()).keys()));
    const std::vector<uint32_t> their_keys = their_spec.at(port == 0 ? "leftKeys" : "rightKeys");
    RequireAlike(LeavesOf(our_keys) == LeavesOf(TermsAt(theirs.inputs[port].columns, their_keys)));
    RowTranslation translation(ours.inputs[port], theirs.inputs[port]);
    translation.ApplyFilters(ours.inputs[port]);
    return translation;
  };
  return {translate(0), translate(1)};
}

Terms OutputOfJoin(const OurNode& ours, const FlinkNode& theirs) {
  Terms output = JoinedStream(ours.inputs[0], ours.inputs[1], theirs.id, false).columns;
  output.resize(ours.node.output_size());
  return output;
}

// A side with a unique key stores each row as a value. Any other has a map from each row to its copies. On an outer
// side the value is a pair, whose second is the count of matches.
void WriteRegularSide(size_t port, const RowTranslation& translation, const FlinkNode& theirs, OpenState& state,
                      StateWriter& writer) {
  const std::string kind = theirs.spec->at("joinSpec").at("joinType");
  const bool is_outer = kind == "FULL" || (port == 0 ? kind != "INNER" && kind != "RIGHT" : kind == "RIGHT");
  const bool has_key = !theirs.spec->value(port == 0 ? "leftUpsertKeys" : "rightUpsertKeys", Json::array()).empty();
  const auto write = [&](const ChangeBatch& rows) { writer.Write(port, rows); };
  translation.Run(state, {Type::BigInt(), Type::BigInt()}, write, [&](RowTranslation::Add add) {
    theirs.saved->ForEach(port == 0 ? "left-records" : "right-records", [&](const FlinkEntry& entry) {
      const Json& first = is_outer ? entry.value.at(0) : entry.value;
      add(has_key ? first : entry.map_key,
          Json::array({has_key ? Json(1) : first, is_outer ? entry.value.at(1) : Json()}), entry.written);
    });
  });
}

// A side is a map from each time to its rows, each with whether it has had a partner.
void WriteIntervalSide(size_t port, const RowTranslation& translation, const FlinkNode& theirs, OpenState& state,
                       StateWriter& writer) {
  const auto write = [&](const ChangeBatch& rows) { writer.Write(port, rows); };
  translation.Run(state, {Type::BigInt(), Type::Boolean(), Type::TimestampLtz(3)}, write, [&](RowTranslation::Add add) {
    theirs.saved->ForEach(port == 0 ? "IntervalJoinLeftCache" : "IntervalJoinRightCache", [&](const FlinkEntry& entry) {
      const Json time{{"timestamp", Json::array({entry.map_key, 0})}};
      for (const Json& row : entry.value) add(row.at(0), Json::array({1, row.at(1), time}), std::nullopt);
    });
  });
}

}  // namespace

Transfer TransferOf(const pb::JoinSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind == "join");
  const Translations sides = TranslateSides(spec, theirs.spec->at("joinSpec"), ours, theirs);
  return {OutputOfJoin(ours, theirs),
          {"left-records", "right-records"},
          kNoWatermark,
          [sides, &theirs](OpenState& state, StateWriter* writer) {
            for (const size_t port : {0, 1}) WriteRegularSide(port, sides[port], theirs, state, *writer);
          }};
}

Transfer TransferOf(const pb::IntervalJoinSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind == "interval-join" && !spec.has_window());
  const Json& their_spec = theirs.spec->at("intervalJoinSpec");
  // Flink's bounds are of the left time minus the right.
  const Json& bounds = their_spec.at("windowBounds");
  RequireAlike(bounds.at("leftLowerBound") == -spec.upper() && bounds.at("leftUpperBound") == -spec.lower());
  const Translations sides = TranslateSides(spec, their_spec.at("joinSpec"), ours, theirs);
  return {
      OutputOfJoin(ours, theirs),
      {"IntervalJoinLeftCache", "IntervalJoinRightCache", "IntervalJoinLeftTimerState", "IntervalJoinRightTimerState"},
      kNoWatermark,
      [sides, &theirs](OpenState& state, StateWriter* writer) {
        for (const size_t port : {0, 1}) WriteIntervalSide(port, sides[port], theirs, state, *writer);
      }};
}

}  // namespace millrace::savepoints
