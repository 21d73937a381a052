#include "taskmanager/operators/join/join_side.h"

#include <absl/container/flat_hash_set.h>

#include "state/keyed_store.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

void MigrateChunk(const ColumnMap& map, std::string&, std::string& chunk) {
  Buffer migrated;
  for (ByteReader in(chunk); !in.AtEnd();) migrated.AppendSized(MigrateRow(map, in.ReadSized()));
  chunk = migrated.view();
}

void MigrateCounted(const ColumnMap& map, std::string& row, std::string&) { row = MigrateRow(map, row); }

// Rows that differed only in a column that is gone have the same matches.
std::string AddCopies(std::string_view first, std::string_view second) {
  ByteReader in(first);
  Buffer counts;
  counts.AppendVarint(in.ReadVarint() + ByteReader(second).ReadVarint());
  counts.Append(in.rest());
  return std::string(counts.view());
}

}  // namespace

JoinSide::JoinSide(KeyedStore& store, pb::TableRole role, bool is_counted) : store_(store) {
  if (is_counted) {
    counted_.emplace(store, store.TakeSpec(role, {MigrateCounted, AddCopies}));
  } else {
    log_.emplace(store, store.TakeSpec(role, {MigrateChunk}));
  }
}

void JoinSide::Apply(const ChangeBatch& batch, const EncodedRows& keys, const EncodedRows& values, RowList rows,
                     std::span<const uint64_t> matches) {
  if (log_) return log_->Append(keys, values, rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    Prefetch(keys, rows, i);
    const uint32_t row = rows[i];
    SortedTable::Partition& partition = counted_->Find(keys[row]);
    const Row found = Find(partition, values[row]);
    if (!IsRetraction(batch.kind(row))) {
      Store(partition, {values[row], found.copies + 1, matches[row]});
    } else if (found.copies > 0) {
      Store(partition, {values[row], found.copies - 1, found.matches});
    }
  }
}

void JoinSide::Prefetch(const EncodedRows& keys, RowList rows, size_t step) const {
  counted_->Prefetch(step, rows.size(), [&](size_t later) { return keys[rows[later]]; });
}

uint64_t JoinSide::AddMatches(std::string_view key, std::string_view row, int64_t change) {
  SortedTable::Partition& rows = counted_->Find(key);
  const Row found = Find(rows, row);
  // The row that is retracted may have expired before this one came, and so was never counted.
  if (change > 0 || found.matches > 0) Store(rows, {row, found.copies, found.matches + change});
  return found.matches;
}

std::vector<uint32_t> JoinSide::ApplyAndListTurns(const ChangeBatch& batch, const EncodedRows& keys,
                                                  const EncodedRows& values, RowList rows,
                                                  std::span<const uint64_t> matches) {
  std::vector<uint32_t> turns;
  if (log_) {
    absl::flat_hash_set<std::string_view> known;
    for (const uint32_t row : WhereKeyHasRows(keys, rows)) known.insert(keys[row]);
    for (const uint32_t row : rows) {
      if (known.insert(keys[row]).second) turns.push_back(row);
    }
    Apply(batch, keys, values, rows, matches);
    return turns;
  }
  for (const uint32_t row : rows) {
    const bool had_rows = HasRows(keys[row]);
    Apply(batch, keys, values, {&row, 1}, matches);
    // A retraction that finds no row is that of one which has expired, and was the last too.
    if (IsRetraction(batch.kind(row)) ? !HasRows(keys[row]) : !had_rows) turns.push_back(row);
  }
  return turns;
}

std::vector<uint32_t> JoinSide::WhereKeyHasRows(const EncodedRows& keys, RowList rows) {
  std::vector<Entry*> logs;
  if (log_) log_->Find(keys, logs);
  std::vector<uint32_t> found;
  for (const uint32_t row : rows) {
    if (log_ ? logs[row] != nullptr && !log_->IsEmpty(*logs[row]) : HasRows(keys[row])) found.push_back(row);
  }
  return found;
}

bool JoinSide::HasRows(std::string_view key) { return counted_->First(counted_->Find(key), "").has_value(); }

bool JoinSide::SetMatched(std::string_view key, std::string_view row, bool is_matched) {
  SortedTable::Partition& rows = counted_->Find(key);
  const Row found = Find(rows, row);
  if ((found.matches > 0) == is_matched) return false;
  Store(rows, {row, found.copies, is_matched ? 1U : 0U});
  return true;
}

void JoinSide::Probe(const EncodedRows& keys, RowList rows, Visitor visit, absl::FunctionRef<void(uint32_t)> drain) {
  if (log_) {
    std::vector<Entry*> logs;
    log_->Find(keys, logs);
    for (const uint32_t row : rows) {
      if (logs[row] == nullptr) continue;
      log_->Scan(*logs[row], [&](std::string_view chunk) {
        for (ByteReader in(chunk); !in.AtEnd();) {
          if (!visit(row, {in.ReadSized()})) drain(row);
        }
      });
    }
    return;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    Prefetch(keys, rows, i);
    const uint32_t row = rows[i];
    for (std::optional<std::string> from = ""; from;) {
      SortedTable::Partition* partition = counted_->FindUnlessEmpty(keys[row]);
      if (partition == nullptr) break;
      counted_->Scan(*partition, *std::exchange(from, {}), [&](auto bytes, auto counts) {
        if (!visit(row, Parse(bytes, counts))) from = std::string(bytes) + '\0';
        return !from;
      });
      if (!from) continue;
      drain(row);
      // One row may change the counts of any number of stored ones.
      store_.YieldIfDue();
    }
  }
}

bool JoinSide::Has(std::string_view key, std::string_view row) { return Find(counted_->Find(key), row).copies > 0; }

void JoinSide::Scan(std::string_view key, absl::FunctionRef<bool(const Row&)> visit) {
  counted_->Scan(counted_->Find(key), "",
                 [&](std::string_view bytes, std::string_view counts) { return visit(Parse(bytes, counts)); });
}

void JoinSide::ScanAll(absl::FunctionRef<void(const Row&)> visit) {
  counted_->ScanAll([&](std::string_view bytes, std::string_view counts) { visit(Parse(bytes, counts)); });
}

JoinSide::Row JoinSide::Parse(std::string_view bytes, std::string_view counts) {
  ByteReader in(counts);
  const uint64_t copies = in.ReadVarint();
  return {bytes, copies, in.ReadVarint()};
}

JoinSide::Row JoinSide::Find(SortedTable::Partition& rows, std::string_view row) {
  const auto counts = counted_->Get(rows, row);
  return counts ? Parse(row, *counts) : Row{row, 0, 0};
}

void JoinSide::Store(SortedTable::Partition& rows, const Row& row) {
  if (row.copies == 0) {
    counted_->Erase(rows, row.bytes);
    return;
  }
  scratch_.Clear();
  scratch_.AppendVarint(row.copies);
  scratch_.AppendVarint(row.matches);
  counted_->Put(rows, row.bytes, scratch_.view());
}

}  // namespace millrace
