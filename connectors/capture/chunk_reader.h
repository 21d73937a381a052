#pragma once

#include <map>

#include "connectors/capture/change_rows.h"
#include "connectors/capture/key_ranges.h"

namespace millrace::connectors::capture {

// Reads one chunk in one transaction, a page at a time. Its rows are exactly those of its view: where the transaction
// may or may not have seen a change, the row is taken from the log.
class ChunkReader final : private ChangeListener {
 public:
  ChunkReader(pb::CaptureChunk chunk, const Selection& selection, LazyServer& server);

  // Returns false, and reads nothing, if the transaction cannot begin yet.
  bool ReadPage(ChangeRows& out);
  bool is_finished() const { return is_finished_; }

  // The parts of the chunk. Either may be nothing.
  std::optional<pb::CaptureChunk> Read() const;
  std::optional<pb::CaptureChunk> Unread() const;

 private:
  // The last that the log says of a row. It has no cells if it was deleted.
  struct LoggedRow {
    Key chunk_key;
    std::vector<std::optional<std::string>> cells;
  };

  void Insert(const Transaction&, const TableVersion& table, Cells row) override { Note(table, row, true); }
  void Update(const Transaction&, const TableVersion& table, Cells before, Cells after) override;
  void Delete(const Transaction&, const TableVersion& table, Cells row) override { Note(table, row, false); }
  void Truncate(const Transaction&, const TableVersion& table) override;
  void Note(const TableVersion& table, Cells row, bool exists);

  bool Begin();
  // Those of the logged rows that lie above `lower`, up to `upper`.
  std::vector<const LoggedRow*> LoggedBetween(const Key& lower, const Key& upper);
  Key IdentityOf(Cells row) const;

  const pb::CaptureChunk chunk_;
  LazyServer& server_;
  const TableAccess& table_;
  const bool has_primary_key_;
  std::optional<pb::LogView> view_;
  std::map<Key, LoggedRow> logged_;  // By primary key, or by all cells if there is none.
  bool was_truncated_ = false;
  Key last_;  // All up to this has been read.
  int64_t page_rows_ = 64;
  bool is_finished_ = false;
};

}  // namespace millrace::connectors::capture
