#pragma once

#include "planner/plan/node.h"

namespace millrace::planner {

// In the order of pb::JoinSpec::Kind.
enum class JoinKind : uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti };

struct JoinOptions {
  JoinKind kind = JoinKind::kInner;
  bool batch = false;
  int64_t left_ttl_millis = 0;
  int64_t right_ttl_millis = 0;
  Origin origin;
};

// The conditions read the left columns and then the right ones. A semi or anti join outputs only the left columns.
NodePtr MakeJoin(NodePtr left, NodePtr right, ExprList conditions, JoinOptions options);

}  // namespace millrace::planner
