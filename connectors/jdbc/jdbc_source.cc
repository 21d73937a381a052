#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "connectors/jdbc/database.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/data/batch_size.h"

namespace millrace::connectors {
namespace {

using jdbc::ScanRequest;

using Origin = pb::JdbcSourceState::Origin;

Origin OriginOf(const JdbcTable& table, const TableScan& scan) {
  Origin origin;
  const auto schema = table.url.parameters.find("currentSchema");
  origin.set_database(
      HashBytes(table.url.ToString() + (schema != table.url.parameters.end() ? "?" + schema->second : "")));
  origin.set_table(table.name);
  if (const std::optional<ScanRanges>& ranges = table.ranges) {
    origin.set_partitioning(fmt::format("{},{},{},{}", ranges->column, ranges->count, ranges->lower, ranges->upper));
  }
  for (const Field& column : scan.columns) origin.add_columns(column.name);
  return origin;
}

std::string Store(const Origin& origin, const std::deque<ScanRequest>& requests) {
  pb::ConnectorSnapshot snapshot;
  *snapshot.mutable_jdbc_source()->mutable_origin() = origin;
  for (const ScanRequest& request : requests) {
    const jdbc::ScanPosition& position = request.position;
    pb::JdbcSourceState::Range& range = *snapshot.mutable_jdbc_source()->add_ranges();
    range.set_column(request.column);
    range.set_from(request.from);
    range.set_to(request.to);
    range.set_includes_to(request.includes_to);
    range.set_rows_read(position.rows);
    range.mutable_last_key()->Assign(position.last_key.begin(), position.last_key.end());
    range.mutable_key_columns()->Assign(position.key_columns.begin(), position.key_columns.end());
    if (position.digest) range.set_digest(*position.digest);
  }
  return StoreSnapshot(std::move(snapshot));
}

ScanRequest Load(const pb::JdbcSourceState::Range& range) {
  return {.column = range.column(),
          .from = range.from(),
          .to = range.to(),
          .includes_to = range.includes_to(),
          .position = {.rows = range.rows_read(),
                       .last_key = {range.last_key().begin(), range.last_key().end()},
                       .key_columns = {range.key_columns().begin(), range.key_columns().end()},
                       .digest = range.has_digest() ? std::optional(range.digest()) : std::nullopt}};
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
      : scan_(scan),
        origin_(OriginOf(table, scan)),
        database_(table, {Role::kSource, scan.columns, {}, context.zone, scan.filters}, context.lease) {
    size_t turn = 0;
    for (const std::string& bytes : state) {
      const pb::ConnectorSnapshot snapshot = LoadSnapshot(bytes, pb::ConnectorSnapshot::kJdbcSource);
      for (const pb::JdbcSourceState::Range& range : snapshot.jdbc_source().ranges()) {
        ScanRequest request = Load(range);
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
  std::string Snapshot(CheckpointId) override { return Store(origin_, waiting_); }

 private:
  const TableScan scan_;
  const Origin origin_;
  jdbc::Reconnecting database_;
  std::deque<ScanRequest> waiting_;
  bool has_begun_ = false;
  size_t rows_that_fit_ = 64;  // In about a megabyte, judged by the last batch.
};

}  // namespace

std::string JdbcTableSource::Prepare(const TableScan& scan, const ConnectorContext& context) const {
  jdbc::CheckAccess(table_, {Role::kSource, scan.columns, {}, context.zone});
  return Store(OriginOf(table_, scan), table_.ranges ? Divide(*table_.ranges) : std::deque<ScanRequest>(1));
}

std::unique_ptr<SourceReader> JdbcTableSource::OpenReader(const TableScan& scan, const ConnectorContext& context,
                                                          ConnectorState state) const {
  return std::make_unique<JdbcSource>(table_, scan, context, state);
}

std::string JdbcTableSource::Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const {
  if (!snapshot.has_jdbc_source()) return OfAnotherConnector(snapshot);
  const pb::JdbcSourceState& saved = snapshot.jdbc_source();
  const Origin now = OriginOf(table_, scan);
  const Origin& was = saved.has_origin() ? saved.origin() : now;
  if (was.database() != now.database()) return "it is in another server, database or schema";
  if (was.table() != now.table())
    return fmt::format("it is in {}, and the table now reads {}", was.table(), now.table());
  if (was.partitioning() != now.partitioning()) return "the options 'scan.partition.*' have changed";
  for (const pb::JdbcSourceState::Range& range : saved.ranges()) {
    if (range.rows_read() == 0 || !range.last_key().empty()) continue;
    if (!range.has_digest()) return "the table has no primary key, and the savepoint does not say which rows were read";
    if (!std::ranges::equal(was.columns(), now.columns())) {
      return "the table has no primary key, and its rows were ordered by other columns than the job now reads";
    }
  }
  return {};
}

}  // namespace millrace::connectors
