// Under ON CONFLICT DO NOTHING an update keeps its row's age, unless it moves the row to another key. Only before the
// exchange does the -U of such an update still precede its +U, so moves are marked here. By the first column:
//
//   -U(lamp, 1) +U(lamp, 2)    gives    -U(lamp, 1) +U(lamp, 2)
//   -U(lamp, 2) +U(vase, 2)    gives    -D(lamp, 2) +I(vase, 2)
//
// A -U that ends a batch is passed on as it is, and remembered until the next change.

#include <algorithm>
#include <set>

#include "proto/convert.h"
#include "proto/operators/changelog.pb.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

class MarkMoves final : public Operator {
 public:
  MarkMoves(const pb::MarkMovesSpec& spec, const OperatorContext& context)
      : key_columns_(FromProto(spec.keys())), identity_columns_(FromProto(spec.identity())) {
    for (const std::string& snapshot : context.restored) {
      for (ByteReader in(snapshot); !in.AtEnd();) {
        unpaired_.insert({.identity = std::string(in.ReadSized()), .key = std::string(in.ReadSized())});
      }
    }
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    if (batch.rows == 0) return;
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeKeys(batch.Select(identity_columns_), batch.rows, identities_);
    ChangeBatch marked = batch;
    if (batch.kind(0) == RowKind::kUpdateAfter && MovesUnpairedRow()) marked.kinds[0] = RowKind::kInsert;
    for (size_t row = 1; row < batch.rows; ++row) {
      const bool is_update = batch.kind(row - 1) == RowKind::kUpdateBefore &&
                             batch.kind(row) == RowKind::kUpdateAfter && identities_[row - 1] == identities_[row];
      if (!is_update || keys_[row - 1] == keys_[row]) continue;
      marked.kinds[row - 1] = RowKind::kDelete;
      marked.kinds[row] = RowKind::kInsert;
    }
    unpaired_.clear();
    if (const size_t last = batch.rows - 1; batch.kind(last) == RowKind::kUpdateBefore) {
      unpaired_.insert({.identity = std::string(identities_[last]), .key = std::string(keys_[last])});
    }
    out.Emit(marked);
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    if (unpaired_.empty()) return std::nullopt;
    Buffer snapshot;
    for (const OldRow& old_row : unpaired_) {
      snapshot.AppendSized(old_row.identity);
      snapshot.AppendSized(old_row.key);
    }
    return std::string(snapshot.view());
  }

 private:
  struct OldRow {
    auto operator<=>(const OldRow&) const = default;

    std::string identity;
    std::string key;
  };

  // Whether the batch's first row belongs to a -U of another key.
  bool MovesUnpairedRow() const {
    const auto is_same_row = [&](const OldRow& old_row) { return old_row.identity == identities_[0]; };
    const auto stays = [&](const OldRow& old_row) { return is_same_row(old_row) && old_row.key == keys_[0]; };
    return std::ranges::any_of(unpaired_, is_same_row) && std::ranges::none_of(unpaired_, stays);
  }

  const std::vector<uint32_t> key_columns_;
  const std::vector<uint32_t> identity_columns_;
  std::set<OldRow> unpaired_;  // The -U that ended the last batch. After a restore, that of each subtask.
  EncodedRows keys_;
  EncodedRows identities_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::MarkMovesSpec& spec, const OperatorContext& context) {
  return std::make_unique<MarkMoves>(spec, context);
}

const OperatorRegistration<pb::MarkMovesSpec> kMarkMovesRegistration(MakeOperator);

}  // namespace millrace
