// The tables of window aggregates. The main table has each open window with its results so far, which the operator
// itself gives when it is told that time has ended. Windows may overlap, so what is written is slices.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/time/datetime.h"
#include "functions/display.h"
#include "savepoints/tables/call_columns.h"
#include "savepoints/tables/operator_tables.h"
#include "savepoints/tables/table_rows.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/window_aggregate.h"

namespace millrace::savepoints {
namespace {

using WindowSpec = pb::WindowAggregateSpec;

// The start, the end and the time, which follow the keys in the operator's output.
constexpr size_t kWindowColumns = 3;

class AdditionsOnly final : public Output {
 public:
  explicit AdditionsOnly(Output& out) : out_(out) {}

  void Emit(const ChangeBatch& batch) override {
    std::vector<uint32_t> added;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (!IsRetraction(batch.kind(row))) added.push_back(row);
    }
    out_.Emit({batch.Gather(added).columns, added.size()});
  }

 private:
  Output& out_;
};

bool CallsUserFunction(const WindowSpec& spec) { return std::ranges::any_of(spec.calls(), IsUserFunction); }

void ReadOpenWindows(const WindowSpec& spec, OpenState& state, Output& out) {
  if (CallsUserFunction(spec)) {
    throw Error(Fault::kUnsupported, "the results of open windows cannot be had without the user's aggregate function");
  }
  // A window that fires early would emit only what has changed since.
  for (uint32_t group = state.store().range().begin; spec.has_firing() && group < state.store().range().end; ++group) {
    state.Rewrite({pb::TABLE_ROWS}, group, [](const StoredKey&, std::string&) { return false; });
  }
  AdditionsOnly additions(out);
  state.MakeOperator()->AdvanceTime(kFinalWatermark, additions);
}

std::vector<CallColumns> MergedCalls(const WindowSpec& spec, const LaneShape& lane, std::span<const Field> output) {
  std::vector<CallColumns> calls;
  for (const size_t place : lane.places) {
    calls.emplace_back(spec.calls(static_cast<int>(place)), spec.input_retracts(),
                       output[spec.keys_size() + kWindowColumns + place].name);
  }
  return calls;
}

class WindowWriter final : public StateWriter {
 public:
  WindowWriter(const WindowSpec& spec, OpenState& state)
      : spec_(spec),
        state_(state),
        input_(state.context().inputs[0]),
        lanes_(LaneShapesOf(spec)),
        merged_(MergedCalls(spec, lanes_[0], state.context().output)),
        erased_(lanes_.size()),
        operator_(state.MakeOperator()) {}

  void Erase(size_t table, const ChangeBatch& rows) override {
    const EncodedRows partitions = KeysAt(AsInput(0, rows), FromProto(spec_.partition_keys()));
    const EncodedRows keys = KeysAt(rows, ColumnRange(spec_.keys_size()));
    for (size_t row = 0; row < rows.rows; ++row) erased_[table - 1].Add(state_.GroupOf(partitions[row]), keys[row]);
    if (erased_[table - 1].IsFull()) FinishErasing();
  }

  void FinishErasing() override {
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      erased_[lane].Drain([&](KeyGroup group, const PendingKeys::Keys& keys) { EraseItems(lane, group, keys); });
    }
  }

  void Write(size_t table, const ChangeBatch& all) override {
    const size_t lane = table - 1;
    const size_t count_column = lane == 0 ? spec_.keys_size() + 2 : all.columns.size() - 1;
    Column counts(Type::BigInt());
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < all.rows; ++row) {
      const Column& given = *all.columns[count_column];
      const int64_t count = given.IsNull(row) ? 1 : given.Get<int64_t>(row);
      if (count < 0) throw Error(Fault::kData, fmt::format("the row {} has a negative count", DisplayRow(all, row)));
      if (count > 0) counts.Append<int64_t>(count);
      if (count > 0) kept.push_back(row);
    }

