#include "connectors/capture/capture_source.h"

#include <fmt/format.h>

#include "connectors/capture/change_rows.h"
#include "connectors/registry.h"
#include "connectors/support/stored_state.h"

namespace millrace::connectors {
namespace capture {

pb::CaptureSourceState LoadCaptureState(ConnectorState state) {
  pb::CaptureSourceState all;
  for (const std::string& snapshot : state) {
    pb::CaptureSourceState part;
    if (LoadOwnState(LoadSnapshot(snapshot), part)) all.MergeFrom(part);
  }
  return all;
}

SourceTraits CaptureSource::Traits() const {
  const bool has_changes = table_.FollowsLog() && !table_.is_append_only;
  return {.changes = has_changes ? ChangelogMode::kRetract : ChangelogMode::kAppend,
          .bounded = !table_.FollowsLog(),
          .how_to_bound = "set 'scan.startup.mode' = 'snapshot' to read the tables once",
          .metadata = OfferedMetadata(dialect_.HasSlots(), has_changes)};
}

std::string CaptureSource::Prepare(const TableScan& scan, const ConnectorContext& context) const try {
  const SteadyTime deadline = SteadyTime::Now() + 9s;
  const Selection selection = Select(scan, context, {});
  pb::CaptureSourceState state;
  pb::CapturePlan& plan = *state.mutable_plan();
  plan = dialect_.Connect(selection, TaskLease([deadline] { return SteadyTime::Now() < deadline; }))
             ->Plan(!AppliesByKey(scan));
  plan.set_origin(table_.Origin());
  if (!table_.TakesSnapshot()) *state.mutable_place() = plan.start();
  for (int table = 0; table_.TakesSnapshot() && table < plan.tables_size(); ++table)
    state.add_uncut()->set_table(table);
  return StoreOwnState(state);
} catch (const Error& error) {
  if (error.fault() != Fault::kTransient) throw;
  throw Error(Fault::kEnvironment, error.what(), error.details().hint);
}

std::string CaptureSource::Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const {
  pb::CaptureSourceState saved;
  if (!LoadOwnState(snapshot, saved)) return OfAnotherConnector(snapshot);
  if (!saved.has_plan() || saved.plan().origin() == table_.Origin()) return {};
  return fmt::format("it is in {}, and the table now reads {}", Sample(saved.plan().origin()), Sample(table_.Origin()));
}

}  // namespace capture

Connector PostgresCdcConnector() {
  const auto make = [](const TableDefinition& table, Options& options) -> std::unique_ptr<TableSource> {
    return std::make_unique<capture::CaptureSource>(capture::PostgresDialect(),
                                                    capture::CaptureTable::ReadForPostgres(table, options));
  };
  return {.name = "postgres-cdc", .source = make, .has_coordinator = true};
}

Connector MysqlCdcConnector() {
  const auto make = [](const TableDefinition& table, Options& options) -> std::unique_ptr<TableSource> {
    return std::make_unique<capture::CaptureSource>(capture::MysqlDialect(),
                                                    capture::CaptureTable::ReadForMysql(table, options));
  };
  return {.name = "mysql-cdc", .source = make, .has_coordinator = true};
}

}  // namespace millrace::connectors
