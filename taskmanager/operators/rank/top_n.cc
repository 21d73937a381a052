// Top-N and deduplication. Each partition's leaders are one entry. Where the input retracts, the other rows wait in
// a sorted reserve.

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

void MigrateLeaders(const ColumnMap& map, std::string&, std::string& value) {
  Leaders stored;
  ByteReader in(value);
  stored.Load(in);
  Leaders migrated;
  for (const Candidate& candidate : stored.rows()) {
    const size_t position = migrated.rows().size();
    migrated.Insert(position, {candidate.order(), candidate.sort_key().substr(candidate.order().size()),
                               MigrateRow(map, candidate.row())});
    migrated.SetShown(position, candidate.shown);
  }
  Buffer out;
  migrated.Save(out);
  value = out.view();
}

class TopN final : public Operator {
 public:
  TopN(const Spec& spec, const OperatorContext& context)
      : spec_(spec),
        context_(context),
        partition_(FromProto(spec.partition())),
        order_(FromProto(spec.keys())),
        leaders_(context.store, context.store.TakeSpec(pb::TABLE_LEADERS, {MigrateLeaders}), codec_),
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
    std::vector<Candidate> dropped;
  };

  void Add(const ChangeBatch& batch, Output& out) {
    EncodeKeys(batch.Select(partition_), batch.rows, keys_);
    EncodeKeys(batch.Select(order_.columns), batch.rows, orders_, order_.orders);
    EncodeValues(batch.columns, batch.rows, values_);
    leaders_.Probe(keys_, entries_);
    RankChanges changes(spec_, context_, out);
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry& entry = *entries_[row];
      if (window_ends_ && !AwaitWindowEnd(*batch.columns[spec_.window_end()], row, entry)) continue;
      if (IsRetraction(batch.kind(row))) {
        Retract(entry, orders_[row], values_[row]);
      } else {
        Insert(entry, orders_[row], values_[row]);
      }
      if (spec_.emit() != Spec::EACH_BUNDLE) Commit(changes);
    }
    changes.Finish();
  }

  // Returns false for a row whose window has been emitted.
  bool AwaitWindowEnd(const Column& ends, size_t row, const Entry& entry) {
    if (entry.exists()) return true;
    const WindowClock clock(spec_.window_is_local(), context_.eval.zone);
    const int64_t deadline = clock.Deadline(GetTimestamp(ends, row).ToMillis());
    const bool is_late = deadline <= context_.eval.watermark;
    if (is_late) {
      ++context_.counters.late_rows;
    } else {
      window_ends_->Put(entry.group(), deadline, entry.key());
    }
    return !is_late;
  }

  // Whether a row that sorts after all the leaders is within the limit.
  bool FitsAfter(const Leaders& leaders, std::string_view order) const {
    const std::vector<Candidate>& rows = leaders.rows();
    if (rows.size() < spec_.limit() || spec_.rank() == Spec::ROW_NUMBER) return rows.size() < spec_.limit();
    RankCounter ranks(spec_.rank());
    for (const Candidate& candidate : rows) ranks.Next(candidate.order());
    return ranks.Next(order) <= spec_.limit();
  }

  size_t CountWithinLimit(const Leaders& leaders) const {
    const std::vector<Candidate>& rows = leaders.rows();
    if (spec_.rank() == Spec::ROW_NUMBER) return std::min<size_t>(rows.size(), spec_.limit());
    RankCounter ranks(spec_.rank());
    size_t count = 0;
    while (count < rows.size() && ranks.Next(rows[count].order()) <= spec_.limit()) ++count;
    return count;
  }

  void Insert(Entry& entry, std::string_view order, std::string_view row) {
    auto& leaders = entry.As<Leaders>();
    const std::string sequence = reserve_ ? context_.store.NextSequence() : "";
    const size_t position = spec_.later_row_wins() ? leaders.FirstTie(order) : leaders.PastTies(order);
    if (position == leaders.rows().size() && !FitsAfter(leaders, order)) {
      if (!reserve_) return;
      reserve_->Put(ReserveOf(entry), std::string(order) + sequence, row);
      // The leaders must live as long as the reserve, or a new row would lead while better ones wait there.
      if (spec_.ttl_millis() > 0) Touch(entry);
      return;
    }
    Touched& touched = Touch(entry);
    // Making room first keeps a full partition from growing its list for one row.
    if (spec_.rank() == Spec::ROW_NUMBER && leaders.rows().size() == spec_.limit()) Demote(touched);
    leaders.Insert(position, {order, sequence, row});
    for (const size_t kept = CountWithinLimit(leaders); leaders.rows().size() > kept;) Demote(touched);
  }

  void Demote(Touched& touched) {
    auto& leaders = touched.entry->As<Leaders>();
    Candidate last = leaders.Remove(leaders.rows().size() - 1);
    if (reserve_) reserve_->Put(ReserveOf(*touched.entry), last.sort_key(), last.row());
    if (last.shown > 0) touched.dropped.push_back(std::move(last));
  }

  // A row that is not found has expired.
  void Retract(Entry& entry, std::string_view order, std::string_view row) {
    auto& leaders = entry.As<Leaders>();
    for (size_t position = leaders.FirstTie(order), end = leaders.PastTies(order); position < end; ++position) {
      if (leaders.rows()[position].row() != row) continue;
      Touched& touched = Touch(entry);
      if (Candidate gone = leaders.Remove(position); gone.shown > 0) touched.dropped.push_back(std::move(gone));
      return Promote(entry);
    }
    std::string found;
    reserve_->Scan(ReserveOf(entry), order, [&](std::string_view sort_key, std::string_view stored) {
      if (sort_key.starts_with(order) && stored == row) found = sort_key;
      return found.empty() && sort_key.starts_with(order);
    });
    if (!found.empty()) reserve_->Erase(ReserveOf(entry), found);
  }

  void Promote(Entry& entry) {
    auto& leaders = entry.As<Leaders>();
    SortedTable::Partition& reserve = ReserveOf(entry);
    // All that is in the reserve sorts after the leaders, so the scan need not cross what was promoted before.
    while (const auto next = reserve_->First(reserve, leaders.rows().empty() ? "" : leaders.rows().back().sort_key())) {
      const std::string_view sort_key = next->sort_key;
      const std::string_view order = sort_key.substr(0, sort_key.size() - KeyedStore::kSequenceBytes);
      if (!FitsAfter(leaders, order)) return;
      leaders.Insert(leaders.rows().size(), {order, sort_key.substr(order.size()), next->value});
      reserve_->Erase(reserve, sort_key);
    }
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
    for (auto& [entry, dropped] : std::span(touched_).first(std::exchange(touched_count_, 0))) {
      auto& leaders = entry->As<Leaders>();
      if (spec_.emit() == Spec::EACH_ROW || spec_.emit() == Spec::EACH_BUNDLE) changes.Add(leaders, dropped);
      dropped.clear();
      entry->mark = kNoRow;
      if (leaders.rows().empty()) {
        leaders_.Erase(*entry);
      } else {
        leaders_.Put(*entry);
      }
    }
  }

  void EmitFinal(std::span<Entry* const> entries, Output& out) {
    RankChanges changes(spec_, context_, out);
    for (Entry* entry : entries) changes.Add(entry->As<Leaders>(), {});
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
