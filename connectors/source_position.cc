#include "connectors/source_position.h"

#include <fmt/format.h>

#include "connectors/datagen/datagen_source.h"
#include "connectors/description.h"
#include "connectors/filesystem/file_source.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/kafka/source/kafka_position.h"
#include "connectors/program/program_source.h"
#include "connectors/socket/socket_source.h"
#include "connectors/support/stored_state.h"
#include "core/error.h"

// Each source overloads Misfit for its table: why the table cannot go on from a snapshot, or nothing if it can.
namespace millrace {
namespace {

constexpr const char* kWholePosition = "position in the input";

std::string FindMisfit(const connectors::Description& description, const TableScan& scan,
                       const std::vector<pb::ConnectorSnapshot>& saved) {
  for (const pb::ConnectorSnapshot& snapshot : saved) {
    const auto misfit = [&](const auto& table) -> std::string {
      if constexpr (requires { Misfit(table, scan, snapshot); }) return Misfit(table, scan, snapshot);
      throw Error(Fault::kInternal, "the connector is no source");
    };
    if (std::string reason = std::visit(misfit, description.connector); !reason.empty()) return reason;
  }
  return {};
}

}  // namespace

PositionFit FitPosition(const TableScan& scan, const ConnectorContext& context, std::vector<std::string>& snapshots) {
  std::vector<pb::ConnectorSnapshot> saved;
  for (const std::string& bytes : snapshots) {
    if (!bytes.empty()) saved.push_back(connectors::LoadSnapshot(bytes));
  }
  if (saved.empty()) return {.starts_empty = {{kWholePosition}}};

  const connectors::Description description =
      connectors::DescribeTable(scan.table, connectors::Role::kSource, &context.lease);
  if (std::string reason = FindMisfit(description, scan, saved); !reason.empty()) {
    snapshots = {PrepareSource(scan, context)};
    return {.starts_empty = {{kWholePosition}}, .dropped = {{kWholePosition, std::move(reason)}}};
  }

  if (const auto* table = std::get_if<connectors::KafkaTable>(&description.connector)) {
    try {
      PositionFit fit = connectors::kafka::FitTopics(*table, snapshots);
      if (!fit.starts_empty.empty() || !fit.dropped.empty()) return fit;
    } catch (const Error& error) {
      throw error.Within(fmt::format("table {}", scan.table.name));
    }
  }
  return {.kept = {{kWholePosition}}};
}

}  // namespace millrace
