// Puts an operator after each scan of change events whose readers could not otherwise rely on them. What stands for the
// scan has the very same columns, so the rest of the plan, and the state that it has stored, stay as they are.

#include <algorithm>
#include <map>

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/support/fields.h"
#include "core/settings/query_settings.h"
#include "planner/passes/passes.h"
#include "planner/plan/basic/calc.h"
#include "planner/plan/changelog/change_events.h"
#include "planner/plan/join/join.h"
#include "planner/plan/scan.h"
#include "planner/plan/sink/sink.h"

namespace millrace::planner {
namespace {

namespace cdc = connectors::cdc;
using Mode = EventHandling::Mode;

// A node that reads a scan, directly or through Calcs.
struct Reader {
  const Node* node = nullptr;
  size_t input = 0;
  bool is_sink = false;
};

const NodePtr& BelowCalcs(const NodePtr& node) {
  return dynamic_cast<const Calc*>(node.get()) != nullptr ? BelowCalcs(node->input()) : node;
}

NodePtr ReplaceBelowCalcs(const NodePtr& node, const NodePtr& replacement) {
  return node == BelowCalcs(node) ? replacement : node->WithInputs({ReplaceBelowCalcs(node->input(), replacement)});
}

// What a chain of Calcs does with the columns of the scan below it.
struct ColumnUse {
  static ColumnUse Of(const NodePtr& node) {
    const auto* calc = dynamic_cast<const Calc*>(node.get());
    if (calc == nullptr) return {.origins = FirstColumns(node->width())};
    ColumnUse use = Of(node->input());
    const ColumnList origins = std::exchange(use.origins, {});
    const auto note = [&](const Expr& expr, ColumnList& columns) {
      for (const uint32_t column : ColumnsRead(expr)) columns.push_back(origins[column]);
    };
    if (calc->condition()) note(*calc->condition(), use.tested);
    for (const Projection& projection : calc->projections()) {
      const bool is_column = projection.value->kind == Expr::Kind::kColumn;
      use.origins.push_back(is_column ? origins[projection.value->index] : kNoColumn);
      if (!is_column) note(*projection.value, use.computed_from);
    }
    return use;
  }

  ColumnList origins;  // For each output, the column that it passes on. Here and below, kNoColumn is a computed one.
  ColumnList tested;
  ColumnList computed_from;
};

// Whether a metadata key says where a row lives, and so is the same in all its events.
bool IsSteady(std::string_view key) {
  constexpr std::string_view kSteady[] = {"topic",          "value.database",      "value.source.database",
                                          "value.table",    "value.source.schema", "value.source.table",
                                          "value.pk-names", "value.primary-keys",  "value.primary-key-columns",
                                          "database_name",  "schema_name",         "table_name"};
  return std::ranges::count(kSteady, key) > 0;
}

bool MayHoldPlaceholder(const Type& type) { return type.HasLength() || type.layout() == Layout::kList; }

// One scan of change events, and the nodes that can stand for it.
class EventTable {
 public:
  EventTable(const NodePtr& scan, ScanParts parts, const Settings& settings) : scan_(scan), parts_(std::move(parts)) {
    const bool has_key = !table().primary_key.empty();
    applies_ = has_key && (settings.Get(setting::kCdcEventsDuplicate) || !settings.IsSet(setting::kCdcEventsDuplicate));
    base_ = {.keys_are_unique = has_key,
             .has_metadata = ReadsVaryingMetadata(Demand::Everything(scan->width())),
             .is_asked_for = settings.Get(setting::kCdcEventsDuplicate),
             .ttl_millis = settings.Get(setting::kStateTtl).count()};
  }

  void AddReader(const Reader& reader) { readers_.push_back(reader); }

