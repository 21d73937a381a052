// Keeps, for each key of an upsert sink, the row that an edited query gives and the row that the sink's table holds.
// When it is cued, it emits what makes the table equal to the query's result:
//   query (1, a) (2, b)    table (2, x) (3, c)    gives    -D(3, c), and then +U(1, a) +U(2, b)
// The deletes have a cue of their own, and come first, since two keys that differ here may be one key to the sink.

#include <algorithm>

#include "proto/control.pb.h"
#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "state/keyed_store.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

// Both rows are in the value encoding, and empty if they are absent. The query's may have further columns of metadata.
struct BothRows {
  bool IsEqual() const { return !of_table.empty() && of_query.starts_with(of_table); }

  size_t HeapBytes() const { return of_query.capacity() + of_table.capacity(); }

  void Save(Buffer& out) const {
    out.AppendSized(of_query);
    out.AppendSized(of_table);
  }

  void Load(ByteReader& in) {
    of_query = in.ReadSized();
    of_table = in.ReadSized();
  }

  std::string of_query;
  std::string of_table;
};

class Differences final : public Operator {
 public:
  Differences(const pb::DifferencesSpec& spec, const OperatorContext& context)
      : key_columns_(FromProto(spec.keys())),
        context_(context),
        rows_(context.store, context.store.TakeSpec(pb::TABLE_ROWS), codec_) {
    if (!context.restored.empty()) last_step_ = std::ranges::min(context.restored);
  }

  void Process(Port port, const ChangeBatch& batch, Output&) override {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeValues(batch.columns, batch.rows, values_);
    rows_.Probe(keys_, entries_);
    for (size_t row = 0; row < batch.rows; ++row) {
      if (batch.kind(row) == RowKind::kUpdateBefore) continue;
      auto& both = entries_[row]->As<BothRows>();
      (port == 0 ? both.of_query : both.of_table) = batch.kind(row) == RowKind::kDelete ? "" : values_[row];
      if (both.of_query.empty() && both.of_table.empty()) {
        rows_.Erase(*entries_[row]);
      } else {
        rows_.Put(*entries_[row]);
      }
    }
  }

  // The job manager repeats a cue until a checkpoint shows that it has been taken.
  std::optional<std::string> Snapshot(CheckpointId) override { return last_step_; }

  void TakeCue(const pb::Cue& cue, Output& out) override {
    if (std::to_string(cue.differences()) <= last_step_) return;
    last_step_ = std::to_string(cue.differences());
    const std::string null_metadata(context_.inputs[0].size() - context_.inputs[1].size(), '\0');
    RowEmitter emitter(context_.inputs[0], out);
    rows_.Scan([&](std::span<Entry* const> entries) {
      for (Entry* entry : entries) {
        const auto& both = entry->As<BothRows>();
        if (cue.differences() == pb::Cue::DELETES && both.of_query.empty()) {
          emitter.Add(RowKind::kDelete, both.of_table + null_metadata);
        } else if (cue.differences() == pb::Cue::UPSERTS && !both.of_query.empty() && !both.IsEqual()) {
          emitter.Add(RowKind::kUpdateAfter, both.of_query);
        }
      }
    });
    emitter.Finish();
  }

 private:
  const std::vector<uint32_t> key_columns_;
  const OperatorContext& context_;
  ObjectCodec<BothRows> codec_;
  EntryTable rows_;
  std::string last_step_ = std::to_string(pb::Cue::NONE);
  EncodedRows keys_;
  EncodedRows values_;
  std::vector<Entry*> entries_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::DifferencesSpec& spec, const OperatorContext& context) {
  return std::make_unique<Differences>(spec, context);
}

const OperatorRegistration<pb::DifferencesSpec> kDifferencesRegistration(MakeOperator);

}  // namespace millrace
