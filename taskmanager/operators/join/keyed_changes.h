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

  // The result must be applied to `stored` before the next call.
  ChangeBatch Resolve(const ChangeBatch& batch, JoinSide& stored);

 private:
  void ResolveUpserts(const ChangeBatch& batch, JoinSide& stored);
  void ResolveRetractions(const ChangeBatch& batch, JoinSide& stored);
  void Add(RowKind kind, std::string_view row);

  const pb::JoinSpec::Side side_;
  const std::vector<Field> columns_;
  const std::vector<Type> types_;
  EncodedRows keys_;
  EncodedRows values_;
  EncodedRows resolved_;
  std::vector<RowKind> kinds_;
};

}  // namespace millrace
