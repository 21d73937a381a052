#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "proto/job_graph.pb.h"
#include "proto/metrics.pb.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// Counts the rows that reach each port of an operator, and now and then looks at the keys of a few, so that a hot
// key or the keys of a join that finds no match can be named.
class InputMeter {
 public:
  InputMeter(const pb::JobGraph& graph, const pb::Node& node, TimeZone zone);

  void Count(Port port, const ChangeBatch& batch) {
    Input& input = inputs_[port];
    input.rows += batch.rows;
    if (input.wants_sample) SampleKeys(input, batch);
  }
  // Begins a sample of the next rows at each port, unless one is under way.
  void WantSamples();

  // Safe from any thread.
  void AddTo(pb::NodeMetrics& metrics) const;

 private:
  struct Input {
    std::vector<Type> types;
    std::vector<uint32_t> keys;
    bool wants_sample = false;
    uint32_t sampled = 0;
    std::map<std::string, uint32_t> counts;  // Rows by encoded key, in the sample under way.
    Published<uint64_t> rows;
    pb::NodeMetrics::Port sample;  // Under the mutex.
  };

  void SampleKeys(Input& input, const ChangeBatch& batch);
  void PublishSample(Input& input);

  TimeZone zone_;
  std::deque<Input> inputs_;
  mutable std::mutex mutex_;
};

}  // namespace millrace
