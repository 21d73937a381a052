#pragma once

#include <span>
#include <vector>

#include "proto/operators/join.pb.h"
#include "taskmanager/operators/join/join_side.h"

namespace millrace {

// Makes the changes of a join's input retract the very rows that the join has stored, which it finds by their key.
class KeyedChanges {
 public:
  // Requires a side with `upsert_key` or `takes_upserts`.
  KeyedChanges(const pb::JoinSpec::Side& side, std::vector<Field> columns);

  // Gives the changes in pieces, since a narrow delete may stand for a wide row. `apply` must apply each to `stored`.
  void Resolve(const ChangeBatch& batch, JoinSide& stored, absl::FunctionRef<void(const ChangeBatch&)> apply);

 private:
  // Both go from the row `begin` until they have a piece, and return the row at which they have stopped.
  size_t ResolveUpserts(const ChangeBatch& batch, size_t begin, JoinSide& stored);
  size_t ResolveRetractions(const ChangeBatch& batch, size_t begin, JoinSide& stored);
  void Add(RowKind kind, std::string_view row);

  const pb::JoinSpec::Side side_;
  const std::vector<Field> columns_;
  const std::vector<Type> types_;
  EncodedRows keys_;
  EncodedRows values_;
  EncodedRows resolved_;
  size_t resolved_bytes_ = 0;
  std::vector<RowKind> kinds_;
};

}  // namespace millrace
