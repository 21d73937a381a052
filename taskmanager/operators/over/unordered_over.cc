#include "taskmanager/operators/over/unordered_over.h"

#include <deque>

#include "proto/aggregate_calls.h"
#include "state/keyed_store.h"
#include "state/tables/object_codec.h"
#include "state/tables/sorted_table.h"
#include "taskmanager/operators/over/affected_rows.h"
#include "taskmanager/operators/over/moving_frame.h"
#include "taskmanager/operators/stored_rows.h"

// A table holds every row as it was last emitted. After a change, the rows that it may affect are computed again, and
// those that differ are updated. For `SUM(v) OVER (ORDER BY id ROWS 1 PRECEDING)` over the ids 1, 2, 4, 5 and 6:
//   +I(3)  computes 3 and 4, and gives  +I(3) -U(4) +U(4)
// The positions of the rows come from SortedRows. That is built again from the table after a restore, and when a row
// has expired, which may change every result.
namespace millrace {
namespace {

// Rows are computed in pieces that double, since the first results often show that the others need no look.
constexpr size_t kRowsOfFirstPiece = 4;
constexpr size_t kMostRowsOfPiece = 1024;
// The budget is looked at whenever about so many bytes of rows have been read from the table.
constexpr size_t kShownBytesBetweenChecks = 256 << 10;
constexpr size_t kBytesBesideShownRow = 128;

class UnorderedOver final : public Operator, Output {
 public:
  UnorderedOver(const pb::OverSpec& spec, const OperatorContext& context)
      : spec_(spec),
        context_(context),
        types_(TypesOf(context.output)),
        partition_columns_(FromProto(spec.order().partition())),
        calls_(spec.calls(), RetractsFromFrames(spec), context.store, Millis(spec.ttl_millis())),
        sorted_rows_(context.store, context.store.TakeSpec(pb::TABLE_FRAMES), codec_),
        accumulators_(context.store, context.store.TakeSpec(pb::TABLE_GROUPS), calls_.layout()),
        shown_(context.store, context.store.TakeSpec(pb::TABLE_ROWS)),
        output_(spec_, context, calls_, sorted_rows_, accumulators_),
        frame_(spec_, calls_, output_, *this) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    EncodeKeys(batch.Select(partition_columns_), batch.rows, keys_);
    parts_.Encode(batch, spec_, output_.argument_columns());
    emitter_.emplace(types_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      key_.Clear();
      key_.Add(keys_[row]);
      Open();
      if (rows().generation != context_.store.generation() || shown_.HasReached(rows().valid_until)) Rebuild();
      if (IsRetraction(batch.kind(row))) {
        Retract(row);
      } else {
        Insert(row);
      }
      Store();
    }
    emitter_->Finish();
  }

 private:
  // A row whose results are being computed.
  struct Awaited {
    std::string sort_key;
    std::string shown;
  };

  SortedRows& rows() const { return partition_.rows(); }
  SortedTable::Partition& Shown() { return shown_.Find(key_[0]); }

  void Open() {
    sorted_rows_.Probe(key_, entries_);
    partition_.entry = entries_[0];
    if (spec_.calls().empty()) return;
    accumulators_.Probe(key_, entries_);
    partition_.accumulators = entries_[0];
  }

  void Store() {
    output_.Emit(*this);
    if (rows().size() == 0) {
      sorted_rows_.Erase(*partition_.entry);
      if (partition_.accumulators != nullptr) accumulators_.Erase(*partition_.accumulators);
    } else {
      sorted_rows_.Put(*partition_.entry);
      if (partition_.accumulators != nullptr) accumulators_.Put(*partition_.accumulators);
    }
  }

  void Rebuild() {
    frame_.Reset(partition_);
    output_.Emit(*this);
    rows().Clear();
    rows().generation = context_.store.generation();
    rows().valid_until = shown_.FirstExpiry(Shown());
    EncodedRows sequences;
    EncodedRows shown;
    size_t bytes = 0;
    RowParts parts;
    const auto add_rows = [&] {
      // A shown row begins with the input's.
      parts.Encode({DecodeValues(shown, context_.inputs[0]), shown.size()}, spec_, output_.argument_columns());
      for (size_t row = 0; row < shown.size(); ++row) AddToRows(rows().size(), parts, row, sequences[row]);
      sorted_rows_.Put(*partition_.entry);
      sequences.Clear();
      shown.Clear();
      bytes = 0;
    };
    shown_.Scan(Shown(), "", [&](std::string_view sort_key, std::string_view row) {
      sequences.Add(sort_key.substr(sort_key.size() - KeyedStore::kSequenceBytes));
      shown.Add(row);
      bytes += kBytesBesideShownRow + row.size();
      if (bytes >= kShownBytesBetweenChecks) add_rows();
      return true;
    });
    if (shown.size() > 0) add_rows();
    rows().has_stale_results = rows().size() > 0;
  }

  void AddToRows(size_t position, RowParts& parts, size_t row, std::string_view sequence) {
    rows().Insert(position, parts.Join(row, sequence));
    rows().sequences.Add(parts.Get(row, RowParts::kWhole), sequence);
  }

  void Insert(size_t row) {
    const std::string_view order = parts_.Get(row, RowParts::kOrder);
    const std::string sequence = context_.store.NextSequence();
    const size_t position = rows().UpperBound(RowParts::kOrder, order);
    added_key_.assign(order).append(sequence);
    shown_.Put(Shown(), added_key_, parts_.Get(row, RowParts::kWhole));
    frame_.BeforeInsert(partition_, position);
    AddToRows(position, parts_, row, sequence);
    Recompute(AffectedRows(spec_, rows(), position), position);
    added_key_.clear();
  }

