#include "connectors/formats/cdc/event_marks.h"
#include "planner/state/describers.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/unnest.pb.h"

namespace millrace::planner {
namespace {

StateColumns ColumnsOfEvents(const pb::ChangeEvents& events, const StateBuilder& state) {
  using connectors::cdc::kContentMark;
  StateColumns columns;
  for (const std::string_view mark : {connectors::cdc::kPositionMark, kContentMark}) {
    columns.push_back(
        MakeStateColumn(std::string(mark), Type::Bytes(), Digest(Digest::kSourceMetadata).Add(mark).Finish()));
    columns.back().set_is_optional(true);
  }
  for (const uint32_t column : events.stored()) columns.push_back(state.input()[column]);
  // With its own lineage, such a column would pass for one that every row has.
  for (pb::StateColumn& column : state.Select(0, events.stored_if_written())) {
    column.set_name(column.name() + " of written rows");
    column.set_lineage(Digest(Digest::kSourceMetadata).Add(kContentMark).Add(column.lineage()).Finish());
    columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace

StateColumns ColumnsOfScan(const pb::SourceSpec& scan) {
  StateColumns columns;
  const auto add = [&](Digest::Tag tag, const Repeated<pb::Field>& fields) {
    for (const Field& field : FromProto(fields)) {
      columns.push_back(
          MakeStateColumn(field.name, field.type, Digest(tag).Add(scan.table().name()).Add(field.name).Finish()));
    }
  };
  add(Digest::kSourceColumn, scan.columns());
  add(Digest::kSourceMetadata, scan.metadata());
  return columns;
}

static void Describe(const pb::SourceSpec& spec, StateBuilder& state) {
  state.SetTable(spec.table().name());
  state.BeginRows();
  const StateColumns columns = ColumnsOfScan(spec);
  state.SetColumns(columns);
  state.PassOn(columns);
}

static void Describe(const pb::ValuesSpec& spec, StateBuilder& state) {
  Digest rows(Digest::kLiteral);
  for (const std::string& row : spec.rows()) rows.Add(row);
  pb::ValuesSpec parameters;
  parameters.add_rows(std::to_string(rows.Finish()));
  state.SetParameters(parameters);
  state.SetTable("");
  state.BeginRows();
  for (Lineage column = 0; column < state.output_width(); ++column) state.AddOwnOutput({{column}});
}

static void Describe(const pb::SinkSpec& spec, StateBuilder& state) {
  state.SetTable(spec.table().name());
  state.PassOn(state.input());
  state.SetColumns(state.output());
  // Where its rows are, and by which key. The address of a server is left out, since it may move with its data.
  const auto& options = spec.table().options();
  for (const std::string option : {"connector", "topic", "path", "table-name"}) {
    Digest digest(Digest::kLiteral);
    if (options.contains(option)) digest.Add(options.at(option));
    // Iceberg and Elasticsearch have their own words for a table's name.
    for (const std::string synonym : {"catalog-database", "catalog-table", "index"}) {
      const bool names_table = option == "table-name" && !spec.table().from_jars().contains("connector");
      if (names_table && options.contains(synonym)) digest.Add(options.at(synonym));
    }
    state.AddOrder({MakeStateColumn(option, Type::String(), digest.Finish())});
  }
  const std::vector<Lineage> key = LineagesOf(state.Select(0, spec.table().primary_key()));
  state.AddOrder({MakeStateColumn("primary key", Type::String(), DigestOfSet({key.begin(), key.end()}))});
  if (!spec.keeps_index()) return;
  state.AddKeys(state.Select(0, spec.table().primary_key()));
  state.AddTable({.name = "places of rows"});
}

static void Describe(const pb::CollectSpec&, StateBuilder& state) { state.PassOn(state.input()); }

static void Describe(const pb::CalcSpec& spec, StateBuilder& state) {
  if (spec.has_condition()) state.AddFilter(spec.condition(), state.input());
  const std::vector<Lineage> input = LineagesOf(state.input());
  for (const pb::Expr& projection : spec.projections())
    state.AddOutput(LineageOf(projection, input, state.time_zone()));
}

static void Describe(const pb::UnionSpec&, StateBuilder& state) { state.PassOn(state.input()); }

static void Describe(const pb::UnnestSpec& spec, StateBuilder& state) {
  pb::UnnestSpec parameters;
  parameters.set_pads(spec.pads());
  state.SetParameters(parameters);
  state.AddKeys({state.input()[spec.column()]});
  state.ChangeRows();
  state.PassOn(state.Select(0, spec.kept()));
  for (Lineage added = 0; state.output().size() < state.output_width(); ++added) state.AddOwnOutput({{added}});
}

static void Describe(const pb::NotNullSpec& spec, StateBuilder& state) {
  if (spec.drop()) {
    pb::NotNullSpec parameters;
    parameters.set_checks_collections(spec.checks_collections() && !spec.nested_columns().empty());
    state.SetParameters(parameters);
    state.AddKeys(state.Select(0, spec.columns()));
    state.AddKeys(state.Select(0, spec.nested_columns()));
    state.ChangeRows();
  }
  state.PassOn(state.input());
}

// Normalize and Materialize change how a table's changes are told, and not the table. So their consumers depend on the
// rows of the input, and do not notice when one of them is added to a plan.
static void Describe(const pb::NormalizeSpec& spec, StateBuilder& state) {
  pb::NormalizeSpec parameters;
  if (spec.inexact_retractions()) parameters.set_inexact_retractions(true);
  if (spec.events().emits_upserts()) parameters.mutable_events()->set_emits_upserts(true);
  state.SetParameters(parameters);
  state.AddKeys(state.Select(0, spec.keys()));

  StateBuilder::Table rows{.name = spec.inexact_retractions() ? "rows" : "last_rows",
                           .columns = state.input(),
                           .column_changes = pb::TableDescription::ANY,
                           .ttl_millis = spec.ttl_millis()};
  if (spec.has_events()) {
    rows.columns = ColumnsOfEvents(spec.events(), state);
    rows.column_changes = ChangesOver(!spec.events().takes_new_columns());
  }
  state.AddTable(std::move(rows));
  for (size_t column = 0; column < state.output_width(); ++column) state.AddOutput(state.input()[column].lineage());
}

static void Describe(const pb::MaterializeSpec& spec, StateBuilder& state) {
  pb::MaterializeSpec parameters;
  parameters.set_emits_retractions(spec.emits_retractions());
  parameters.set_is_in_order(spec.is_in_order());
  state.SetParameters(parameters);
  state.AddKeys(state.Select(0, spec.keys()));
  state.PassOn(state.input());
  if (spec.is_in_order()) return;
  state.AddTable({.name = "rows_by_age", .columns = state.input(), .ttl_millis = spec.ttl_millis()});
  state.AddTable({.role = pb::TABLE_ROWS_BY_CONTENT,
                  .name = "ages_by_row",
                  .columns = state.input(),
                  .ttl_millis = spec.ttl_millis()});
}

const DescriberRegistration<pb::SourceSpec> kSource(Describe);
const DescriberRegistration<pb::ValuesSpec> kValues(Describe);
const DescriberRegistration<pb::SinkSpec> kSink(Describe);
const DescriberRegistration<pb::CollectSpec> kCollect(Describe);
const DescriberRegistration<pb::CalcSpec> kCalc(Describe);
const DescriberRegistration<pb::UnionSpec> kUnion(Describe);
const DescriberRegistration<pb::UnnestSpec> kUnnest(Describe);
const DescriberRegistration<pb::NotNullSpec> kNotNull(Describe);
const DescriberRegistration<pb::NormalizeSpec> kNormalize(Describe);
const DescriberRegistration<pb::MaterializeSpec> kMaterialize(Describe);

}  // namespace millrace::planner
