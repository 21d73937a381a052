#pragma once

#include <span>
#include <vector>

#include "core/data/column.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// Turns the before and after of groups into a changelog.
class GroupChanges {
 public:
  struct Options {
    bool emit_update_before = true;
    bool emit_unchanged = false;  // Under a TTL, to keep the state downstream alive.
  };

  explicit GroupChanges(Options options) : options_(options) {}

  // `key` is a row of the key columns. `before` and `after` are rows of the result columns, or kNoRow where the
  // group does not exist.
  void Add(uint32_t key, uint32_t before, uint32_t after) {
    if (before == kNoRow && after == kNoRow) return;
    keys_.push_back(key);
    before_.push_back(before != kNoRow ? before : after);
    after_.push_back(after != kNoRow ? after : before);
    kinds_.push_back(before == kNoRow ? RowKind::kInsert : after == kNoRow ? RowKind::kDelete : RowKind::kUpdateAfter);
  }

  // Emits what was added, in order, and forgets it.
  void Emit(std::span<const ColumnPtr> keys, std::span<const Column> results, Output& out);

 private:
  Options options_;
  std::vector<uint32_t> keys_;
  std::vector<uint32_t> before_;
  std::vector<uint32_t> after_;
  std::vector<RowKind> kinds_;
};

}  // namespace millrace