  // A row that is not found has expired.
  void Retract(size_t row) {
    const std::string_view order = parts_.Get(row, RowParts::kOrder);
    const std::string_view input = parts_.Get(row, RowParts::kWhole);
    const std::optional<std::string> sequence = rows().sequences.Take(input, [&](std::string_view each) {
      const std::optional<std::string_view> shown = shown_.Get(Shown(), std::string(order).append(each));
      if (!shown || !shown->starts_with(input)) return false;
      emitter_->Add(RowKind::kDelete, *shown);
      return true;
    });
    if (!sequence) return;
    shown_.Erase(Shown(), std::string(order).append(*sequence));
    const size_t position = rows().Find(order, *sequence);
    CHECK(position < rows().size(), "a row of an OVER has no position");
    AffectedRows affected(spec_, rows(), position);
    affected.CloseGapAt(position);
    frame_.BeforeErase(partition_, position);
    rows().Erase(position);
    Recompute(std::move(affected), position);
  }

  void Recompute(AffectedRows affected, size_t changed) {
    if (std::exchange(rows().has_stale_results, false)) affected = AffectedRows({0, rows().size()});
    size_t most_rows = kRowsOfFirstPiece;
    for (RowRange range = affected.From(0); !range.empty(); range = affected.From(range.end)) {
      range.end = ComputePiece({range.begin, std::min(range.end, range.begin + most_rows)});
      most_rows = std::min(2 * most_rows, kMostRowsOfPiece);
      // Before the change, a frame that ends some rows ahead has lost or gained its last row too.
      if (frame_.has_converged() && (range.end > changed || !spec_.end().has_rows_ahead())) {
        affected.SkipAggregatesBefore(rows().size());
      } else if (is_last_row_unchanged_) {
        affected.SkipAggregatesBefore(PastRowsOfSameFrame(spec_, rows(), range.end - 1));
      }
      YieldIfDue();
    }
    frame_.FinishChange(partition_);
  }

  // Returns the end of the rows that it has computed, which is earlier than the range's if they are wide.
  size_t ComputePiece(RowRange range) {
    const RowRange peers = rows().PeersOf(range.begin);
    RowPlace place{range.begin, peers.begin + 1, rows().DenseRankAt(range.begin), peers.end, rows().size()};
    RowRange frame;
    for (; place.index < range.end && shown_bytes_ < kShownBytesBetweenChecks; ++place.index) {
      if (place.index >= place.past_peers) {
        place.rank = place.index + 1;
        ++place.dense_rank;
        place.past_peers = rows().PeersOf(place.index).end;
      }
      if (partition_.accumulators != nullptr) {
        frame = FrameOf(spec_, rows(), place.index, frame);
        frame_.MoveTo(partition_, frame);
      }
      AddRow(place);
    }
    output_.Emit(*this);
    if (std::exchange(has_missed_row_, false)) is_last_row_unchanged_ = false;
    return place.index;
  }

  void AddRow(const RowPlace& place) {
    std::string sort_key = rows().SortKey(place.index);
    const std::optional<std::string_view> shown = shown_.Get(Shown(), sort_key);
    if (!shown) {
      // Compaction has found the row expired since this batch began. The next change builds the partition again.
      has_missed_row_ = true;
      return;
    }
    shown_bytes_ += kBytesBesideShownRow + shown->size();
    awaited_.push_back({std::move(sort_key), std::string(*shown)});
    output_.AddNeighbours(place.index, rows().size(),
                          [&](uint64_t position) { return rows().Part(position, RowParts::kArguments); });
    output_.AddRow(*shown, place, *this);
  }

  // Takes the results of the first rows that are awaited.
  void Emit(const ChangeBatch& batch) override {
    EncodeValues(batch.columns, batch.rows, results_);
    for (size_t row = 0; row < batch.rows; ++row, awaited_.pop_front()) {
      const auto& [sort_key, shown] = awaited_.front();
      is_last_row_unchanged_ = results_[row] == shown;
      if (is_last_row_unchanged_) continue;
      const bool is_new = sort_key == added_key_;
      if (!is_new && spec_.emit_update_before()) emitter_->Add(RowKind::kUpdateBefore, shown);
      emitter_->Add(is_new ? RowKind::kInsert : RowKind::kUpdateAfter, results_[row]);
      shown_.Put(Shown(), sort_key, results_[row]);
    }
  }

  // One change may update a partition that is larger than memory.
  void YieldIfDue() {
    if (shown_bytes_ < kShownBytesBetweenChecks) return;
    shown_bytes_ = 0;
    context_.store.YieldExcept({&sorted_rows_, &accumulators_});
  }

  const pb::OverSpec spec_;
  const OperatorContext& context_;
  const std::vector<Type> types_;
  const std::vector<uint32_t> partition_columns_;
  AggregateCalls calls_;
  ObjectCodec<SortedRows> codec_;
  EntryTable sorted_rows_;
  EntryTable accumulators_;
  SortedTable shown_;
  OverOutput output_;
  MovingFrame frame_;

  // Of the batch.
  EncodedRows keys_;
  RowParts parts_;
  std::optional<RowEmitter> emitter_;
  size_t shown_bytes_ = 0;  // Since the budget was last looked at.

  // Of the change in hand.
  EncodedRows key_;
  std::vector<Entry*> entries_;
  MovingFrame::Partition partition_;
  std::string added_key_;
  std::deque<Awaited> awaited_;
  EncodedRows results_;
  bool is_last_row_unchanged_ = false;
  bool has_missed_row_ = false;
};

}  // namespace

std::unique_ptr<Operator> MakeUnorderedOver(const pb::OverSpec& spec, const OperatorContext& context) {
  return std::make_unique<UnorderedOver>(spec, context);
}

}  // namespace millrace