    const ChangeBatch rows = all.Gather(kept);
    CheckBounds(rows);
    ChangeBatch seeds = AsInput(lane, rows);
    if (spec_.window().kind() == pb::Window::SESSION) seeds.columns[spec_.end()] = OpenSessions(rows, seeds);
    seeds.columns.push_back(Share(std::move(counts)));
    for (size_t column = count_column + 1;
         const CallColumns& call : lane == 0 ? merged_ : std::span<const CallColumns>()) {
      seeds.columns.push_back(call.Saved(std::span(rows.columns).subspan(column), rows.rows));
      column += call.fields().size();
    }
    Seed(lane, seeds);
  }

  void Finish() override { operator_->Flush(nowhere_); }

 private:
  void Seed(size_t lane, const ChangeBatch& seeds) {
    static_cast<WindowAggregate&>(*operator_).Seed(lane, seeds, nowhere_);
  }

  // The rows in the columns of the operator's input, of which those that the lane does not read are NULL.
  ChangeBatch AsInput(size_t lane, const ChangeBatch& rows) const {
    ChangeBatch input{.rows = rows.rows};
    for (const Type& type : input_) input.columns.push_back(NullColumn(type, rows.rows));
    const size_t keys = spec_.keys_size();
    for (size_t key = 0; key < keys; ++key) input.columns[spec_.keys(static_cast<int>(key))] = rows.columns[key];
    if (spec_.has_start()) input.columns[spec_.start()] = rows.columns[keys];
    input.columns[spec_.end()] = rows.columns[keys + 1];
    for (size_t from = keys + 2;
         const uint32_t column : std::span(lanes_[lane].columns).subspan(lanes_[0].columns.size())) {
      input.columns[column] = rows.columns[from++];
    }
    return input;
  }

  void CheckBounds(const ChangeBatch& rows) const {
    const pb::Window& window = spec_.window();
    const int64_t slice = std::gcd(window.size(), window.step());
    for (size_t row = 0; row < rows.rows; ++row) {
      const int64_t start = MillisAt(*rows.columns[spec_.keys_size()], row);
      const int64_t end = MillisAt(*rows.columns[spec_.keys_size() + 1], row);
      bool fits = start != INT64_MIN && end > start;
      if (fits && window.kind() == pb::Window::SESSION) {
        fits = end - start >= window.size();
      } else if (fits && window.kind() != pb::Window::TUMBLE) {
        fits = end - start == slice && FloorMod(end - window.offset(), slice) == 0;
      } else if (fits && !spec_.has_start()) {
        fits = end - start == window.size();
      }
      if (fits) continue;
      throw Error(Fault::kData,
                  fmt::format("the row {} has no bounds that the window could have", DisplayRow(rows, row)),
                  fmt::format("window_end is {} ms after window_start, or in a SESSION at least that", slice));
    }
  }

  // A session is made as rows would make it, of empty ones that lie a gap apart, from its end to its start. Returns
  // the ends of rows at the sessions' starts.
  ColumnPtr OpenSessions(const ChangeBatch& rows, const ChangeBatch& input) {
    const int64_t gap = spec_.window().size();
    Column firsts(Type::Timestamp(3));
    Column ends(Type::Timestamp(3));
    std::vector<uint32_t> owners;
    const auto seed = [&] {
      ChangeBatch empty = input.Gather(std::exchange(owners, {}));
      empty.columns[spec_.end()] = Share(std::exchange(ends, Column(ends.type())));
      Column zeros(Type::BigInt());
      std::fill_n(zeros.Extend<int64_t>(empty.rows), empty.rows, 0);
      empty.columns.push_back(Share(std::move(zeros)));
      for (const CallColumns& call : merged_) empty.columns.push_back(call.SavedEmpty(empty.rows));
      Seed(0, empty);
    };
    for (uint32_t row = 0; row < rows.rows; ++row) {
      const int64_t start = MillisAt(*rows.columns[spec_.keys_size()], row);
      for (int64_t time = MillisAt(*rows.columns[spec_.keys_size() + 1], row) - gap; time > start; time -= gap) {
        AppendTimestamp(Timestamp::FromMillis(time + 1), ends);
        owners.push_back(row);
        if (owners.size() == kBatchRows) seed();
      }
      AppendTimestamp(Timestamp::FromMillis(start + 1), firsts);
    }
    seed();
    return Share(std::move(firsts));
  }

  // A stored row holds items end to end: a group's values, its count of rows, and its partial results.
  void EraseItems(size_t lane, KeyGroup group, const PendingKeys::Keys& keys) {
    TableRef table{pb::TABLE_GROUPS};
    if (lane > 0) {
      const bool is_distinct = !lanes_[lane].sharded_by.empty();
      table = {is_distinct ? pb::TABLE_WINDOW_VALUES : pb::TABLE_WINDOW_ROWS};
      for (size_t other = 1; other < lane; ++other) table.nth += lanes_[other].sharded_by.empty() != is_distinct;
    }
    const std::vector<Type> key_types = TypesOf(std::span(state_.context().output).first(spec_.keys_size()));
    state_.Rewrite(table, group, [&](const StoredKey&, std::string& items) {
      std::string kept;
      for (ByteReader in(items); !in.AtEnd();) {
        const std::string_view item = in.rest();
        const bool is_erased = keys.contains(KeyPrefix(in.ReadSized(), key_types));
        in.ReadVarint();
        for (size_t call = 0; lane == 0 && call < merged_.size(); ++call) in.ReadSized();
        if (!is_erased) kept += item.substr(0, item.size() - in.rest().size());
      }
      items = std::move(kept);
      return !items.empty();
    });
  }

  const WindowSpec spec_;
  OpenState& state_;
  const std::vector<Type> input_;
  const std::vector<LaneShape> lanes_;
  const std::vector<CallColumns> merged_;
  std::vector<PendingKeys> erased_;  // For each lane.
  NoOutput nowhere_;
  const std::unique_ptr<Operator> operator_;
};

