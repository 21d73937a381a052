#include "connectors/capture/log_reader.h"

#include <fmt/format.h>

#include "connectors/support/fields.h"

namespace millrace::connectors::capture {
namespace {

bool IsAbsentCell(const Cell& cell) { return cell.kind == Cell::Kind::kAbsent; }

[[noreturn]] void RejectPartialRow(const TableVersion& table, bool is_postgres) {
  const std::string name = fmt::format("{}.{}", Sample(table.schema), Sample(table.name));
  throw Error(Fault::kData, fmt::format("the log has only a part of a row of {}", name),
              fmt::format("run {}, and start the job afresh",
                          is_postgres ? fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", name)
                                      : "SET PERSIST binlog_row_image = FULL"));
}

}  // namespace

LogReader::LogReader(const Dialect& dialect, const Selection& selection, const TableScan& scan,
                     const pb::CaptureSourceState& state, LogTap& tap, LazyServer& server)
    : selection_(selection),
      applies_by_key_(AppliesByKey(scan)),
      has_slots_(dialect.HasSlots()),
      tap_(tap),
      server_(server),
      decoder_(dialect.MakeDecoder(selection, state.place())),
      chunks_(dialect, state.read()),
      rows_(scan, selection.options),
      withheld_(state.withheld_keys().begin(), state.withheld_keys().end()) {
  for (const std::string& name : selection.options.primary_key) {
    if (const std::optional<uint32_t> column = FindField(scan.columns, name)) key_.push_back(*column);
  }
  if (key_.size() < selection.options.primary_key.size()) key_.clear();
}

ChangeBatch LogReader::Read(Millis max_wait) {
  if (undecoded_.AtEnd()) {
    tap_.Take(Place(), max_wait, messages_);
    undecoded_ = ByteReader(messages_.view());
  }
  // A large message may hold no row of these tables, and the task must get to its barriers all the same.
  for (int pieces_left = 16; !undecoded_.AtEnd() && !rows_.IsFull() && finished_.empty() && pieces_left > 0;) {
    ByteReader rest = undecoded_;
    const std::string_view message = rest.ReadSized();
    if (message.empty()) decoder_->Restart();
    if (message.empty() || decoder_->Decode(message, *this)) {
      undecoded_ = rest;
    } else {
      --pieces_left;
    }
  }
  FinishBatch();
  if (!chunks_.empty()) {
    chunks_.ForgetBefore(Place());
    if (chunks_.empty()) server_.Close();
  }
  const std::vector<ChangeBatch> batches = std::exchange(finished_, {});
  return batches.size() == 1 ? batches[0] : Concatenate(batches);
}

void LogReader::Store(pb::CaptureSourceState& state) const {
  *state.mutable_place() = decoder_->PlaceToStore();
  chunks_.Store(*state.mutable_read());
  state.mutable_withheld_keys()->Assign(withheld_.begin(), withheld_.end());
}

bool LogReader::IsWhole(Cells row) const {
  return !row.empty() && std::ranges::none_of(row.first(selection_.columns.size()), IsAbsentCell);
}

void LogReader::RequireOldRow(const TableVersion& table, Cells row) const {
  const auto is_there = [&](uint32_t column) { return row.empty() || !IsAbsentCell(row[column]); };
  if (applies_by_key_ ? !std::ranges::all_of(key_, is_there) : !IsWhole(row) && !selection_.columns.empty()) {
    RejectPartialRow(table, has_slots_);
  }
}

void LogReader::Insert(const Transaction& transaction, const TableVersion& table, Cells row) {
  if (!row.empty() && !IsWhole(row)) RejectPartialRow(table, has_slots_);
  Add(RowKind::kInsert, transaction, table, row);
}

void LogReader::Delete(const Transaction& transaction, const TableVersion& table, Cells row) {
  RequireOldRow(table, row);
  if (!withheld_.empty()) withheld_.erase(EncodedKey(row));
  Add(RowKind::kDelete, transaction, table, row);
}

std::string LogReader::EncodedKey(Cells row) const {
  Buffer key;
  for (const uint32_t column : key_) key.AppendSized(row[column].text);
  return std::string(key.view());
}

// A row whose large value is nowhere to be found has since been deleted, or given yet another key. It is withheld until
// then.
void LogReader::Update(const Transaction& transaction, const TableVersion& table, Cells before, Cells after) {
  RequireOldRow(table, before);
  const bool was_withheld = !withheld_.empty() && withheld_.erase(EncodedKey(before.empty() ? after : before)) > 0;
  if (was_withheld && before.empty()) before = after;
  const bool keeps_key = !was_withheld && (before.empty() || std::ranges::all_of(key_, [&](uint32_t column) {
                                             return IsAbsentCell(after[column]) || before[column] == after[column];
                                           }));
  if (std::ranges::any_of(after, IsAbsentCell)) {
    if (!Fill(transaction, table, before, after, keeps_key)) {
      withheld_.insert(EncodedKey(filled_));
      return Add(RowKind::kDelete, transaction, table, before.empty() ? after : before);
    }
    after = filled_;
  }
  if (!keeps_key) {
    Add(RowKind::kDelete, transaction, table, before);
  } else if (!applies_by_key_ || IsWhole(before)) {
    Add(RowKind::kUpdateBefore, transaction, table, before.empty() ? after : before);
  }
  Add(keeps_key ? RowKind::kUpdateAfter : RowKind::kInsert, transaction, table, after);
}

// PostgreSQL leaves out a large value that has not changed. The job has it under the row's key, unless that has
// changed. Then it is asked for: should it have changed since, a later update brings it again.
bool LogReader::Fill(const Transaction& transaction, const TableVersion& table, Cells before, Cells after,
                     bool keeps_key) {
  filled_.assign(after.begin(), after.end());
  fetched_.clear();
  for (size_t i = 0; i < before.size(); ++i) {
    if (IsAbsentCell(filled_[i])) filled_[i] = before[i];
  }
  for (size_t i = 0; i < selection_.columns.size(); ++i) {
    const Field& column = selection_.columns[i];
    if (!IsAbsentCell(filled_[i])) continue;
    if (!has_slots_ || !applies_by_key_) RejectPartialRow(table, has_slots_);
    if (keeps_key && HasPlaceholder(column.type)) continue;
    std::vector<Cell> key;
    for (const uint32_t part : key_) key.push_back(filled_[part]);
    jdbc::TextRows& now = fetched_.emplace_back();
    server_.Insist([&] { now = server_.Get().CurrentValue(transaction, table, column.name, key); });
    if (now.rows() == 0) return false;
    filled_[i] = now.IsNull(0, 0) ? Cell{Cell::Kind::kNull} : Cell{Cell::Kind::kValue, now.Text(0, 0)};
  }
  return true;
}

void LogReader::Truncate(const Transaction& transaction, const TableVersion& table) {
  if (chunks_.Has(table)) {
    FinishBatch();
    if (!chunks_.TakeTruncate(*table.planned, transaction)) return;
  }
  rows_.AddTruncate(table, transaction.millis);
}

void LogReader::Add(RowKind kind, const Transaction& transaction, const TableVersion& table, Cells row) {
  if (chunks_.Has(table)) {
    const size_t key_size = selection_.plan.tables(static_cast<int>(*table.planned)).chunk_key_size();
    const Cells key = row.subspan(selection_.columns.size(), key_size);
    if (std::ranges::any_of(key, IsAbsentCell)) RejectPartialRow(table, has_slots_);
    unsure_.push_back({*table.planned, KeyOf(key), transaction});
    unsure_rows_.push_back(rows_.rows());
  }
  rows_.Add(kind, table, row, transaction.millis);
}

void LogReader::FinishBatch() {
  if (unsure_.empty()) return finished_.push_back(rows_.Take());
  std::vector<bool> is_held(rows_.rows());
  std::vector<bool> verdicts;
  server_.Insist([&] { verdicts = chunks_.Hold(unsure_, server_); });
  for (size_t i = 0; i < verdicts.size(); ++i) is_held[unsure_rows_[i]] = verdicts[i];
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < rows_.rows(); ++row) {
    // An update may move a row to a chunk that was read at another time.
    if (rows_.kind(row) == RowKind::kUpdateBefore && is_held[row] != is_held[row + 1]) {
      rows_.SetKind(row, RowKind::kDelete);
      rows_.SetKind(row + 1, RowKind::kInsert);
    }
    if (!is_held[row]) kept.push_back(row);
  }
  finished_.push_back(rows_.Take().Gather(kept));
  unsure_.clear();
  unsure_rows_.clear();
}

}  // namespace millrace::connectors::capture
