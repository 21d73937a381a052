#pragma once

#include "connectors/capture/changes.h"

namespace millrace::connectors::capture::postgres {

// Takes the messages of a logical replication stream, with version 1 of pgoutput's protocol.
std::unique_ptr<LogDecoder> MakePgoutputDecoder(const Selection& selection, const pb::LogPlace& from);

// As jdbc::postgres::AppendValue, for a column of the scan.
std::function<void(std::string_view, Column&)> ReaderOf(const Field& column, const TimeZone& zone);

}  // namespace millrace::connectors::capture::postgres