void AddWritableTables(const WindowSpec& spec, const Layout& layout, OperatorTables& tables) {
  const std::vector<LaneShape> lanes = LaneShapesOf(spec);
  const std::vector<CallColumns> merged = MergedCalls(spec, lanes[0], layout.output);
  if (!std::ranges::all_of(merged, &CallColumns::IsSummary)) return;

  std::vector<Field> head(layout.output.begin(), layout.output.begin() + spec.keys_size());
  head.insert(head.end(), {{"window_start", Type::Timestamp(3)}, {"window_end", Type::Timestamp(3)}});
  StateTable slices{.suffix = "slices", .fields = head, .is_writable = true};
  slices.fields.push_back({"row_count", Type::BigInt()});
  for (const CallColumns& call : merged) slices.fields = Joined(slices.fields, call.fields());
  tables.tables.push_back(std::move(slices));

  for (const LaneShape& lane : std::span(lanes).subspan(1)) {
    StateTable values{.suffix = layout.output[spec.keys_size() + kWindowColumns + lane.places[0]].name,
                      .is_writable = true};
    values.fields = Joined(head, FieldsAt(layout.inputs[0], std::span(lane.columns).subspan(lanes[0].columns.size())));
    values.fields.push_back(kCopiesField);
    tables.tables.push_back(std::move(values));
  }
  tables.open_writer = [spec](OpenState& state) { return std::make_unique<WindowWriter>(spec, state); };
}

}  // namespace

OperatorTables TablesOf(const WindowSpec& spec, const Layout& layout) {
  StateTable windows{.fields = layout.output, .key = std::vector<uint32_t>()};
  for (const uint32_t column : spec.partition_keys()) {
    windows.key->push_back(std::ranges::find(spec.keys(), column) - spec.keys().begin());
  }
  windows.read = [spec](OpenState& state, const WantedKey&, Output& out) { ReadOpenWindows(spec, state, out); };
  OperatorTables tables{"window", {windows}};

  if (spec.has_firing()) {
    windows.suffix = "emitted";
    windows.read = [fields = layout.output](OpenState& state, const WantedKey&, Output& out) {
      RowCollector rows(fields, out);
      state.Scan({pb::TABLE_ROWS}, std::nullopt,
                 [&](const StoredKey&, auto row) { rows.Values(row, fields.size()).EndRow(); });
      rows.Finish();
    };
    tables.tables.push_back(windows);
  } else if (!CallsUserFunction(spec)) {
    AddWritableTables(spec, layout, tables);
  }
  return tables;
}

OperatorTables TablesOf(const pb::ArrivalTimesSpec&, const Layout& layout) {
  StateTable table{.fields = layout.inputs[0], .key = ColumnRange(layout.inputs[0].size())};
  table.fields.push_back({"arrived_at", Type::TimestampLtz(3)});
  table.read = [fields = table.fields](OpenState& state, const WantedKey& key, Output& out) {
    RowCollector rows(fields, out);
    state.Scan({pb::TABLE_ROWS_BY_CONTENT}, key, [&](const StoredKey& stored, std::string_view) {
      rows.Keys(stored.partition, fields.size() - 1).Time(TimeOfKey(stored.sort)).EndRow();
    });
    rows.Finish();
  };
  return {"arrivals", {table}};
}

}  // namespace millrace::savepoints
