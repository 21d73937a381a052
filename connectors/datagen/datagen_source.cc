#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "connectors/datagen/datagen_table.h"
#include "connectors/datagen/value_generator.h"
#include "connectors/registry.h"
#include "connectors/support/fields.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/data/batch_size.h"

namespace millrace::connectors {
namespace {

constexpr uint64_t kLongestStep = uint64_t{1} << 32;

// The row numbers `next`, `next + step` and so on, which are still to be made. A lane that has passed the table's end
// is kept, because an edit may move the end.
struct Lane {
  uint64_t next = 0;
  uint64_t step = 1;
};

std::string Store(const DatagenTable& table, uint64_t seed, const std::vector<Lane>& lanes) {
  pb::ConnectorSnapshot snapshot;
  pb::DatagenSourceState& state = *snapshot.mutable_datagen_source();
  for (const FieldRecipe& field : table.fields) {
    pb::DatagenSourceState::Origin::Column& column = *state.mutable_origin()->add_columns();
    column.set_name(field.name);
    if (field.sequence_start) column.set_sequence_start(*field.sequence_start);
  }
  state.set_seed(seed);
  for (const Lane& lane : lanes) {
    pb::DatagenSourceState::Lane& stored = *state.add_lanes();
    stored.set_next(lane.next);
    stored.set_step(lane.step);
  }
  return StoreSnapshot(std::move(snapshot));
}

// With fewer lanes than subtasks, each lane is split between all of them. Otherwise they are dealt out whole.
std::vector<Lane> ShareOf(const std::vector<Lane>& lanes, Subtask subtask) {
  std::vector<Lane> share;
  for (size_t i = 0; i < lanes.size(); ++i) {
    if (lanes.size() < subtask.count && lanes[i].step < kLongestStep) {
      share.push_back({lanes[i].next + subtask.index * lanes[i].step, lanes[i].step * subtask.count});
    } else if (i % subtask.count == subtask.index) {
      share.push_back(lanes[i]);
    }
  }
  return share;
}

pb::DatagenSourceState Load(const std::string& snapshot) {
  return LoadSnapshot(snapshot, pb::ConnectorSnapshot::kDatagenSource).datagen_source();
}

std::vector<Lane> LoadLanes(ConnectorState state) {
  std::vector<Lane> lanes;
  for (const std::string& snapshot : state) {
    const pb::DatagenSourceState saved = Load(snapshot);
    for (const auto& lane : saved.lanes()) lanes.push_back({.next = lane.next(), .step = lane.step()});
  }
  return lanes;
}

class DatagenSource final : public SourceReader {
 public:
  DatagenSource(const DatagenTable& table, const TableScan& scan, const ConnectorContext& context, ConnectorState state)
      : table_(table),
        scan_(scan),
        end_(table.rows.value_or(INT64_MAX)),
        seed_(Load(state.front()).seed()),
        generator_(seed_, context.zone),
        lanes_(ShareOf(LoadLanes(state), context.subtask)),
        rows_per_milli_(static_cast<double>(table.rows_per_second) / 1000 / context.subtask.count) {
    for (const Field& column : scan.columns)
      recipes_.push_back(table.fields[*FindField(scan.table.columns, column.name)]);
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    if (Finished()) return {.changes = EmptyBatch(scan_), .finished = true};
    Lane& lane = *std::min_element(lanes_.begin(), lanes_.end(), [](Lane a, Lane b) { return a.next < b.next; });
    const size_t rows = TakeAllowance(std::min<uint64_t>({max_rows, rows_that_fit_, RowsLeft(lane)}), max_wait);

    std::vector<Column> columns = MakeColumns(TypesOf(scan_.columns));
    for (size_t i = 0; i < columns.size(); ++i) generator_.Fill(recipes_[i], lane.next, lane.step, rows, columns[i]);
    lane.next += rows * lane.step;
    SourceBatch batch{.changes = TakeBatch(columns, rows), .finished = Finished()};
    if (rows > 0) rows_that_fit_ = 1 + kBatchBytes * rows / (1 + batch.changes.ByteSize());
    return batch;
  }

