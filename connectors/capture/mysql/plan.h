#pragma once

#include "connectors/capture/changes.h"
#include "connectors/jdbc/mysql/catalog.h"

namespace millrace::connectors::capture::mysql {

// As Server::Plan.
pb::CapturePlan MakePlan(jdbc::mysql::Connection& connection, const Selection& selection);

// Throws kEnvironment if it is gone.
jdbc::mysql::StoredTable FindTable(jdbc::mysql::Connection& connection, const std::string& database,
                                   const std::string& name);
void AddDefinition(const pb::CapturePlan::Table& table, const jdbc::mysql::StoredTable& stored, pb::LogPlace& place);

// A transaction is written to the binlog a moment before others can see it. This is a place in the binlog before which
// all can be seen. With GTIDs it waits for those that are under way; without, it gives them a while.
class VisiblePlace {
 public:
  VisiblePlace(jdbc::mysql::Connection& connection, bool has_gtids, TaskLease lease)
      : connection_(connection), has_gtids_(has_gtids), lease_(std::move(lease)) {}

  pb::LogPlace Find();

 private:
  jdbc::mysql::Connection& connection_;
  const bool has_gtids_;
  const TaskLease lease_;
  // Without GTIDs: the end of the binlog at the last call, which has had its while by the next.
  std::optional<pb::LogPlace> sample_;
  bool is_sample_visible_ = false;
  SteadyTime sampled_at_;
};

}  // namespace millrace::connectors::capture::mysql
