#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/directories.h"
#include "jobmanager/rest/json.h"
#include "savepoints/flink/takeover.h"

// Flink's plan and savepoint, as java/takeover writes them out with Flink's own classes.
namespace millrace::savepoints {

// One entry of a keyed state. PlainValues.java says how values are written.
struct FlinkEntry {
  const Json& key;
  const Json& window;   // Null, the end of a slice, or a start and an end.
  const Json& map_key;  // Null unless the state is a map.
  const Json& value;
  std::optional<WallTime> written;  // Under a TTL.
};

struct FlinkOperator {
  uint64_t EntriesOf(const std::string& state) const;

  // Does nothing for a state that has no entries.
  void ForEach(const std::string& state, absl::FunctionRef<void(const FlinkEntry&)> visit) const;

  std::string name;  // Such as "GroupAggregate[4]".
  Json lists;        // The items of each state that has no key.
  Json keyed;
  int64_t earliest_timer = INT64_MAX;  // In event time.
  std::string folder;
};

class FlinkSavepoint {
 public:
  // Runs Java. Throws with Flink's own words if that cannot read the savepoint, or plan the script.
  explicit FlinkSavepoint(const FlinkTakeover& takeover);

  const Json& plan() const { return plan_; }
  const std::vector<FlinkOperator>& operators() const { return operators_; }

  // Whether the job ended with it, which commits all output before it.
  bool has_stopped_job() const { return has_stopped_job_; }

 private:
  const ScratchDirectory folder_;
  Json plan_;
  std::vector<FlinkOperator> operators_;
  bool has_stopped_job_ = false;
};

}  // namespace millrace::savepoints
