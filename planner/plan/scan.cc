#include "planner/plan/scan.h"

#include <fmt/format.h>

#include <set>

#include "connectors/table_proto.h"
#include "core/settings/query_settings.h"
#include "functions/typing.h"
#include "planner/plan/graph_builder.h"
#include "proto/convert.h"

namespace millrace::planner {
namespace {

// A row also depends on a watermark one millisecond before it, which closes a session that it would have extended.
ExprPtr JustBefore(const ExprPtr& time) {
  Column millisecond(Type::IntervalDayTime());
  millisecond.Append<int64_t>(1);
  return MakeCall("-", {time, MakeLiteral(Share(std::move(millisecond)))});
}

class Scan : public Node {
 public:
  Scan(TableScan scan, SourceTraits traits, EventTime time, SourceSpan where)
      : Node({}), scan_(std::move(scan)), traits_(std::move(traits)), time_(std::move(time)), where_(where) {
    columns_ = PlainColumns(scan_.columns);
    for (const Field& field : scan_.metadata) columns_.push_back({field.name, field.type});
    properties_.updates = properties_.deletes = traits_.changes != ChangelogMode::kAppend;
    properties_.cause = {where, fmt::format("the table '{}'", scan_.table.name)};
    if (scan_.table.primary_key.empty()) return;
    if (auto key = Translate(scan_.table.primary_key, PositionsOfPhysicalColumns())) properties_.AddKey({*key});
  }

  std::optional<std::string> Fingerprint() const override {
    std::string text = QuoteIdentifier(scan_.table.name) + Type::Row(scan_.table.columns).ToString() +
                       Type::Row(FieldsOf(columns_)).ToString() + planner::Fingerprint(scan_.table.primary_key);
    for (const auto& [key, value] : scan_.table.options) text += QuoteIdentifier(key) + "=" + QuoteIdentifier(value);
    for (const ExprPtr& filter : scan_.filters) text += " WHERE " + planner::Fingerprint(filter);
    if (scan_.limit) text += fmt::format(" LIMIT {}", *scan_.limit);
    return text + planner::Fingerprint(time_.watermark) + planner::Fingerprint(time_.row_time);
  }

  std::vector<Demand> Needs(const Demand&) const override { return {}; }

  Rewired Rebuild(std::span<const Rewired>, const Demand& demand) const override {
    Demand read = demand;
    if (demand.watermarks) {
      read.AddExpr(time_.watermark);
      read.AddExpr(time_.row_time);
    }
    if (traits_.changes == ChangelogMode::kRetract) ReadKeyColumnsWhole(read);
    for (const ExprPtr& filter : scan_.filters) read.AddExpr(filter);
    TableScan scan{.table = scan_.table, .limit = scan_.limit};
    ExprList new_columns(width());
    for (const uint32_t column : read.UsedColumns()) {
      const bool physical = column < scan_.columns.size();
      const Type type = physical ? read.columns[column].Narrow(columns_[column].type) : columns_[column].type;
      new_columns[column] = MakeColumnRef(scan.columns.size() + scan.metadata.size(), type);
      (physical ? scan.columns : scan.metadata).push_back({columns_[column].name, type});
    }
    for (const ExprPtr& filter : scan_.filters) scan.filters.push_back(Substitute(filter, new_columns));
    EventTime time;
    if (demand.watermarks) time = {Substitute(time_.watermark, new_columns), Substitute(time_.row_time, new_columns)};
    return {MakeScan(std::move(scan), traits_, time, where_), read.Positions()};
  }

  ScanParts Parts() const { return {scan_, traits_, time_, where_}; }
  const TableScan* LookedUp() const { return traits_.looks_up ? &scan_ : nullptr; }

  bool NeedsUpdateBefore(bool) const override { return false; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId>, bool) const override {
    pb::SourceSpec spec = ToProto(scan_);
    OperatorDraft draft = DraftOf(*this, "Scan", Describe(), traits_.changes == ChangelogMode::kRetract);
    if (!scan_.filters.empty()) draft.detail += " WHERE " + ToSql(Conjunction(scan_.filters), columns_);
    if (scan_.limit) draft.detail += fmt::format(" LIMIT {}", *scan_.limit);
    if (time_.watermark) {
      pb::WatermarkSpec& watermark = *spec.mutable_watermark();
      *watermark.mutable_expr() = ToProto(*time_.watermark);
      if (!graph.reads_watermarks()) *watermark.mutable_row_time() = ToProto(*JustBefore(time_.row_time));
      watermark.set_on_event(traits_.watermark_on_event);
      watermark.set_idle_timeout_millis(
          traits_.idle_timeout.value_or(graph.settings().Get(setting::kSourceIdleTimeout)).count());
      draft.detail += " WATERMARK " + ToSql(time_.watermark, columns_);
    }
    if (!traits_.bounded) graph.NoteUnboundedSource();
    draft.version_1_name = scan_.table.name;
    draft.parallelism = traits_.parallelism.value_or(graph.default_parallelism());
    return graph.Add(std::move(draft), spec);
  }

 private:
  // Change events are applied by their key, for which some fields of a ROW will not do.
  void ReadKeyColumnsWhole(Demand& read) const {
    const ColumnList positions = PositionsOfPhysicalColumns();
    for (const uint32_t column : scan_.table.primary_key) {
      if (positions[column] != kNoColumn && read.columns[positions[column]].used) read.AddColumns({positions[column]});
    }
  }

  ColumnList PositionsOfPhysicalColumns() const {
    ColumnList positions;
    uint32_t next = 0;
    for (const Field& field : scan_.table.columns) {
      const bool read = next < scan_.columns.size() && scan_.columns[next].name == field.name;
      // A part of a key is no key.
      positions.push_back(read && scan_.columns[next].type == field.type ? next : kNoColumn);
      next += read;
    }
    return positions;
  }

  static std::string ListFields(std::span<const Field> fields) {
    std::string list;
    for (const Field& field : fields) {
      list += (list.empty() ? "" : ", ") + field.name;
      if (field.type.kind() == TypeKind::kRow) list += ListFields(field.type.children());
    }
    return "(" + list + ")";
  }

  std::string Describe() const { return scan_.table.name + " " + ListFields(FieldsOf(columns_)); }

  TableScan scan_;
  SourceTraits traits_;
  EventTime time_;
  SourceSpan where_;
};

}  // namespace

NodePtr MakeScan(TableScan scan, SourceTraits traits, EventTime time, SourceSpan where) {
  return std::make_shared<Scan>(std::move(scan), std::move(traits), std::move(time), where);
}

std::optional<ScanParts> PartsOfScan(const Node& node) {
  const auto* scan = dynamic_cast<const Scan*>(&node);
  return scan != nullptr ? std::optional(scan->Parts()) : std::nullopt;
}

bool KeepsLateRows(const Node& node) {
  std::set<const Node*> seen;
  for (std::vector<const Node*> waiting{&node}; !waiting.empty();) {
    const Node* each = waiting.back();
    waiting.pop_back();
    const std::optional<ScanParts> parts = PartsOfScan(*each);
    if (parts && parts->traits.late_rows) return true;
    for (const NodePtr& input : each->inputs()) {
      if (seen.insert(input.get()).second) waiting.push_back(input.get());
    }
  }
  return false;
}

const TableScan* ScanThatLooksUp(const Node& node) {
  const auto* scan = dynamic_cast<const Scan*>(&node);
  return scan != nullptr ? scan->LookedUp() : nullptr;
}

}  // namespace millrace::planner
