// Top-N, deduplication, upsert sources and materializers: Flink's rows are given to our operator, which ranks them
// anew.

#include <algorithm>
#include <map>

#include "core/time/datetime.h"
#include "savepoints/flink/transfers.h"
#include "savepoints/tables/table_rows.h"

namespace millrace::savepoints {
namespace {

using Missing = RowTranslation::Missing;

const std::string kLastRowState = "deduplicate-state";
const std::string kEmittedState = "already-emitted-state-boolean";
const std::string kWaitingState = "waiting-to-emit-on-timer";

// The first day of the year 1.
constexpr int64_t kBeforeAllRows = -62'135'596'800'000;

bool IsDeduplication(const FlinkNode& node) { return node.kind.ends_with("deduplicate"); }

std::vector<uint32_t> PartitionOf(const FlinkNode& node) {
  for (const char* member : {"uniqueKeys", "partitionKeys"}) {
    if (node.spec->contains(member)) return node.Columns(member);
  }
  for (const char* member : {"partition", "partitionSpec"}) {
    if (node.spec->contains(member)) return node.spec->at(member).at("fields");
  }
  return {};
}

// Flink's key, as a stream of its own.
Stream KeyStream(const FlinkNode& node) {
  const std::vector<uint32_t> key = PartitionOf(node);
  Stream stream{TermsAt(node.inputs[0].columns, key)};
  for (const uint32_t column : key) stream.names.push_back(node.inputs[0].names[column]);
  return stream;
}

// Flink leaves the bounds of a window out of the partition.
void RequireSamePartition(std::span<const uint32_t> partition, const OurNode& ours, const FlinkNode& theirs) {
  Terms their_keys = KeyStream(theirs).columns;
  if (theirs.spec->contains("windowing")) {
    const Json& windowing = theirs.spec->at("windowing");
    RequireAlike(windowing.contains("windowEnd"));
    for (const char* bound : {"windowStart", "windowEnd"})
      their_keys.push_back(theirs.inputs[0].columns.at(windowing.at(bound)));
  }
  RequireAlike(LeavesOf(TermsAt(ours.inputs[0].columns, partition)) == LeavesOf(their_keys));
}

void RequireSameOrder(const pb::TopNSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  if (IsDeduplication(theirs)) {
    const bool keeps_last = spec.later_row_wins() || (!spec.keys().empty() && spec.keys(0).descending());
    return RequireAlike(spec.limit() == 1 && theirs.spec->at("keepLastRow") == keeps_last);
  }
  const Json& order = theirs.spec->at(theirs.spec->contains("sortSpec") ? "sortSpec" : "orderBy").at("fields");
  RequireAlike(theirs.spec->at("rankRange").value("end", uint64_t{0}) == spec.limit() &&
               std::cmp_equal(order.size(), spec.keys_size()));
  for (size_t i = 0; const pb::SortKey& key : spec.keys()) {
    const Json& their_key = order[i++];
    RequireAlike(their_key.at("isAscending") != key.descending() &&
                 theirs.inputs[0].columns.at(their_key.at("index"))->leaves ==
                     ours.inputs[0].columns[key.column()]->leaves);
  }
}

Terms OutputOfRank(const OurNode& ours, const FlinkNode& theirs) {
  Terms output = ours.inputs[0].columns;
  output.push_back(MakeLeaf(ResultLeaf(theirs.id, "rank"), FromProto(ours.node.output().rbegin()->type())));
  output.resize(ours.node.output_size());
  return output;
}

// The rows of each of the layouts that Flink has for a rank, a deduplication, an upsert source and a materializer.
void AddStoredRows(const FlinkOperator& saved, RowTranslation::Add add) {
  const Json once = Json::array({1});
  for (const char* state : {"data-state-with-append", "data-state", "window_rank", "values"}) {
    saved.ForEach(state, [&](const FlinkEntry& entry) {
      for (const Json& row : entry.value) add(row, once, entry.written);
    });
  }
  // Each of these rows has its place among those that it ties with. The entries of one key lie together.
  Json key;
  std::multimap<int64_t, std::pair<Json, std::optional<WallTime>>> by_place;
  const auto add_partition = [&] {
    for (const auto& [place, row] : std::exchange(by_place, {})) add(row.first, once, row.second);
  };
  saved.ForEach("data-state-with-update", [&](const FlinkEntry& entry) {
    if (entry.key != key) add_partition();
    key = entry.key;
    by_place.insert({entry.value.at(1).get<int64_t>(), {entry.value.at(0), entry.written}});
  });
  add_partition();
  for (const char* state : {"Top1-Rank-State", "window_deduplicate", kLastRowState.c_str()}) {
    saved.ForEach(state, [&](const FlinkEntry& entry) {
      if (entry.value.is_array()) add(entry.value, once, entry.written);
    });
  }
}

Transfer TransferOfStoredRows(Terms output, const Stream& columns, const FlinkNode& theirs) {
  RowTranslation rows(columns, theirs.inputs[0]);
  rows.ApplyFilters(columns);
  return {std::move(output),
          {"data-state-with-append", "data-state", "sorted-map", "data-state-with-update", "window_rank", "values",
           "Top1-Rank-State", "window_deduplicate", kLastRowState},
          kNoWatermark,
          [rows, &saved = *theirs.saved](OpenState& state, StateWriter* writer) {
            rows.Run(
                state, {Type::BigInt()}, [&](const ChangeBatch& batch) { writer->Write(0, batch); },
                [&](RowTranslation::Add add) { AddStoredRows(saved, add); });
          }};
}

// Of a key whose first row is out for good, Flink keeps only that it is. We are given a row of that key which comes
// before all others.
class FirstRows {
 public:
  FirstRows(std::span<const uint32_t> partition, const Repeated<pb::SortKey>& order, const OurNode& ours,
            const FlinkNode& theirs)
      : keys_(ours.inputs[0], KeyStream(theirs), Missing::kNull),
        order_(FromProto(order).columns),
        saved_(*theirs.saved) {
    Stream key{TermsAt(ours.inputs[0].columns, partition)};
    for (const uint32_t column : partition) key.names.push_back(ours.inputs[0].names[column]);
    const RowTranslation has_whole_key(key, KeyStream(theirs));
  }

