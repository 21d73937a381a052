#include "taskmanager/task/input_meter.h"

#include <algorithm>

#include "core/data/row_encoding.h"
#include "core/error.h"
#include "functions/display.h"
#include "proto/convert.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

constexpr size_t kSampledRows = 64;
constexpr size_t kLongestValue = 60;

template <typename JoinSpec>
bool ReadJoinKeys(const pb::Node& node, Port port, std::vector<uint32_t>& keys) {
  JoinSpec spec;
  if (!node.spec().UnpackTo(&spec)) return false;
  keys = FromProto((port == 0 ? spec.left() : spec.right()).keys());
  return true;
}

// A join has keys also where it has one subtask, and so no shuffle.
std::vector<uint32_t> KeysOf(const pb::Node& node, const pb::Input& input) {
  std::vector<uint32_t> keys;
  const bool is_join = ReadJoinKeys<pb::JoinSpec>(node, input.port(), keys) ||
                       ReadJoinKeys<pb::IntervalJoinSpec>(node, input.port(), keys) ||
                       ReadJoinKeys<pb::TemporalJoinSpec>(node, input.port(), keys);
  return is_join ? keys : FromProto(input.keys());
}

std::string Literal(const ColumnPtr& value, const Type& type, const TimeZone& zone) {
  if (value->IsNull(0)) return "NULL";
  const std::string text = Sample(Display(value, type, zone)->GetBytes(0), kLongestValue);
  return type.IsString() ? "'" + text + "'" : text;
}

}  // namespace

InputMeter::InputMeter(const pb::JobGraph& graph, const pb::Node& node, TimeZone zone) : zone_(zone) {
  for (const pb::Input& input : node.inputs()) {
    while (inputs_.size() <= input.port()) inputs_.emplace_back();
    inputs_[input.port()].types = TypesOf(FromProto(graph.nodes(static_cast<int>(input.node())).output()));
    inputs_[input.port()].keys = KeysOf(node, input);
  }
}

void InputMeter::WantSamples() {
  for (Input& input : inputs_) input.wants_sample = !input.keys.empty();
}

void InputMeter::SampleKeys(Input& input, const ChangeBatch& batch) {
  std::vector<uint32_t> rows(std::min<size_t>(batch.rows, kSampledRows - input.sampled));
  for (size_t i = 0; i < rows.size(); ++i) {
    // A row from each stretch of the batch. At even steps, keys that take turns would look like one.
    const size_t stretch = batch.rows / rows.size();
    rows[i] = i * stretch + HashBytes(std::to_string(input.rows.get() + i)) % stretch;
  }
  std::vector<ColumnPtr> columns;
  for (const uint32_t key : input.keys) columns.push_back(Gather(*batch.columns[key], rows));
  EncodedRows keys;
  EncodeKeys(columns, rows.size(), keys);
  for (size_t row = 0; row < rows.size(); ++row) ++input.counts[std::string(keys[row])];
  input.sampled += rows.size();
  // The first sample shows at once, since a port may never get enough rows to complete it.
  const bool is_complete = input.sampled == kSampledRows;
  if (is_complete || (input.sampled > 0 && input.sample.rows_sampled() == 0)) PublishSample(input);
  if (!is_complete) return;
  input.wants_sample = false;
  input.sampled = 0;
  input.counts.clear();
}

void InputMeter::PublishSample(Input& input) {
  const auto& [key, count] =
      *std::ranges::max_element(input.counts, {}, [](const auto& entry) { return entry.second; });
  ByteReader reader(key);
  std::string text;
  for (const uint32_t index : input.keys) {
    Column value(input.types[index]);
    DecodeKeyColumn({&reader, 1}, value);
    text += (text.empty() ? "" : ", ") + Literal(Share(std::move(value)), input.types[index], zone_);
  }
  const std::lock_guard lock(mutex_);
  input.sample.set_key(input.keys.size() > 1 ? "(" + text + ")" : text);
  input.sample.set_rows_with_key(count);
  input.sample.set_rows_sampled(input.sampled);
}

void InputMeter::AddTo(pb::NodeMetrics& metrics) const {
  const std::lock_guard lock(mutex_);
  for (const Input& input : inputs_) {
    pb::NodeMetrics::Port& port = *metrics.add_ports();
    port = input.sample;
    port.set_rows(input.rows.get());
  }
}

}  // namespace millrace
