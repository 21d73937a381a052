#include "proto/convert.h"
#include "proto/operators/window.pb.h"
#include "state/keyed_store.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/join/row_pairs.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/window_clock.h"

// Left rows wait until the watermark has reached their time, when every version up to it is known. A version is dropped
// once the watermark has reached a later one.
namespace millrace {
namespace {

class TemporalJoin final : public Operator {
 public:
  TemporalJoin(const pb::TemporalJoinSpec& spec, const OperatorContext& context)
      : spec_(spec),
        context_(context),
        nulls_(EncodeNulls(context.inputs[1])),
        waiting_(context.store, context.store.TakeSpec(pb::TABLE_LEFT_ROWS, {MigrateWaitingRow})),
        versions_(context.store, context.store.TakeSpec(pb::TABLE_RIGHT_ROWS, MigrateValues(1))),
        replacements_(context.store, context.store.TakeSpec(pb::TABLE_RIGHT_TIMERS)),
        pairs_(context, spec.has_condition() ? FromProto(spec.condition()) : nullptr),
        last_watermark_(context.eval.watermark) {}

  void Process(Port port, const ChangeBatch& batch, Output&) override {
    const pb::TemporalJoinSpec::Side& side = port == 0 ? spec_.left() : spec_.right();
    const std::vector<ColumnPtr> key_columns = batch.Select(FromProto(side.keys()));
    ReadEventTimes(*batch.columns[side.time()], times_);
    EncodeKeys(key_columns, batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
    for (size_t row = 0; row < batch.rows; ++row) {
      const KeyGroup group = context_.store.key_groups().OfHash(HashBytes(keys_[row]));
      if (port == 0) {
        AddWaiting(group, row, batch.kind(row));
      } else if (std::none_of(key_columns.begin(), key_columns.end(), [&](auto& key) { return key->IsNull(row); })) {
        AddVersion(group, row, batch.kind(row));
      }
    }
  }

  Watermark AdvanceTime(Watermark watermark, Output& out) override {
    for (TimeQueue::DueItems due; !(due = waiting_.TakeDue(watermark.millis())).empty();) {
      size_t found = 0;
      for (const TimeQueue::Item& row : due) {
        found += LookUp(row);
        if (pairs_.IsFull()) EmitPairs(out);
        context_.store.YieldIfDue();
      }
      context_.counters.join_probes += due.size();
      context_.counters.join_candidates += found;
    }
    EmitPairs(out);
    for (TimeQueue::DueItems due; !(due = replacements_.TakeDue(watermark.millis())).empty();) {
      for (const TimeQueue::Item& version : due) {
        if (!HasLaterTimer(version, watermark)) DropVersionsBefore(version);
      }
    }
    last_watermark_ = watermark;
    return watermark;
  }

 private:
  // The newest version sorts first. Its value is a flag and the row, or nothing for a deletion.
  static std::string VersionKey(int64_t time) { return TimeKey(~time); }

  void AddWaiting(KeyGroup group, size_t row, RowKind kind) {
    scratch_.Clear();
    scratch_.AppendFixed(kind);
    scratch_.AppendSized(keys_[row]);
    scratch_.Append(values_[row]);
    waiting_.Put(group, times_[row], context_.store.NextSequence(), scratch_.view());
  }

  static void MigrateWaitingRow(const ColumnMap& map, std::string&, std::string& value) {
    ByteReader in(value);
    in.ReadFixed<RowKind>();
    in.ReadSized();
    value = value.substr(0, value.size() - in.rest().size()) + MigrateRow(map, in.rest());
  }

  void AddVersion(KeyGroup group, size_t row, RowKind kind) {
    if (kind == RowKind::kUpdateBefore && !spec_.update_before_deletes()) return;
    scratch_.Clear();
    if (!IsRetraction(kind)) {
      scratch_.Append('\1');
      scratch_.Append(values_[row]);
    }
    versions_.Put(versions_.Find(keys_[row], group), VersionKey(times_[row]), scratch_.view());
    replacements_.Put(group, times_[row], keys_[row]);
  }

  // Returns whether the row has a version.
  bool LookUp(const TimeQueue::Item& waiting) {
    ByteReader in(waiting.value);
    const auto kind = in.ReadFixed<RowKind>();
    bool found = false;
    if (SortedTable::Partition* versions = versions_.FindUnlessEmpty(in.ReadSized())) {
      versions_.Scan(*versions, VersionKey(waiting.time), [&](std::string_view, std::string_view version) {
        found = !version.empty();
        if (found) pairs_.Add(in.rest(), version.substr(1));
        return false;
      });
    }
    if (!found && !spec_.pads()) return false;
    if (!found) pairs_.Add(in.rest(), nulls_);
    kinds_.push_back(kind);
    return found;
  }

  void EmitPairs(Output& out) {
    if (kinds_.empty()) return;
    auto [all, passed] = pairs_.Test();
    context_.counters.join_matches += passed.size();
    all.kinds = std::exchange(kinds_, {});
    if (passed.size() == all.rows) return out.Emit(all);
    if (!spec_.pads()) return out.Emit(all.Gather(passed));
    std::vector<uint32_t> partners(all.rows, kNoRow);
    for (const uint32_t row : passed) partners[row] = row;
    for (size_t i = context_.inputs[0].size(); i < all.columns.size(); ++i)
      all.columns[i] = Gather(*all.columns[i], partners);
    out.Emit(all);
  }

  // Whether the timer of a later version of the key is due too. That one drops all the earlier versions in one scan,
  // whereas a scan for each would walk over the tombstones of those before it.
  bool HasLaterTimer(const TimeQueue::Item& version, Watermark watermark) {
    int64_t newest = version.time;
    versions_.Scan(versions_.Find(version.key, version.group), VersionKey(watermark.millis()),
                   [&](std::string_view sort_key, std::string_view) {
                     newest = ~TimeOfKey(sort_key);
                     return false;
                   });
    return newest > version.time && newest > last_watermark_;
  }

  void DropVersionsBefore(const TimeQueue::Item& version) {
    const std::string newest = VersionKey(version.time);
    std::vector<std::string> dropped;
    do {
      context_.store.YieldIfDue();
      SortedTable::Partition& partition = versions_.Find(version.key, version.group);
      const std::string from = dropped.empty() ? newest : dropped.back();
      dropped.clear();
      versions_.Scan(partition, from, [&](std::string_view sort_key, std::string_view value) {
        if (sort_key != newest || value.empty()) dropped.emplace_back(sort_key);
        return dropped.size() < kBatchRows;
      });
      for (const std::string& sort_key : dropped) versions_.Erase(partition, sort_key);
    } while (dropped.size() == kBatchRows);
  }

  const pb::TemporalJoinSpec spec_;
  const OperatorContext& context_;
  const std::string nulls_;
  TimeQueue waiting_;
  SortedTable versions_;
  TimeQueue replacements_;
  RowPairs pairs_;
  Watermark last_watermark_;  // The timers up to it have fired.
  std::vector<RowKind> kinds_;

  std::vector<int64_t> times_;
  EncodedRows keys_;
  EncodedRows values_;
  Buffer scratch_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::TemporalJoinSpec& spec, const OperatorContext& context) {
  return std::make_unique<TemporalJoin>(spec, context);
}

const OperatorRegistration<pb::TemporalJoinSpec> kTemporalJoinRegistration(MakeOperator);

}  // namespace millrace