  void Feed(OpenState& state, absl::FunctionRef<void(const ChangeBatch&)> take) const {
    const auto backdate = [&](ChangeBatch rows) {
      for (const uint32_t column : order_) {
        Column times(rows.columns[column]->type());
        for (size_t row = 0; row < rows.rows; ++row) AppendTimestamp(Timestamp::FromMillis(kBeforeAllRows), times);
        rows.columns[column] = Share(std::move(times));
      }
      take(rows);
    };
    keys_.Run(state, {}, backdate, [&](RowTranslation::Add add) {
      for (const std::string& name : {kEmittedState, kLastRowState}) {
        saved_.ForEach(name, [&](const FlinkEntry& entry) { add(entry.key, Json::array(), entry.written); });
      }
    });
  }

 private:
  RowTranslation keys_;
  std::vector<uint32_t> order_;
  const FlinkOperator& saved_;
};

// Whether Flink never takes a key's first row back, and so does not keep it.
bool KeepsOnlyKeys(const FlinkNode& node) {
  if (node.kind != "deduplicate" || node.spec->at("keepLastRow")) return false;
  return !node.spec->at("isRowtime") || node.saved->keyed.contains(kEmittedState) ||
         node.saved->keyed.contains(kWaitingState);
}

}  // namespace

Transfer TransferOf(const pb::TopNSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind.ends_with("rank") || IsDeduplication(theirs) || theirs.kind == "sort-limit");
  RequireAlike(theirs.kind.starts_with("window-") == (spec.emit() == pb::TopNSpec::AT_WINDOW_END));
  RequireSamePartition(FromProto(spec.partition()), ours, theirs);
  RequireSameOrder(spec, ours, theirs);
  if (!KeepsOnlyKeys(theirs)) {
    Transfer transfer = TransferOfStoredRows(OutputOfRank(ours, theirs), ours.inputs[0], theirs);
    transfer.watermark = WatermarkOfWindows(*theirs.saved);
    return transfer;
  }
  const FirstRows first(FromProto(spec.partition()), spec.keys(), ours, theirs);
  return {OutputOfRank(ours, theirs),
          {kEmittedState, kLastRowState},
          kNoWatermark,
          [first](OpenState& state, StateWriter* writer) {
            first.Feed(state, [&](ChangeBatch rows) {
              rows.columns.push_back(NullColumn(Type::BigInt(), rows.rows));
              writer->Write(0, rows);
            });
          }};
}

// Our plan for the first row of each key, where that is never taken back.
Transfer TransferOf(const pb::OverSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind == "deduplicate" && spec.first_rows() == 1 && theirs.spec->at("keepLastRow") == false);
  RequireSamePartition(FromProto(spec.order().partition()), ours, theirs);
  const FirstRows first(FromProto(spec.order().partition()), spec.order().keys(), ours, theirs);
  std::optional<RowTranslation> waiting;
  if (theirs.saved->EntriesOf(kWaitingState) > 0)
    waiting.emplace(ours.inputs[0], theirs.inputs[0]).ApplyFilters(ours.inputs[0]);
  return {OutputOfRank(ours, theirs),
          {kEmittedState, kLastRowState, kWaitingState},
          kNoWatermark,
          [first, waiting, &saved = *theirs.saved](OpenState& state, StateWriter*) {
            const std::unique_ptr<Operator> over = state.MakeOperator();
            NoOutput nowhere;
            first.Feed(state, [&](const ChangeBatch& rows) {
              over->Process(0, rows, nowhere);
              over->AdvanceTime(Watermark(kBeforeAllRows), nowhere);
            });
            const auto add_waiting = [&](RowTranslation::Add add) {
              saved.ForEach(kWaitingState,
                            [&](const FlinkEntry& entry) { add(entry.value, Json::array(), entry.written); });
            };
            if (waiting)
              waiting->Run(state, {}, [&](const ChangeBatch& rows) { over->Process(0, rows, nowhere); }, add_waiting);
            over->Flush(nowhere);
            // The operator's tables must be written while it has them.
            state.store().Flush();
          }};
}

Transfer TransferOf(const pb::NormalizeSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind == "changelog-normalize" && !spec.inexact_retractions());
  RequireSamePartition(FromProto(spec.keys()), ours, theirs);
  const std::vector<uint32_t> kept = KeptColumnsOf(spec, ours.inputs[0].columns.size());
  Stream columns{.columns = TermsAt(ours.inputs[0].columns, kept), .filters = ours.inputs[0].filters};
  for (const uint32_t column : kept) columns.names.push_back(ours.inputs[0].names[column]);
  Terms output = ours.inputs[0].columns;
  output.resize(ours.node.output_size());
  return TransferOfStoredRows(std::move(output), columns, theirs);
}

// Flink's materializer has the rows as the sink takes them.
Transfer TransferOf(const pb::MaterializeSpec& spec, const OurNode& ours, const FlinkNode& theirs) {
  RequireAlike(theirs.kind == "sink" && !spec.emits_retractions());
  return TransferOfStoredRows(ours.inputs[0].columns, ours.inputs[0], theirs);
}

}  // namespace millrace::savepoints