  // `matched` is what reaches an operator that matches retractions with its rows, or null.
  void Choose(const Demand* matched) {
    for_rows_ = scan_;
    for_versions_ = scan_;
    for_sinks_ = scan_;
    if (!applies_ && (matched == nullptr || !ReadsVaryingMetadata(*matched))) return;
    ReadKeysAndMarks();
    EventHandling handling = base_;
    handling.stored = FirstColumns(base_.width);
    if (!applies_) {
      handling.mode = Mode::kRetractions;
      for_sinks_ = Finish(handling);
      for_rows_ = for_sinks_;
      return;
    }
    if (std::optional<ColumnList> stored = StoredForUpserts()) {
      handling.mode = Mode::kUpserts;
      handling.stored = *std::move(stored);
    }
    for_sinks_ = Finish(handling);
    for_rows_ = for_sinks_;
    for_versions_ = for_sinks_;
    if (handling.mode == Mode::kWholeRows && !base_.is_asked_for) {
      EventHandling written = handling;
      written.is_for_sinks = true;
      for_sinks_ = Finish(written);
    }
    if (!base_.has_metadata || base_.is_asked_for) return;
    // A version ends at the time of the event that deletes it, not at that of the event that made it. And a retraction
    // that looks for a version at its row's time would find that it has been dropped.
    std::erase_if(handling.stored, [&](uint32_t column) { return IsMetadata(column); });
    for_versions_ = Finish(handling);
  }

  const NodePtr& for_rows() const { return for_rows_; }

  // What stands for the scan below the Calcs that lead to this node.
  const NodePtr& For(const Node& reader) const {
    return IsTemporalJoin(reader) ? for_versions_ : IsSink(reader) ? for_sinks_ : for_rows_;
  }

 private:
  const TableDefinition& table() const { return parts_.scan.table; }
  bool IsMetadata(uint32_t column) const { return column >= parts_.scan.columns.size() && column < scan_->width(); }

  bool ReadsVaryingMetadata(const Demand& demand) const {
    return std::ranges::any_of(demand.UsedColumns(), [&](uint32_t column) {
      return IsMetadata(column) && !IsSteady(scan_->columns()[column].name);
    });
  }

  // Makes `marked_`, which has the scan's columns, then the rest of the key, and then the marks. A table without a key
  // tells its rows apart by all their columns.
  void ReadKeysAndMarks() {
    const ColumnList key = base_.keys_are_unique ? table().primary_key : FirstColumns(table().columns.size());
    ScanParts wider = parts_;
    wider.scan.columns.clear();
    ColumnList order;
    ColumnList added;
    for (uint32_t i = 0; i < table().columns.size(); ++i) {
      const std::optional<uint32_t> read = connectors::FindField(parts_.scan.columns, table().columns[i].name);
      if (!read && !Contains(key, i)) continue;
      (read ? order : added).push_back(wider.scan.columns.size());
      wider.scan.columns.push_back(read ? parts_.scan.columns[*read] : table().columns[i]);
    }
    for (uint32_t i = 0; i < parts_.scan.metadata.size(); ++i) order.push_back(wider.scan.columns.size() + i);
    ExprList moved;
    for (uint32_t i = 0; i < order.size(); ++i) moved.push_back(MakeColumnRef(order[i], scan_->columns()[i].type));
    wider.time = {Substitute(parts_.time.watermark, moved), Substitute(parts_.time.row_time, moved)};
    order.insert(order.end(), added.begin(), added.end());
    base_.width = order.size();

    std::vector<Field> key_fields;
    for (const uint32_t column : key) {
      key_fields.push_back(table().columns[column]);
      const uint32_t position = *connectors::FindField(wider.scan.columns, key_fields.back().name);
      base_.keys.push_back(std::ranges::find(order, position) - order.begin());
    }
    if (applies_) AddMarks(Type::Row(std::move(key_fields)), wider.scan.metadata, order);
    marked_ = SelectColumns(MakeScan(wider.scan, wider.traits, wider.time, wider.where), order);
  }

  void AddMarks(const Type& key_type, std::vector<Field>& metadata, ColumnList& order) {
    for (const Field& mark : parts_.traits.metadata) {
      if (!cdc::IsMark(mark.name)) continue;
      if (mark.name.ends_with(cdc::kPlaceholdersMark)) {
        base_.has_placeholders = true;
        continue;
      }
      if (mark.name.ends_with(cdc::kContentMark)) {
        if (base_.is_asked_for) continue;
        base_.content_mark = order.size();
      }
      if (mark.name.ends_with(cdc::kTruncateMark)) base_.truncate_mark = order.size();
      if (mark.name.ends_with(cdc::kPositionMark)) base_.position_mark = order.size();
      metadata.push_back({mark.name, mark.name.ends_with(cdc::kKeyMark) ? key_type : mark.type});
      order.push_back(order.size());
    }
  }

