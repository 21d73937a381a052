// Top-N and deduplication. Each partition's leaders are one entry. Where the input retracts, the other rows wait in
// a sorted reserve. One row can move any number of ties between the two, so such a move may emit and evict as it goes.

#include <fmt/format.h>

#include "core/time/datetime.h"
#include "functions/evaluator.h"
#include "state/keyed_store.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "taskmanager/operators/aggregate/bundle.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/ordered/ordered_operator.h"
#include "taskmanager/operators/rank/rank_changes.h"
#include "taskmanager/operators/window/window_clock.h"

namespace millrace {
namespace {

using Spec = pb::TopNSpec;

// A bundle ends early once one partition has so many edits, since each costs as much as there are.
constexpr size_t kMostLeaderEdits = 1024;
// A retraction may compare its row with so many ties, and with as many more as earlier ones have left unused, up to a
// bound. If that is not enough, the partition is given an index, which makes each of its changes dearer.
constexpr size_t kComparisonsPerRetraction = 24;
constexpr size_t kMostSavedComparisons = 512;
// The budget is looked at whenever about so many bytes of ties have moved.
constexpr size_t kMovedBytesBetweenChecks = 256 << 10;
constexpr size_t kBytesBesideMovedRow = 128;

class TopN final : public Operator {
 public:
  TopN(const Spec& spec, const OperatorContext& context)
      : spec_(spec),
        context_(context),
        partition_(FromProto(spec.partition())),
        order_(FromProto(spec.keys())),
        leaders_(context.store, context.store.TakeSpec(pb::TABLE_LEADERS, Leaders::MigrateRows()), codec_),
        bounds_(spec.bundle_rows(), Millis(spec.bundle_millis()), context.clock) {
    if (spec.input_retracts()) {
      reserve_.emplace(context.store, context.store.TakeSpec(pb::TABLE_RESERVE, MigrateValues()));
    }
    if (spec.emit() == Spec::AT_WINDOW_END) {
      window_ends_.emplace(context.store, context.store.TakeSpec(pb::TABLE_TIMERS));
    }
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    bounds_.Feed(batch, [&](const ChangeBatch& piece) { Add(piece, out); }, [&] { Flush(out); });
  }

  void Flush(Output& out) override {
    bounds_.Restart();
    RankChanges changes(spec_, context_, out);
    Commit(changes);
    changes.Finish();
  }

  Watermark AdvanceTime(Watermark watermark, Output& out) override {
    Flush(out);
    if (!window_ends_) return watermark;
    for (auto due = window_ends_->TakeDue(watermark.millis()); !due.empty();
         due = window_ends_->TakeDue(watermark.millis())) {
      leaders_.Probe(KeysOf(due), entries_);
      EmitFinal(entries_, out);
      for (Entry* entry : entries_) leaders_.Erase(*entry);
    }
    return watermark;
  }

  WallTime NextWakeUp() const override { return bounds_.deadline(); }
  void WakeUp(WallTime, Output& out) override { Flush(out); }

  void EndOfInput(Output& out) override {
    if (spec_.emit() == Spec::AT_END) leaders_.Scan([&](std::span<Entry* const> all) { EmitFinal(all, out); });
  }

 private:
  struct Touched {
    Entry* entry = nullptr;
    LeaderEdits edits;
  };

  void Add(const ChangeBatch& batch, Output& out) {
    EncodeKeys(batch.Select(partition_), batch.rows, keys_);
    EncodeKeys(batch.Select(order_.columns), batch.rows, orders_, order_.orders);
    EncodeValues(batch.columns, batch.rows, values_);
    leaders_.Probe(keys_, entries_);
    RankChanges changes(spec_, context_, out);
    most_edited_bytes_ = context_.store.buffer_bytes();
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry& entry = *entries_[row];
      if (window_ends_ && !AwaitWindowEnd(batch, row, entry)) continue;
      if (IsRetraction(batch.kind(row))) {
        Retract(entry, orders_[row], values_[row], changes);
      } else {
        Insert(entry, orders_[row], values_[row], changes);
      }
      if (spec_.emit() != Spec::EACH_BUNDLE || HasManyEdits(entry)) Commit(changes);
    }
    changes.Finish();
  }

