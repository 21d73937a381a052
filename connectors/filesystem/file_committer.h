#pragma once

#include "connectors/filesystem/file_table.h"
#include "connectors/sink_committer.h"

namespace millrace::connectors {

// Gives the drafts that a checkpoint holds their names, then removes what they overwrite, then writes success files.
std::unique_ptr<SinkCommitter> OpenFileCommitter(const FileTable& table, const ConnectorContext& context);

}  // namespace millrace::connectors
