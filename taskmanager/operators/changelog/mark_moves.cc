// Under ON CONFLICT DO NOTHING an update keeps its row's age, unless it moves the row to another key. Only before the
// exchange does the -U of such an update still precede its +U, so moves are marked here. By the first column:
//
//   -U(lamp, 1) +U(lamp, 2)    gives    -U(lamp, 1) +U(lamp, 2)
//   -U(lamp, 2) +U(vase, 2)    gives    -D(lamp, 2) +I(vase, 2)
//
// After a join or an UNNEST, several -U come before their +U. A +U stays in place if any of them has its key:
//
//   -U(lamp, 1) -U(vase, 1) +U(lamp, 2) +U(bowl, 2)    gives    -U(lamp, 1) -D(vase, 1) +U(lamp, 2) +I(bowl, 2)
//
// A -U whose +U is still to come when the batch ends is passed on as it is, and remembered for the next batch.

#include <map>
#include <utility>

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
        AddOldRow({.identity = std::string(in.ReadSized()), .key = std::string(in.ReadSized())}, kNoRow);
      }
    }
  }

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    if (batch.rows == 0) return;
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    EncodeKeys(batch.Select(identity_columns_), batch.rows, identities_);
    ChangeBatch marked = batch;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (batch.kind(row) == RowKind::kUpdateAfter) {
        PairNewRow(row, marked);
      } else if (batch.kind(row) == RowKind::kUpdateBefore) {
        if (run_.new_rows > 0) EndRun(marked);
        AddOldRow(PlaceOf(row), row);
      } else {
        EndRun(marked);
      }
    }
    if (run_.new_rows >= run_.old_rows) EndRun(marked);
    CarryRunOver();
    out.Emit(marked);
  }

  std::optional<std::string> Snapshot(CheckpointId) override {
    if (run_.unpaired.empty()) return std::nullopt;
    Buffer snapshot;
    for (const auto& [place, row] : run_.unpaired) {
      snapshot.AppendSized(place.identity);
      snapshot.AppendSized(place.key);
    }
    return std::string(snapshot.view());
  }

 private:
  struct RowPlace {
    auto operator<=>(const RowPlace&) const = default;

    std::string identity;
    std::string key;
  };

  // Some -U in a row, and the +U that follow them.
  struct Run {
    std::multimap<RowPlace, uint32_t> unpaired;  // Each -U with its row in this batch, or kNoRow.
    std::map<std::string, bool> has_moved;       // By the identities of the -U.
    size_t old_rows = 0;
    size_t new_rows = 0;
  };

  RowPlace PlaceOf(uint32_t row) const { return {std::string(identities_[row]), std::string(keys_[row])}; }

  void AddOldRow(RowPlace place, uint32_t row) {
    run_.has_moved.try_emplace(place.identity, false);
    run_.unpaired.emplace(std::move(place), row);
    ++run_.old_rows;
  }

  void PairNewRow(uint32_t row, ChangeBatch& marked) {
    ++run_.new_rows;
    const RowPlace place = PlaceOf(row);
    if (const auto old_row = run_.unpaired.find(place); old_row != run_.unpaired.end()) {
      run_.unpaired.erase(old_row);
    } else if (const auto identity = run_.has_moved.find(place.identity); identity != run_.has_moved.end()) {
      identity->second = true;
      marked.kinds[row] = RowKind::kInsert;
    }
  }

  void EndRun(ChangeBatch& marked) {
    for (const auto& [place, row] : run_.unpaired) {
      if (row != kNoRow && run_.has_moved.at(place.identity)) marked.kinds[row] = RowKind::kDelete;
    }
    run_ = {};
  }

  // A filter may drop every +U for long, so only the -U of the last batch wait for theirs.
  void CarryRunOver() {
    const Run unfinished = std::exchange(run_, {});
    for (const auto& [place, row] : unfinished.unpaired) {
      if (row != kNoRow) AddOldRow(place, kNoRow);
    }
  }

  const std::vector<uint32_t> key_columns_;
  const std::vector<uint32_t> identity_columns_;
  Run run_;  // After a restore, it has the -U that waited in each subtask.
  EncodedRows keys_;
  EncodedRows identities_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::MarkMovesSpec& spec, const OperatorContext& context) {
  return std::make_unique<MarkMoves>(spec, context);
}

const OperatorRegistration<pb::MarkMovesSpec> kMarkMovesRegistration(MakeOperator);

}  // namespace millrace