  // Returns false for a row whose window has been emitted.
  bool AwaitWindowEnd(const ChangeBatch& batch, size_t row, const Entry& entry) {
    if (entry.exists()) return true;
    const WindowClock clock(spec_.window_is_local(), context_.eval.zone);
    const int64_t deadline = clock.Deadline(GetTimestamp(*batch.columns[spec_.window_end()], row).ToMillis());
    const bool is_late = deadline <= context_.eval.watermark;
    if (is_late) {
      context_.DropLate(0, batch, row);
    } else {
      window_ends_->Put(entry.group(), deadline, entry.key());
    }
    return !is_late;
  }

  bool EmitsAsItGoes() const { return spec_.emit() == Spec::EACH_ROW || spec_.emit() == Spec::EACH_BUNDLE; }

  // Whether a row that sorts after all the leaders is within the limit.
  bool FitsAfter(const Leaders& leaders, std::string_view order) const {
    if (leaders.size() < spec_.limit()) return true;
    if (spec_.rank() == Spec::ROW_NUMBER || leaders.empty()) return false;
    if (leaders.back().order == order) return true;
    return spec_.rank() == Spec::DENSE_RANK && leaders.OrdersBefore(leaders.size()) < spec_.limit();
  }

  // Whether a row that is inserted there would be the first of its order. Only DENSE_RANK needs to know.
  bool HasNewOrder(const Leaders& leaders, size_t position, std::string_view order) const {
    return spec_.rank() == Spec::DENSE_RANK && (position == 0 || leaders[position - 1].order != order);
  }

  // How many leaders stay within the limit, if a row is inserted at the position. Only those of the last rank can go.
  size_t CountThatStay(const Leaders& leaders, size_t position, std::string_view order) const {
    const size_t size = leaders.size();
    if (position == size || size < spec_.limit()) return size;
    if (spec_.rank() == Spec::ROW_NUMBER) return size - 1;
    if (spec_.rank() == Spec::DENSE_RANK && !HasNewOrder(leaders, position, order)) return size;
    if (RankAt(leaders, size - 1, spec_.rank()) < spec_.limit()) return size;
    return leaders.FirstTie(std::string(leaders.back().order));
  }

  void Insert(Entry& entry, std::string_view order, std::string_view row, RankChanges& changes) {
    const std::string sequence = reserve_ ? context_.store.NextSequence() : "";
    const Candidate candidate{order, sequence, row};
    const auto& leaders = entry.As<Leaders>();
    const size_t position = spec_.later_row_wins() ? leaders.FirstTie(order) : leaders.PastTies(order);
    if (position < leaders.size() || FitsAfter(leaders, order)) {
      for (const size_t staying = CountThatStay(leaders, position, order); leaders.size() > staying;) {
        AfterMoveOfTie(entry, Demote(entry), changes);
      }
      AddLeader(entry, position, candidate);
    } else if (reserve_) {
      reserve_->Put(ReserveOf(entry), candidate.SortKey(), row);
      // The leaders must live as long as the reserve, or a new row would lead while better ones wait there.
      if (spec_.ttl_millis() > 0) Touch(entry);
    }
    if (ContentIndex* index = IndexOf(entry)) index->Add(row, sequence);
  }

  void AddLeader(Entry& entry, size_t position, const Candidate& candidate) {
    auto& leaders = entry.As<Leaders>();
    Touched& touched = Touch(entry);
    if (EmitsAsItGoes()) touched.edits.NoteInsert(position);
    leaders.Insert(position, candidate, HasNewOrder(leaders, position, candidate.order));
    edited_bytes_ += candidate.row.size();
  }

  void RemoveLeader(Entry& entry, size_t position) {
    auto& leaders = entry.As<Leaders>();
    Touched& touched = Touch(entry);
    if (EmitsAsItGoes()) {
      const Candidate removed = leaders[position];
      const size_t dropped_before = touched.edits.dropped_count();
      touched.edits.NoteRemove(position, removed);
      if (touched.edits.dropped_count() > dropped_before) {
        edited_bytes_ += removed.row.size();
      } else {
        edited_bytes_ -= removed.row.size();  // It was added since the last commit.
      }
    }
    leaders.Remove(position);
  }