  // If the table's one reader replaces rows by their key itself, the few columns that must be stored even so.
  std::optional<ColumnList> StoredForUpserts() const {
    if (readers_.size() != 1 || base_.is_asked_for) return std::nullopt;
    const auto& [reader, input, is_sink] = readers_[0];
    const ColumnUse use = ColumnUse::Of(reader->input(input));
    if (!ContainsAll(base_.keys, use.tested)) return std::nullopt;
    ColumnList needed = base_.keys;
    if (is_sink && !reader->NeedsUpdateBefore(false)) {
      // A delete must get through the expressions and the NOT NULL constraints, and a sink cannot fill placeholders.
      needed.insert(needed.end(), use.computed_from.begin(), use.computed_from.end());
      for (uint32_t i = 0; i < use.origins.size(); ++i) {
        const Type& type = reader->columns()[i].type;
        const bool may_be_left_out = base_.has_placeholders && !IsMetadata(use.origins[i]) && MayHoldPlaceholder(type);
        if (!type.nullable() || may_be_left_out) needed.push_back(use.origins[i]);
      }
    } else if (!JoinKeepsOneRowPerKey(*reader, input) || !ContainsAll(base_.keys, use.computed_from)) {
      return std::nullopt;
    }
    ColumnList stored = FirstColumns(base_.width);
    std::erase_if(stored, [&](uint32_t column) { return !Contains(needed, column); });
    return stored;
  }

  NodePtr Finish(const EventHandling& handling) const {
    return SelectColumns(MakeChangeEvents(marked_, handling), FirstColumns(scan_->width()));
  }

  NodePtr scan_;
  ScanParts parts_;
  bool applies_ = false;  // Whether events are applied by the primary key.
  EventHandling base_;
  std::vector<Reader> readers_;
  NodePtr marked_;
  NodePtr for_rows_;
  NodePtr for_versions_;
  NodePtr for_sinks_;
};

std::map<const Node*, EventTable> FindEventTables(const Plan& plan, const Settings& settings) {
  std::map<const Node*, EventTable> tables;
  for (const NodePtr& node : TopologicalOrder(plan)) {
    std::optional<ScanParts> parts = PartsOfScan(*node);
    if (parts && parts->traits.changes == ChangelogMode::kRetract) {
      tables.try_emplace(node.get(), node, *std::move(parts), settings);
    }
    if (node != BelowCalcs(node)) continue;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const auto table = tables.find(BelowCalcs(node->input(i)).get());
      if (table != tables.end()) table->second.AddReader({node.get(), i, std::ranges::count(plan, node) > 0});
    }
  }
  return tables;
}

}  // namespace

Plan HandleChangeEvents(const Plan& plan, const PassContext& context) {
  const Settings& settings = context.settings;
  std::map<const Node*, EventTable> tables = FindEventTables(plan, settings);
  if (tables.empty()) return plan;
  const std::map<const Node*, Demand> matched = FindMatchedColumns(plan);
  for (auto& [scan, table] : tables) table.Choose(matched.contains(scan) ? &matched.at(scan) : nullptr);

  return Transform(plan, [&](const Node& original, const NodePtr& node) -> NodePtr {
    if (const auto table = tables.find(&original); table != tables.end()) return table->second.for_rows();
    if (original.inputs().empty() || node != BelowCalcs(node)) return node;
    // Under the setting, the binder has put a Normalize of upserts here, so that the plan was optimized around it.
    if (settings.Get(setting::kCdcEventsDuplicate))
      return tables.contains(BelowCalcs(original.inputs().back()).get()) ? node->input() : node;
    std::vector<NodePtr> inputs(node->inputs().begin(), node->inputs().end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto table = tables.find(BelowCalcs(original.input(i)).get());
      if (table == tables.end() || table->second.For(original) == table->second.for_rows()) continue;
      inputs[i] = ReplaceBelowCalcs(original.input(i), table->second.For(original));
    }
    return std::ranges::equal(inputs, node->inputs()) ? node : node->WithInputs(std::move(inputs));
  });
}

}  // namespace millrace::planner
