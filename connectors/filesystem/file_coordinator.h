#pragma once

#include "connectors/filesystem/file_table.h"
#include "connectors/source_coordinator.h"
#include "connectors/source_position.h"

namespace millrace::pb {
class ConnectorSnapshot;
}

// The part of a file source that runs in the job manager, and is the only one to list folders.
namespace millrace::connectors {

// Fixes the list of files, so that a job does not read what it writes to the same table.
std::string Prepare(const FileTable& table, const TableScan& scan, const ConnectorContext& context);

// Why the table cannot go on from the snapshot. Empty if it can.
std::string Misfit(const FileTable& table, const TableScan& scan, const pb::ConnectorSnapshot& snapshot);
// For a restore: adds the files of the partitions that the saved job pruned and the scan's filters keep.
void AddUnprunedFiles(const FileTable& table, const TableScan& scan, const ConnectorContext& context,
                      std::vector<std::string>& snapshots);

std::unique_ptr<SourceCoordinator> OpenFileCoordinator(const FileTable& table, const TableScan& scan,
                                                       const ConnectorContext& context, ConnectorState state,
                                                       const SendToReader& send);

}  // namespace millrace::connectors
