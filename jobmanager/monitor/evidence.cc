#include "jobmanager/monitor/evidence.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr int kReportsPerSpan = 10;

template <typename Value>
std::optional<Value> If(bool is_known, Value value) {
  return is_known ? std::optional(value) : std::nullopt;
}

void ReadSplit(const pb::NodeMetrics::Split& split, SubtaskInfo& info) {
  info.silent_for = std::min(info.silent_for.value_or(kNever), Millis(split.silent_millis()));
  if (split.topic().empty()) return;
  info.partitions.push_back({split.topic(), split.partition(), If(split.has_offset(), split.offset()),
                             If(split.has_pending_records(), split.pending_records()),
                             If(split.has_watermark(), Watermark(split.watermark())), split.is_idle()});
}

}  // namespace

uint64_t RowsIn(const pb::NodeMetrics& report) {
  uint64_t rows = 0;
  for (const pb::NodeMetrics::Port& port : report.ports()) rows += port.rows();
  return rows;
}

std::optional<uint64_t> PendingRecords(const pb::NodeMetrics& report) {
  std::optional<uint64_t> pending;
  for (const pb::NodeMetrics::Split& split : report.splits()) {
    if (split.has_pending_records()) pending = pending.value_or(0) + split.pending_records();
  }
  return pending;
}

void History::Add(const pb::NodeMetrics& report, Millis span) {
  const Millis now = Millis(report.running_millis());
  if (now < Millis(latest_.running_millis())) return;  // Two threads have reported at once.
  if (report.late_rows() + report.bad_records() > latest_.late_rows() + latest_.bad_records()) last_drop_ = now;
  latest_ = report;
  if (earlier_.empty() || now - Millis(earlier_.back().running_millis()) >= span / kReportsPerSpan) {
    earlier_.push_back(report);
    earlier_.back().clear_splits();
    if (const auto pending = PendingRecords(report)) earlier_.back().add_splits()->set_pending_records(*pending);
  }
  while (earlier_.size() > 1 && now - Millis(earlier_[1].running_millis()) >= span) earlier_.pop_front();
}

const pb::NodeMetrics& History::Before(Millis span) const {
  const auto found = std::find_if(earlier_.rbegin(), earlier_.rend(), [&](const pb::NodeMetrics& report) {
    return Millis(latest_.running_millis() - report.running_millis()) >= span;
  });
  return found != earlier_.rend() ? *found : pb::NodeMetrics::default_instance();
}

SubtaskInfo History::Read(Millis span) const {
  const pb::NodeMetrics& before = Before(span);
  const double seconds =
      static_cast<double>(std::max<int64_t>(latest_.running_millis() - before.running_millis(), 1)) / 1000;
  const auto rate = [&](uint64_t amount) { return static_cast<double>(amount) / seconds; };
  const auto share = [&](int64_t micros) { return std::clamp(static_cast<double>(micros) / 1e6 / seconds, 0.0, 1.0); };
  SubtaskInfo info{.rows_in = RowsIn(latest_),
                   .rows_out = latest_.rows_out(),
                   .bad_records = latest_.bad_records(),
                   .late_rows = latest_.late_rows(),
                   .cached_state_bytes = latest_.cached_state_bytes(),
                   .disk_state_bytes = latest_.disk_state_bytes(),
                   .rows_in_per_second = rate(RowsIn(latest_) - RowsIn(before)),
                   .rows_out_per_second = rate(latest_.rows_out() - before.rows_out()),
                   .busy = share(latest_.busy_micros() - before.busy_micros()),
                   .backpressured = share(latest_.backpressured_micros() - before.backpressured_micros()),
                   .input_watermark = If(latest_.has_input_watermark(), Watermark(latest_.input_watermark())),
                   .output_watermark = If(latest_.has_output_watermark(), Watermark(latest_.output_watermark())),
                   .pending_records = PendingRecords(latest_),
                   .input_size = latest_.input_size(),
                   .input_left = latest_.has_ended() ? 0 : latest_.input_left(),
                   .retained_log_bytes = If(latest_.has_retained_log_bytes(), latest_.retained_log_bytes())};
  for (const pb::NodeMetrics::Split& split : latest_.splits()) ReadSplit(split, info);
  for (const auto& metric : latest_.of_functions()) {
    info.of_functions.push_back({metric.function(), metric.name(), metric.value()});
  }
  return info;
}

}  // namespace millrace