  std::vector<SplitStatus> Splits() const override { return {{.finished = Finished()}}; }

  SourceProgress Progress() const override {
    if (end_ == INT64_MAX) return {};
    uint64_t left = 0;
    for (const Lane& lane : lanes_) left += RowsLeft(lane);
    return {.left = left};
  }

  std::string Snapshot(CheckpointId) override { return Store(table_, seed_, lanes_); }

 private:
  uint64_t RowsLeft(const Lane& lane) const { return lane.next < end_ ? (end_ - lane.next - 1) / lane.step + 1 : 0; }

  bool Finished() const {
    return std::ranges::all_of(lanes_, [this](Lane lane) { return lane.next >= end_; });
  }

  // How many rows the rate allows now. Time spent under backpressure earns at most a second's worth.
  size_t TakeAllowance(size_t wanted, Millis max_wait) {
    const auto earn = [this] {
      const SteadyTime now = SteadyTime::Now();
      const double earned = static_cast<double>((now - std::exchange(earned_until_, now)).count()) * rows_per_milli_;
      allowance_ = std::min(allowance_ + earned, 1 + 1000 * rows_per_milli_);
    };
    earn();
    if (allowance_ < 1) {
      constexpr Millis kShortestPause = 5ms;
      const Millis until_next(static_cast<int64_t>(std::ceil((1 - allowance_) / rows_per_milli_)));
      Pause(std::min(max_wait, std::max(until_next, kShortestPause)));
      earn();
    }
    const auto rows = static_cast<size_t>(std::min(allowance_, static_cast<double>(wanted)));
    allowance_ -= static_cast<double>(rows);
    return rows;
  }

  const DatagenTable table_;
  const TableScan scan_;
  const uint64_t end_;
  const uint64_t seed_;
  std::vector<FieldRecipe> recipes_;
  ValueGenerator generator_;
  std::vector<Lane> lanes_;
  const double rows_per_milli_;
  double allowance_ = 1;
  SteadyTime earned_until_ = SteadyTime::Now();
  size_t rows_that_fit_ = 16;  // In about a megabyte, judged by the last batch.
};

class DatagenTableSource final : public TableSource {
 public:
  DatagenTableSource(const TableDefinition& table, Options& options) : table_(DatagenTable::Read(table, options)) {}

  SourceTraits Traits() const override {
    SourceTraits traits;
    traits.bounded = table_.rows.has_value();
    traits.how_to_bound = "set 'number-of-rows'";
    traits.watermark_on_event = true;
    return traits;
  }

  std::string Prepare(const TableScan&, const ConnectorContext&) const override {
    return Store(table_, HashBytes(RandomId()), {Lane{}});
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    return std::make_unique<DatagenSource>(table_, scan, context, state);
  }

  std::string Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const override {
    if (!snapshot.has_datagen_source()) return OfAnotherConnector(snapshot);
    for (const auto& column : snapshot.datagen_source().origin().columns()) {
      const auto field = std::ranges::find(table_.fields, column.name(), &FieldRecipe::name);
      const auto start = column.has_sequence_start() ? std::optional(column.sequence_start()) : std::nullopt;
      if (field != table_.fields.end() && field->sequence_start != start) {
        return fmt::format("the sequence of column {} has changed", QuoteIdentifier(column.name()));
      }
    }
    for (const auto& lane : snapshot.datagen_source().lanes()) {
      if (table_.rows && lane.next() >= *table_.rows + lane.step()) return "it lies beyond the table's last row";
    }
    return {};
  }

 private:
  const DatagenTable table_;
};

}  // namespace

Connector DatagenConnector() { return {.name = "datagen", .source = MakeSource<DatagenTableSource>}; }

}  // namespace millrace::connectors
