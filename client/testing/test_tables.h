#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "connectors/table.h"
#include "proto/job_graph.pb.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {

// Stands in for every table of the jobs of one test case, so that they reach no outside system. A process has one at a
// time.
class TestTables {
 public:
  // Gives the rows of a table that a job reads, in these columns.
  using Supply = std::function<ChangeBatch(const TableScan& scan, const std::vector<Field>& wanted)>;

  TestTables();
  TestTables(const TestTables&) = delete;
  ~TestTables();

  // The same operators in one subtask each, between these tables.
  pb::JobGraph Isolate(pb::JobGraph graph, const Supply& supply);

  // What a table holds after the changes that it has been sent.
  struct Written {
    std::vector<Field> columns;  // The physical ones, and then any metadata.
    ChangeBatch rows;
  };

  // By name. Requires that no job is running.
  std::map<std::string, Written> Results() const;

  // For the connector. Safe from any thread while jobs run.
  static TestTables& Current();
  const ChangeBatch& InputOf(const std::string& node_id) const { return inputs_.at(node_id); }
  void Write(const std::string& table, const ChangeBatch& changes);

 private:
  struct Sink {
    std::vector<Field> columns;
    std::vector<uint32_t> key;  // Empty unless the table takes upserts.
    std::vector<ChangeBatch> changes;
  };

  void IsolateSink(pb::SinkSpec spec, pb::Node& node);
  static ChangeBatch RowsOf(const Sink& sink);

  std::map<std::string, ChangeBatch> inputs_;  // By node. Those of a lookup are followed by its key columns.
  std::mutex mutex_;
  std::map<std::string, Sink> sinks_;
};

}  // namespace millrace