  // Returns the size of the row.
  size_t Demote(Entry& entry) {
    const auto& leaders = entry.As<Leaders>();
    const Candidate last = leaders.back();
    if (reserve_) reserve_->Put(ReserveOf(entry), last.SortKey(), last.row);
    RemoveLeader(entry, leaders.size() - 1);
    return last.row.size();
  }

  void Promote(Entry& entry, RankChanges& changes) {
    const auto& leaders = entry.As<Leaders>();
    while (spec_.rank() != Spec::ROW_NUMBER || leaders.size() < spec_.limit()) {
      // All that is in the reserve sorts after the leaders.
      const auto next = reserve_->First(ReserveOf(entry), leaders.empty() ? "" : leaders.back().SortKey());
      if (!next) return;
      const Candidate candidate = OfReserve(next->sort_key, next->value);
      if (!FitsAfter(leaders, candidate.order)) return;
      AddLeader(entry, leaders.size(), candidate);
      reserve_->Erase(ReserveOf(entry), next->sort_key);
      AfterMoveOfTie(entry, candidate.row.size(), changes);
    }
  }

  static Candidate OfReserve(std::string_view sort_key, std::string_view row) {
    const size_t order_size = sort_key.size() - KeyedStore::kSequenceBytes;
    return {sort_key.substr(0, order_size), sort_key.substr(order_size), row};
  }

  bool HasManyEdits(const Entry& entry) const {
    return edited_bytes_ > most_edited_bytes_ ||
           (entry.mark != kNoRow && touched_[entry.mark].edits.edits().size() >= kMostLeaderEdits);
  }

  // It may emit, and evict the reserve. ROW_NUMBER moves one row at most, and its changes by rank must not be emitted
  // in the middle.
  void AfterMoveOfTie(const Entry& entry, size_t bytes, RankChanges& changes) {
    if (spec_.rank() != Spec::ROW_NUMBER && HasManyEdits(entry)) Commit(changes);
    moved_bytes_ += kBytesBesideMovedRow + bytes;
    if (moved_bytes_ < kMovedBytesBetweenChecks) return;
    moved_bytes_ = 0;
    context_.store.YieldExcept({&leaders_});
  }

  // A row that is not found has expired.
  void Retract(Entry& entry, std::string_view order, std::string_view row, RankChanges& changes) {
    const std::optional<std::string> sequence = FindSequence(entry, order, row);
    if (!sequence) return;
    const auto& leaders = entry.As<Leaders>();
    if (const size_t position = leaders.Find(order, *sequence); position < leaders.size()) {
      RemoveLeader(entry, position);
      Promote(entry, changes);
    } else {
      reserve_->Erase(ReserveOf(entry), Candidate{order, *sequence}.SortKey());
    }
  }

  // The sequence of the oldest row that is equal. It takes that row out of the index.
  std::optional<std::string> FindSequence(Entry& entry, std::string_view order, std::string_view row) {
    const auto& leaders = entry.As<Leaders>();
    ContentIndex* index = IndexOf(entry);
    if (index == nullptr) {
      std::optional<std::string> found;
      comparisons_left_ = std::min(comparisons_left_ + kComparisonsPerRetraction, kMostSavedComparisons);
      const auto goes_on_after = [&](const Candidate& candidate) {
        if (candidate.order != order) return false;
        if (candidate.row == row) found = candidate.sequence;
        return !found && --comparisons_left_ > 0;
      };
      size_t position = leaders.FirstTie(order);
      while (position < leaders.size() && goes_on_after(leaders[position])) ++position;
      if (position == leaders.size()) {
        reserve_->Scan(ReserveOf(entry), order, [&](std::string_view sort_key, std::string_view stored) {
          return goes_on_after(OfReserve(sort_key, stored));
        });
      }
      if (comparisons_left_ > 0) return found;
      index = &BuildIndex(entry);
    }
    return index->Take(row, [&](std::string_view sequence) {
      const size_t position = leaders.Find(order, sequence);
      if (position < leaders.size()) return leaders[position].row == row;
      return reserve_->Get(ReserveOf(entry), Candidate{order, sequence}.SortKey()) == row;
    });
  }

