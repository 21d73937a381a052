#pragma once

#include "connectors/iceberg/write/content_writer.h"
#include "connectors/iceberg/write/live_files.h"

namespace millrace::connectors::iceberg {

// Turns the deletions that writers have listed into files of position deletes, for the table as it is now. If the file
// of a row has been rewritten since the writer last looked, the row is found again by its key among the newer files.
std::vector<ContentFile> WriteDeletions(Table& table, const LiveFiles& live,
                                        std::span<const pb::IcebergSinkState> states, std::span<const Field> key,
                                        const WriteOptions& options);

}  // namespace millrace::connectors::iceberg
