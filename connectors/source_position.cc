#include "connectors/source_position.h"

#include "connectors/description.h"
#include "connectors/support/stored_state.h"

namespace millrace {
namespace {

constexpr const char* kWholePosition = "position in the input";

std::string FindMisfit(const connectors::TableSource& source, const TableScan& scan,
                       const std::vector<pb::ConnectorSnapshot>& saved) {
  for (const pb::ConnectorSnapshot& snapshot : saved) {
    if (std::string reason = source.Misfit(scan, snapshot); !reason.empty()) return reason;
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
      connectors::DescribeTable(scan.table, connectors::Role::kSource, context.lease);
  if (std::string reason = FindMisfit(*description.source, scan, saved); !reason.empty()) {
    snapshots = {PrepareSource(scan, context)};
    return {.starts_empty = {{kWholePosition}}, .dropped = {{kWholePosition, std::move(reason)}}};
  }

  try {
    return description.source->FitParts(scan, context, snapshots).value_or(PositionFit{.kept = {{kWholePosition}}});
  } catch (const Error& error) {
    throw connectors::AboutTable(scan.table, error);
  }
}

}  // namespace millrace
