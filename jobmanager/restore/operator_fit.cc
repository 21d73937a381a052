#include "jobmanager/restore/operator_fit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/settings/query_settings.h"
#include "jobmanager/restore/upstream.h"
#include "jobmanager/restore/version_1.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/table_io.pb.h"
#include "state/schema/version_1_tables.h"

namespace millrace {
namespace {

using Kind = StateFate::Kind;
using Columns = Repeated<pb::StateColumn>;

constexpr std::string_view kOtherInputs = "the operators before it have changed places";

std::string PartOf(const pb::TableDescription& table, const std::vector<std::string>& columns) {
  return columns.empty() ? table.name() : fmt::format("{}: {}", table.name(), fmt::join(columns, ", "));
}

std::string ComputedOtherwise(const std::string& column, const RestoreContext& context) {
  const std::string& zone = context.graph.settings().at(setting::kLocalTimeZone.key);
  if (zone == context.saved_time_zone) return column + " is computed in another way";
  return fmt::format("{} is computed in another way, or depends on table.local-time-zone, which was {} and is {}",
                     column, context.saved_time_zone, zone);
}

// An input of inserts may have other rows from now on. One with updates must go on with the rows that it began with.
std::string FindOtherRows(const pb::Node& node, const pb::StateDescription& saved, const RestoreContext& context) {
  if (context.follows_loss) return {};
  for (int port = 0; port < std::min(saved.input_rows_size(), node.state().input_rows_size()); ++port) {
    if (IsUpdating(context.graph, node, port) && saved.input_rows(port) != node.state().input_rows(port)) {
      return "its updating input has other filters, and would retract rows that it never sent, or fail to retract some "
             "that it did";
    }
  }
  if (context.rejects_new_filters && !node.spec().Is<pb::SinkSpec>() && saved.filters() != node.state().filters()) {
    return "the filters before it have changed, and it holds the rows that passed the old ones";
  }
  return {};
}

// What makes the stored bytes unreadable, whatever the user vouches for.
std::string FindOtherLayout(const pb::Node& node, const SavedOperator& saved, const pb::StateDescription& before) {
  const pb::StateDescription& now = node.state();
  if (before.parameters().value() != now.parameters().value() || before.order_size() != now.order_size()) {
    if (saved.label != node.label()) return "it was saved as " + saved.label;
    return node.spec().Is<pb::NormalizeSpec>() ? "another reader or a TTL changes what it must store"
                                               : "it was saved for another frame, or another kind of input";
  }
  for (const auto& [saved_keys, keys] : {std::pair(&before.keys(), &now.keys()), {&before.order(), &now.order()}}) {
    const auto [was, is] = std::ranges::mismatch(*saved_keys, *keys, HaveSameEncoding);
    if (is != keys->end()) {
      return fmt::format("{} was {} and is {}", is->name(), FromProto(was->type()).Nullable().ToString(),
                         FromProto(is->type()).Nullable().ToString());
    }
  }
  return {};
}

// What gives the stored rows another meaning, unless the user vouches for the edit.
std::string FindOtherMeaning(const pb::Node& node, const pb::StateDescription& before, const RestoreContext& context) {
  const pb::StateDescription& now = node.state();
  for (const auto& [saved_keys, keys] : {std::pair(&before.keys(), &now.keys()), {&before.order(), &now.order()}}) {
    const auto [was, is] =
        std::ranges::mismatch(*saved_keys, *keys, {}, &pb::StateColumn::lineage, &pb::StateColumn::lineage);
    if (is != keys->end()) return ComputedOtherwise(is->name(), context);
  }
  return FindOtherRows(node, before, context);
}

TablesFit DropAll(const pb::Node& node, const SavedOperator& saved, const std::string& obstacle) {
  TablesFit fit;
  for (const pb::TableDescription& table : saved.tables) {
    const std::string reason = fit.fates.empty() ? obstacle : "an operator keeps all of its tables or none";
    fit.fates.push_back({Kind::kDropped, node.label(), DescribeTable(table), reason});
  }
  for (const pb::TableDescription& table : node.state().tables()) {
    fit.fates.push_back({Kind::kStartsEmpty, node.label(), DescribeTable(table), {}, true});
  }
  return fit;
}

// An operator that has never stored a row loses nothing, whatever it now stores. But it may be sent the retractions of
// rows that a filter kept from it.
TablesFit FitEmptyTables(const pb::Node& node, const SavedOperator& saved, const RestoreContext& context) {
  const std::string other_rows = saved.state ? FindOtherRows(node, *saved.state, context) : "";
  const Kind kind = other_rows.empty() ? Kind::kKept : Kind::kStartsEmpty;
  TablesFit fit;
  for (const pb::TableDescription& table : node.state().tables()) {
    fit.fates.push_back({kind, node.label(), DescribeTable(table), other_rows, !other_rows.empty()});
  }
  return fit;
}

void AddColumnFates(const pb::Node& node, const pb::TableDescription& table, const TableChange& change,
                    const RestoreContext& context, std::vector<StateFate>& fates) {
  if (!change.kept.empty() || change.added.empty())
    fates.push_back({Kind::kKept, node.label(), PartOf(table, change.kept)});
  if (!change.dropped.empty()) {
    const auto namesake = std::ranges::find_first_of(change.dropped, change.added);
    const std::string reason = namesake == change.dropped.end() ? "" : ComputedOtherwise(*namesake, context);
    fates.push_back({Kind::kDropped, node.label(), PartOf(table, change.dropped), reason});
  }
  if (!change.added.empty()) {
    fates.push_back({Kind::kStartsEmpty, node.label(), PartOf(table, change.added),
                     "the rows from before the savepoint are not read again", true});
  }
}

}  // namespace

std::string DescribeTable(const pb::TableDescription& table) {
  std::vector<std::string> names;
  for (const pb::StateColumn& column : table.columns()) {
    if (!column.is_optional()) names.push_back(column.name());
  }
  return PartOf(table, names);
}

TablesFit FitTables(const pb::Node& node, const SavedOperator& saved, const RestoreContext& context) {
  if (!saved.has_rows) return FitEmptyTables(node, saved, context);
  const std::string other_layout = saved.state ? FindOtherLayout(node, saved, *saved.state)
                                               : FindVersion1Obstacle(context.graph, node, saved.tables);
  if (context.has_other_inputs) return DropAll(node, saved, std::string(kOtherInputs));
  if (!other_layout.empty()) return DropAll(node, saved, other_layout);
  std::string other_meaning = saved.state ? FindOtherMeaning(node, *saved.state, context) : "";
  if (!other_meaning.empty() && !context.trusts_edits) return DropAll(node, saved, other_meaning);

  const TableDescriptions& wanted = node.state().tables();
  TablesFit fit{.tables = saved.tables};
  UpgradeVersion1Tables(fit.tables, wanted);
  if (context.trusts_edits) {
    const std::vector<std::string> changed = MatchByName(fit.tables, wanted);
    if (other_meaning.empty() && !changed.empty()) other_meaning = ComputedOtherwise(changed[0], context);
  }
  const std::vector<int> partners = PairTables(fit.tables, wanted);
  for (int index = 0; index < wanted.size(); ++index) {
    const pb::TableDescription& table = wanted[index];
    if (partners[index] == kNoTable) {
      fit.fates.push_back({Kind::kStartsEmpty, node.label(), DescribeTable(table), {}, true});
      continue;
    }
    const TableChange change = CompareTables(fit.tables[partners[index]], table);
    if (!change.obstacle.empty()) return DropAll(node, saved, change.obstacle);
    AddColumnFates(node, table, change, context, fit.fates);
  }
  for (int index = 0; index < fit.tables.size(); ++index) {
    if (std::ranges::count(partners, index) > 0) continue;
    fit.fates.push_back({Kind::kDropped, node.label(), DescribeTable(fit.tables[index])});
  }
  if (!other_meaning.empty()) {
    fit.fates.push_back({Kind::kKept, node.label(), "all, on trust", other_meaning, true});
  }
  return fit;
}

std::string FindSinkMismatch(const pb::Node& sink, const SavedOperator& saved, const RestoreContext& context) {
  if (!saved.state || !HasUpdatingInput(context.graph, sink)) return {};
  if (context.has_other_inputs) return std::string(kOtherInputs);
  const auto [was, is] = std::ranges::mismatch(saved.state->order(), sink.state().order(), {},
                                               &pb::StateColumn::lineage, &pb::StateColumn::lineage);
  if (is != sink.state().order().end()) return fmt::format("it has another {}", is->name());
  const Columns& before = saved.state->columns();
  for (int index = 0; const pb::StateColumn& column : sink.state().columns()) {
    const auto namesake = std::ranges::find(before, column.name(), &pb::StateColumn::name);
    const bool is_in_place = index < before.size() && before[index].lineage() == column.lineage();
    ++index;
    if (is_in_place) continue;
    if (namesake == before.end()) return fmt::format("they lack {}", column.name());
    if (namesake->lineage() != column.lineage()) return ComputedOtherwise(column.name(), context);
  }
  return FindOtherRows(sink, *saved.state, context);
}

}  // namespace millrace
