#include "taskmanager/operators/join/keyed_changes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "core/data/batch_size.h"
#include "proto/convert.h"
#include "taskmanager/operators/changelog/placeholders.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

// Each copy of each row of a join key.
std::vector<std::string> RowsOf(JoinSide& stored, std::string_view key) {
  std::vector<std::string> rows;
  stored.Scan(key, [&](const JoinSide::Row& row) {
    rows.insert(rows.end(), row.copies, std::string(row.bytes));
    return true;
  });
  return rows;
}

bool HasKeyOf(std::string_view stored, std::span<const Type> types, const ChangeBatch& batch, size_t row,
              std::span<const uint32_t> key) {
  ByteReader in(stored);
  std::vector<Column> values = MakeColumns(types);
  for (Column& value : values) DecodeValue(in, value);
  return std::ranges::all_of(key, [&](uint32_t i) { return SameValue(values[i], 0, *batch.columns[i], row); });
}

}  // namespace

KeyedChanges::KeyedChanges(const pb::JoinSpec::Side& side, std::vector<Field> columns)
    : side_(side), columns_(std::move(columns)), types_(TypesOf(columns_)) {}

void KeyedChanges::Resolve(const ChangeBatch& batch, JoinSide& stored,
                           absl::FunctionRef<void(const ChangeBatch&)> apply) {
  EncodeKeys(batch.Select(FromProto(side_.keys())), batch.rows, keys_);
  EncodeValues(batch.columns, batch.rows, values_);
  for (size_t row = 0; row < batch.rows;) {
    resolved_.Clear();
    resolved_bytes_ = 0;
    row = side_.takes_upserts() ? ResolveUpserts(batch, row, stored) : ResolveRetractions(batch, row, stored);
    apply({DecodeValues(resolved_, types_), resolved_.size(), std::exchange(kinds_, {})});
  }
}

void KeyedChanges::Add(RowKind kind, std::string_view row) {
  kinds_.push_back(kind);
  resolved_.Add(row);
  resolved_bytes_ += row.size();
}

// A key has one row, but for the stale ones that a job which matched retractions by their bytes may have left.
size_t KeyedChanges::ResolveUpserts(const ChangeBatch& batch, size_t begin, JoinSide& stored) {
  const Placeholders placeholders(columns_, batch.columns);
  absl::flat_hash_map<std::string_view, std::vector<std::string>> rows_by_key;
  for (size_t row = begin; row < batch.rows; ++row) {
    if (resolved_bytes_ >= kBatchBytes) return row;
    if (batch.kind(row) == RowKind::kUpdateBefore) continue;
    const auto [entry, is_first] = rows_by_key.try_emplace(keys_[row]);
    std::vector<std::string>& current = entry->second;
    if (is_first) current = RowsOf(stored, keys_[row]);
    if (batch.kind(row) == RowKind::kDelete) {
      for (const std::string& old_row : std::exchange(current, {})) Add(RowKind::kDelete, old_row);
      continue;
    }
    std::string values(values_[row]);
    if (side_.has_placeholders() && placeholders.AreIn(row)) {
      values = placeholders.Fill(row, current.empty() ? std::nullopt : std::optional<std::string_view>(current.back()));
    }
    if (current.size() == 1 && current[0] == values) continue;
    for (const std::string& old_row : current) {
      Add(&old_row == &current.back() ? RowKind::kUpdateBefore : RowKind::kDelete, old_row);
    }
    Add(current.empty() ? RowKind::kInsert : RowKind::kUpdateAfter, values);
    current = {std::move(values)};
  }
  return batch.rows;
}

// Retractions are exact but for rows from before the input had an operator that makes them so. So scans are rare.
size_t KeyedChanges::ResolveRetractions(const ChangeBatch& batch, size_t begin, JoinSide& stored) {
  const std::vector<uint32_t> upsert_key = FromProto(side_.upsert_key());
  absl::flat_hash_set<std::string_view> added;
  absl::flat_hash_set<std::string> taken;
  for (size_t row = begin; row < batch.rows; ++row) {
    if (resolved_bytes_ >= kLargestBatchBytes) return row;
    std::string values(values_[row]);
    if (!IsRetraction(batch.kind(row))) {
      added.insert(values_[row]);
    } else if (!added.contains(values_[row]) && !stored.Has(keys_[row], values)) {
      stored.Scan(keys_[row], [&](const JoinSide::Row& candidate) {
        if (taken.contains(candidate.bytes) || !HasKeyOf(candidate.bytes, types_, batch, row, upsert_key)) return true;
        values = candidate.bytes;
        taken.insert(values);
        return false;
      });
    }
    Add(batch.kind(row), values);
  }
  return batch.rows;
}

}  // namespace millrace
