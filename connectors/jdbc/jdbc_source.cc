#include <algorithm>
#include <deque>

#include "connectors/jdbc/database.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/reader_support.h"
#include "connectors/stored_state.h"

namespace millrace::connectors {
namespace {

using jdbc::ScanRequest;

constexpr StateFormat kState{"jdbc source"};
constexpr size_t kBatchBytes = 1 << 20;

std::string Store(const std::deque<ScanRequest>& requests) {
  Buffer out = kState.Begin();
  for (const ScanRequest& request : requests) {
    out.AppendSized(request.column);
    out.AppendFixed(request.from);
    out.AppendFixed(request.to);
    out.AppendFixed<uint8_t>(request.includes_to);
    out.AppendVarint(request.position.rows);
    out.AppendVarint(request.position.last_key.size());
    for (const std::string& part : request.position.last_key) out.AppendSized(part);
  }
  return std::string(out.view());
}

ScanRequest Load(ByteReader& in) {
  ScanRequest request{.column = std::string(in.ReadSized()),
                      .from = in.ReadFixed<int64_t>(),
                      .to = in.ReadFixed<int64_t>(),
                      .includes_to = in.ReadFixed<uint8_t>() != 0,
                      .position = {.rows = in.ReadVarint()}};
  for (uint64_t parts = in.ReadVarint(); parts > 0; --parts) request.position.last_key.emplace_back(in.ReadSized());
  return request;
}

std::deque<ScanRequest> Divide(const ScanRanges& ranges) {
  const Int128 span = Int128{ranges.upper} - ranges.lower + 1;
  const auto count = static_cast<int64_t>(std::min<Int128>(ranges.count, span));
  const auto start = [&](int64_t i) { return static_cast<int64_t>(ranges.lower + span * i / count); };
  std::deque<ScanRequest> requests;
  for (int64_t i = 1; i <= count; ++i) {
    requests.push_back({ranges.column, start(i - 1), i == count ? ranges.upper : start(i), i == count});
  }
  return requests;
}

class JdbcSource final : public SourceReader {
 public:
  JdbcSource(const JdbcTable& table, const TableScan& scan, const ConnectorContext& context, ConnectorState state)
      : scan_(scan), database_(table, {Role::kSource, scan.columns}, context.lease) {
    size_t turn = 0;
    for (const std::string& snapshot : state) {
      for (ByteReader in = kState.Open(snapshot); !in.AtEnd();) {
        ScanRequest request = Load(in);
        // Order costs the database a sort, and serves only to go on after a restart.
        request.is_ordered = context.is_restartable || request.position.rows > 0;
        if (turn++ % context.subtask.count == context.subtask.index) waiting_.push_back(std::move(request));
      }
    }
  }

  SourceBatch Poll(size_t max_rows, Millis) override {
    if (waiting_.empty()) return {.changes = EmptyBatch(scan_), .finished = true};
    jdbc::Database& database = database_.Get();
    if (!std::exchange(has_begun_, true)) database.BeginScan(waiting_.front());
    const size_t wanted = std::min(max_rows, rows_that_fit_);
    ChangeBatch rows = database.NextRows(wanted, waiting_.front().position);
    rows_that_fit_ = 1 + kBatchBytes * rows.rows / (1 + rows.ByteSize());
    if (rows.rows < wanted) {
      waiting_.pop_front();
      has_begun_ = false;
    }
    return {.changes = std::move(rows), .finished = waiting_.empty()};
  }

  std::vector<SplitStatus> Splits() const override { return {{.finished = waiting_.empty()}}; }
  std::string Snapshot(CheckpointId) override { return Store(waiting_); }

 private:
  const TableScan scan_;
  jdbc::Reconnecting database_;
  std::deque<ScanRequest> waiting_;
  bool has_begun_ = false;
  size_t rows_that_fit_ = 64;  // In about a megabyte, judged by the last batch.
};

}  // namespace

std::string Prepare(const JdbcTable& table, const TableScan& scan, const ConnectorContext&) {
  jdbc::CheckAccess(table, {Role::kSource, scan.columns});
  return Store(table.ranges ? Divide(*table.ranges) : std::deque<ScanRequest>(1));
}

std::unique_ptr<SourceReader> Open(const JdbcTable& table, const TableScan& scan, const ConnectorContext& context,
                                   ConnectorState state) {
  return std::make_unique<JdbcSource>(table, scan, context, state);
}

}  // namespace millrace::connectors
