#pragma once

#include "connectors/capture/dialect.h"
#include "connectors/jdbc/mysql/connection.h"

namespace millrace::connectors::capture::mysql {

// The events of a server's binlog, as a replica gets them.
class BinlogStream final : public LogStream {
 public:
  // It starts by the place's GTIDs, if it has any.
  BinlogStream(const CaptureTable& options, const pb::LogPlace& from, std::string_view server, TaskLease lease);

  std::optional<std::string_view> Next() override;

 private:
  std::atomic<SteadyTime> waiting_since_ = SteadyTime::Now();
  jdbc::mysql::Connection connection_;
};

// The end of the binlog, without GTIDs.
pb::LogPlace EndOfBinlog(jdbc::mysql::Connection& connection);

}  // namespace millrace::connectors::capture::mysql
