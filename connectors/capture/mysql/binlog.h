#pragma once

#include "connectors/capture/changes.h"

namespace millrace::connectors::capture::mysql {

// Takes the events of a binlog, one in each message.
std::unique_ptr<LogDecoder> MakeBinlogDecoder(const Selection& selection, const pb::LogPlace& from);

// The names of a server's files differ only in a number, which grows.
inline bool IsBefore(std::string_view file, uint64_t offset, std::string_view other_file, uint64_t other_offset) {
  return std::tuple(file.size(), file, offset) < std::tuple(other_file.size(), other_file, other_offset);
}
inline bool IsBeforeInFiles(const pb::LogPlace& place, const pb::LogPlace& other) {
  return IsBefore(place.file(), place.offset(), other.file(), other.offset());
}

}  // namespace millrace::connectors::capture::mysql
