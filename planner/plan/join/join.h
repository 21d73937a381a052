#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

// In the order of pb::JoinSpec::Kind.
enum class JoinKind : uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti };

// Whether rows of a side are emitted even without a partner.
inline bool KeepsLeft(JoinKind kind) {
  return kind == JoinKind::kLeft || kind == JoinKind::kFull || kind == JoinKind::kAnti;
}
inline bool KeepsRight(JoinKind kind) { return kind == JoinKind::kRight || kind == JoinKind::kFull; }

struct JoinOptions {
  JoinKind kind = JoinKind::kInner;
  bool batch = false;
  int64_t left_ttl_millis = 0;
  int64_t right_ttl_millis = 0;
  Origin origin;
};

// The conditions read the left columns and then the right ones. A semi or anti join outputs only the left columns.
NodePtr MakeJoin(NodePtr left, NodePtr right, ExprList conditions, JoinOptions options);

bool IsJoin(const Node& node);
// Whether the node is a join that compares every pair of rows, for want of a key or a bound in time.
bool IsCrossProduct(const Node& node);
// Whether the node is a regular join that stores the rows of this input under their upsert key, and for ever.
bool JoinKeepsOneRowPerKey(const Node& node, size_t input);

struct VersionLookup {
  struct Side {
    ColumnList keys;
    uint32_t time = 0;
  };
  Side left;
  Side right;
  ExprPtr condition;  // May be absent.
  bool pads = false;
  Origin origin;
};
// Joins each left row with the right row of its key that was in force at its time.
NodePtr MakeTemporalJoin(NodePtr left, NodePtr right, VersionLookup lookup);
bool IsTemporalJoin(const Node& node);

// What a join needs of its two inputs, to meet `demand` and to test its conditions.
std::vector<Demand> DemandsOfJoinInputs(const Node& join, const Demand& demand, const ExprList& conditions);

// Where the columns of two inputs are once these are replaced and joined, and a reference to each.
struct JoinedColumns {
  ColumnList positions;
  ExprList values;
};
JoinedColumns JoinColumns(std::span<const Rewired> inputs);

}  // namespace millrace::planner
