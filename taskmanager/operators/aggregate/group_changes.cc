#include "taskmanager/operators/aggregate/group_changes.h"

namespace millrace {

void GroupChanges::Emit(std::span<const ColumnPtr> keys, std::span<const Column> results, Output& out) {
  std::vector<uint8_t> differs(kinds_.size(), options_.emit_unchanged);
  for (const Column& result : results) MarkDifferences(result, before_, after_, differs);

  std::vector<uint32_t> key_rows;
  std::vector<uint32_t> result_rows;
  std::vector<RowKind> kinds;
  const auto add = [&](RowKind kind, uint32_t key, uint32_t result) {
    kinds.push_back(kind);
    key_rows.push_back(key);
    result_rows.push_back(result);
  };
  for (size_t i = 0; i < kinds_.size(); ++i) {
    const bool is_update = kinds_[i] == RowKind::kUpdateAfter;
    if (is_update && differs[i] != 0 && options_.emit_update_before) add(RowKind::kUpdateBefore, keys_[i], before_[i]);
    if (!is_update || differs[i] != 0) add(kinds_[i], keys_[i], after_[i]);
    if (kinds.size() < kBatchRows && i + 1 < kinds_.size()) continue;
    ChangeBatch batch{.rows = kinds.size(), .kinds = std::exchange(kinds, {})};
    for (const ColumnPtr& key : keys) batch.columns.push_back(Gather(*key, key_rows));
    for (const Column& result : results) batch.columns.push_back(Gather(result, result_rows));
    out.Emit(batch);
    key_rows.clear();
    result_rows.clear();
  }
  keys_.clear();
  before_.clear();
  after_.clear();
  kinds_.clear();
}

}  // namespace millrace