  // The partition's index, if it has one that is of use, for a caller that will change it. Rows expire from the reserve
  // unseen, so under a TTL an index is given up before it has gathered many of those.
  ContentIndex* IndexOf(Entry& entry) {
    std::unique_ptr<Leaders::RowIndex>& index = entry.As<Leaders>().index();
    if (!index) return nullptr;
    Touch(entry);
    const bool is_old = spec_.ttl_millis() > 0 && index->built + Millis(spec_.ttl_millis()) <= context_.clock.Now();
    if (!is_old && index->generation == context_.store.generation()) return &index->sequences;
    index->sequences.list().Clear();
    index.reset();
    return nullptr;
  }

  ContentIndex& BuildIndex(Entry& entry) {
    auto& leaders = entry.As<Leaders>();
    Touch(entry);
    leaders.index() = std::make_unique<Leaders::RowIndex>(
        Leaders::RowIndex{.generation = context_.store.generation(), .built = context_.clock.Now()});
    ContentIndex& index = leaders.index()->sequences;
    const auto add = [&](const Candidate& candidate) {
      index.Add(candidate.row, candidate.sequence);
      // From then on the index can spill.
      if (index.list().is_paged() && !index.list().is_stored()) leaders_.Put(entry);
      return true;
    };
    for (size_t position = 0; position < leaders.size(); ++position) add(leaders[position]);
    reserve_->Scan(ReserveOf(entry), "", [&](std::string_view sort_key, std::string_view stored) {
      return add(OfReserve(sort_key, stored));
    });
    return index;
  }

  SortedTable::Partition& ReserveOf(const Entry& entry) { return reserve_->Find(entry.key(), entry.group()); }

  Touched& Touch(Entry& entry) {
    if (entry.mark == kNoRow) {
      entry.mark = touched_count_++;
      if (touched_.size() < touched_count_) touched_.emplace_back();
      touched_[entry.mark].entry = &entry;
    }
    return touched_[entry.mark];
  }

  void Commit(RankChanges& changes) {
    edited_bytes_ = 0;
    for (auto& [entry, edits] : std::span(touched_).first(std::exchange(touched_count_, 0))) {
      auto& leaders = entry->As<Leaders>();
      changes.Add(leaders, edits);
      edits.Clear();
      entry->mark = kNoRow;
      if (leaders.empty()) {
        leaders_.Erase(*entry);
      } else {
        leaders_.Put(*entry);
      }
    }
  }

  void EmitFinal(std::span<Entry* const> entries, Output& out) {
    RankChanges changes(spec_, context_, out);
    for (Entry* entry : entries) changes.AddAll(entry->As<Leaders>());
    changes.Finish();
  }

  const Spec spec_;
  const OperatorContext& context_;
  const std::vector<uint32_t> partition_;
  const SortKeys order_;
  ObjectCodec<Leaders> codec_;
  EntryTable leaders_;
  std::optional<SortedTable> reserve_;
  std::optional<TimeQueue> window_ends_;
  BundleBounds bounds_;

  std::vector<Touched> touched_;  // Elements past touched_count_ are kept only for their capacity.
  uint32_t touched_count_ = 0;
  size_t edited_bytes_ = 0;  // Of the rows that are new or gone in all touched partitions. No table counts them yet.
  size_t most_edited_bytes_ = 0;
  size_t moved_bytes_ = 0;  // Since the budget was last looked at.
  size_t comparisons_left_ = kMostSavedComparisons;
  EncodedRows keys_;
  EncodedRows orders_;
  EncodedRows values_;
  std::vector<Entry*> entries_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const Spec& spec, const OperatorContext& context) {
  return std::make_unique<TopN>(spec, context);
}

const OperatorRegistration<Spec> kTopNRegistration(MakeOperator);

}  // namespace millrace
