#include "connectors/capture/chunk_reader.h"

#include <set>

#include "core/data/batch_size.h"

namespace millrace::connectors::capture {

ChunkReader::ChunkReader(pb::CaptureChunk chunk, const Selection& selection, LazyServer& server)
    : chunk_(std::move(chunk)),
      server_(server),
      table_(server.Table(chunk_.table())),
      has_primary_key_(!selection.plan.tables(static_cast<int>(chunk_.table())).primary_key().empty()),
      last_(KeyOf(chunk_.lower())) {}

Key ChunkReader::IdentityOf(Cells row) const {
  return KeyOf(has_primary_key_ ? row.subspan(table_.version.readers.size() + table_.key.size()) : row);
}

void ChunkReader::Update(const Transaction&, const TableVersion& table, Cells before, Cells after) {
  Note(table, before, false);
  Note(table, after, true);
}

void ChunkReader::Truncate(const Transaction&, const TableVersion& table) {
  was_truncated_ |= table.planned == chunk_.table();
}

void ChunkReader::Note(const TableVersion& table, Cells row, bool exists) {
  if (table.planned != chunk_.table()) return;
  LoggedRow logged{.chunk_key = KeyOf(row.subspan(table.readers.size(), table_.key.size()))};
  for (const Cell& cell : exists ? row : Cells()) {
    logged.cells.push_back(cell.kind == Cell::Kind::kValue ? std::optional<std::string>(cell.text) : std::nullopt);
  }
  logged_[IdentityOf(row)] = std::move(logged);
}

// Without a primary key nothing tells which of the logged changes the transaction has seen, so it begins again.
bool ChunkReader::Begin() {
  logged_.clear();
  was_truncated_ = false;
  view_ = server_.Get().BeginRead(table_, *this);
  if (view_ && (was_truncated_ || (!has_primary_key_ && !LoggedBetween(last_, KeyOf(chunk_.upper())).empty()))) {
    server_.Get().Commit();
    view_.reset();
  }
  if (view_ && !logged_.empty()) {
    const std::vector<const LoggedRow*> inside = LoggedBetween(last_, KeyOf(chunk_.upper()));
    const std::set<const LoggedRow*> kept(inside.begin(), inside.end());
    std::erase_if(logged_, [&](const auto& each) { return !kept.contains(&each.second); });
  }
  return view_.has_value();
}

std::vector<const ChunkReader::LoggedRow*> ChunkReader::LoggedBetween(const Key& lower, const Key& upper) {
  std::vector<Key> keys;
  for (const auto& [identity, row] : logged_) keys.push_back(row.chunk_key);
  std::vector<Key> bounds{lower, upper};
  std::erase(bounds, Key());
  const std::vector<size_t> below = CountBoundsBelow(server_.Get().session(), table_, keys, bounds);
  std::vector<const LoggedRow*> rows;
  for (size_t i = 0; const auto& [identity, row] : logged_) {
    if (below[i++] == (lower.empty() ? 0U : 1U)) rows.push_back(&row);
  }
  return rows;
}

bool ChunkReader::ReadPage(ChangeRows& out) {
  if (!view_ && !Begin()) return false;
  jdbc::Session& session = server_.Get().session();
  const Key upper = KeyOf(chunk_.upper());
  Key end = EndOfRows(session, table_, last_, upper, page_rows_);
  // These rows may be far wider than the last.
  for (uint64_t bytes = 0; page_rows_ > 1 && (bytes = BytesBetween(session, table_, last_, end)) > 4 * kBatchBytes;) {
    page_rows_ = static_cast<int64_t>(std::max<uint64_t>(page_rows_ * kBatchBytes / bytes, 1));
    end = EndOfRows(session, table_, last_, upper, page_rows_);
  }
  const jdbc::TextRows page = RowsBetween(session, table_, last_, end);
  std::vector<Cell> cells(table_.cells.size());
  for (size_t row = 0; row < page.rows(); ++row) {
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = {page.IsNull(row, i) ? Cell::Kind::kNull : Cell::Kind::kValue, page.Text(row, i)};
    }
    if (logged_.empty() || !logged_.contains(IdentityOf(cells))) out.Add(RowKind::kInsert, table_.version, cells, 0);
  }
  for (const LoggedRow* logged : LoggedBetween(last_, end)) {
    if (logged->cells.empty()) continue;
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = logged->cells[i] ? Cell{Cell::Kind::kValue, *logged->cells[i]} : Cell{Cell::Kind::kNull};
    }
    out.Add(RowKind::kInsert, table_.version, cells, 0);
  }
  const size_t fitting = kBatchBytes * page.rows() / (page.bytes() + 1);
  page_rows_ = static_cast<int64_t>(std::clamp<size_t>(fitting, 1, 2 * kBatchRows));
  last_ = end;
  is_finished_ = end == upper;
  if (is_finished_) server_.Get().Commit();
  return true;
}

std::optional<pb::CaptureChunk> ChunkReader::Read() const {
  if (!is_finished_ && last_ == KeyOf(chunk_.lower())) return std::nullopt;
  pb::CaptureChunk part = chunk_;
  part.mutable_upper()->Assign(last_.begin(), last_.end());
  *part.mutable_view() = *view_;
  return part;
}

std::optional<pb::CaptureChunk> ChunkReader::Unread() const {
  if (is_finished_) return std::nullopt;
  pb::CaptureChunk part = chunk_;
  part.mutable_lower()->Assign(last_.begin(), last_.end());
  return part;
}

}  // namespace millrace::connectors::capture
