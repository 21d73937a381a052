#pragma once

#include <deque>
#include <set>

#include "connectors/capture/change_rows.h"
#include "connectors/capture/read_chunks.h"
#include "connectors/capture/shared_log.h"

namespace millrace::connectors::capture {

// The changes of one scan that its snapshot does not hold.
class LogReader final : private ChangeListener {
 public:
  // All that it takes by reference must outlive it.
  LogReader(const Dialect& dialect, const Selection& selection, const TableScan& scan,
            const pb::CaptureSourceState& state, LogTap& tap, LazyServer& server);

  ChangeBatch Read(Millis max_wait);

  // Both are after the last row returned.
  pb::LogPlace Place() const { return decoder_->Place(); }
  void Store(pb::CaptureSourceState& state) const;

 private:
  void Insert(const Transaction& transaction, const TableVersion& table, Cells row) override;
  void Update(const Transaction& transaction, const TableVersion& table, Cells before, Cells after) override;
  void Delete(const Transaction& transaction, const TableVersion& table, Cells row) override;
  void Truncate(const Transaction& transaction, const TableVersion& table) override;

  void Add(RowKind kind, const Transaction& transaction, const TableVersion& table, Cells row);
  bool IsWhole(Cells row) const;
  // Throws unless the job can find the row that it stands for.
  void RequireOldRow(const TableVersion& table, Cells row) const;
  // Gives the new row of an update all that it must have, in `filled_`. Returns false if that is not to be had.
  bool Fill(const Transaction& transaction, const TableVersion& table, Cells before, Cells after, bool keeps_key);
  std::string EncodedKey(Cells row) const;
  // Ends the batch, without the rows that the snapshot holds.
  void FinishBatch();

  const Selection& selection_;
  const bool applies_by_key_;
  const bool has_slots_;
  std::vector<uint32_t> key_;  // The cells of the declared primary key, if the scan has them all.
  LogTap& tap_;
  LazyServer& server_;
  const std::unique_ptr<LogDecoder> decoder_;
  ReadChunks chunks_;
  Buffer messages_;
  ByteReader undecoded_;

  ChangeRows rows_;
  std::vector<ReadChunks::Change> unsure_;  // The rows that the snapshot may hold.
  std::vector<uint32_t> unsure_rows_;
  std::vector<ChangeBatch> finished_;
  std::vector<Cell> filled_;
  std::deque<jdbc::TextRows> fetched_;
  std::set<std::string> withheld_;  // The keys of rows that the job has not been given.
};

}  // namespace millrace::connectors::capture
