#include <algorithm>
#include <future>
#include <numeric>

#include "connectors/jdbc/database.h"
#include "connectors/jdbc/jdbc.h"
#include "core/data/row_encoding.h"

namespace millrace::connectors {
namespace {

constexpr size_t kMostBufferedBytes = 4 << 20;

jdbc::Access AccessFor(const TableDefinition& table, const ConnectorContext& context) {
  jdbc::Access access{Role::kSink, table.columns, {}, context.zone};
  for (const uint32_t column : table.primary_key) access.keys.push_back(table.columns[column]);
  return access;
}

// At least once. With a primary key, a replay writes the same rows again, so the table ends up exact. Another thread
// does the writing, and rows that arrive meanwhile go out together in its next transaction.
class JdbcSink final : public SinkWriter {
 public:
  JdbcSink(const JdbcTable& table, const TableWrite& write, const ConnectorContext& context)
      : table_(table), key_(write.table.primary_key), database_(table, AccessFor(write.table, context), context.lease) {
    database_.Get();
  }

  void Write(const ChangeBatch& batch) override {
    if (buffered_.empty() && table_.flush_interval > 0ms) due_ = SteadyTime::Now() + table_.flush_interval;
    buffered_.push_back(batch);
    rows_ += static_cast<int64_t>(batch.rows);
    bytes_ += batch.ByteSize();
    if (bytes_ >= kMostBufferedBytes || (IsDue() && !IsWriting())) StartWriting();
  }

  void Idle() override {
    if (IsDue()) StartWriting();
    if (!IsWriting()) FinishWriting();
  }

  void EndOfInput() override { Flush(); }

  std::string Snapshot(CheckpointId) override {
    Flush();
    return {};
  }

 private:
  bool IsDue() const { return (table_.flush_rows > 0 && rows_ >= table_.flush_rows) || SteadyTime::Now() >= due_; }
  bool IsWriting() const { return writing_.valid() && writing_.wait_for(0s) != std::future_status::ready; }

  void Flush() {
    if (!buffered_.empty()) StartWriting();
    FinishWriting();
  }

  void FinishWriting() {
    if (writing_.valid()) writing_.get();
  }

  void StartWriting() {
    FinishWriting();
    writing_ = std::async(std::launch::async, [this, batches = std::exchange(buffered_, {})] {
      if (!key_.empty()) return Merge(Concatenate(batches));
      database_.Run(table_.sink_retries, [&](jdbc::Database& database) { database.Append(batches); });
    });
    rows_ = 0;
    bytes_ = 0;
    due_ = SteadyTime::Never();
  }

  // Writes the last change of each key. In the order of the keys, writers cannot deadlock.
  void Merge(const ChangeBatch& changes) {
    const ChangeBatch keys{.columns = changes.Select(key_), .rows = changes.rows};
    EncodeKeys(keys.columns, keys.rows, encoded_);
    std::vector<uint32_t> order(changes.rows);
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](uint32_t row) { return changes.kind(row) == RowKind::kUpdateBefore; });
    std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return encoded_[a] < encoded_[b]; });
    std::vector<uint32_t> deleted;
    std::vector<uint32_t> written;
    std::vector<uint32_t> lasts;
    for (size_t i = 0; i < order.size(); ++i) {
      if (i + 1 < order.size() && encoded_[order[i]] == encoded_[order[i + 1]]) continue;
      lasts.push_back(order[i]);
      (changes.kind(order[i]) == RowKind::kDelete ? deleted : written).push_back(order[i]);
    }
    std::ranges::sort(lasts);
    database_.Run(table_.sink_retries, [&](jdbc::Database& database) {
      std::vector<bool> stands(changes.rows);
      for (const uint32_t position : database.LastOfEqualKeys(keys.Gather(lasts))) stands[lasts[position]] = true;
      std::erase_if(written, [&](uint32_t row) { return !stands[row]; });
      if (!deleted.empty()) database.Delete(keys.Gather(deleted));
      if (!written.empty()) database.Upsert(changes.Gather(written));
    });
  }

  const JdbcTable table_;
  const std::vector<uint32_t> key_;
  jdbc::Reconnecting database_;
  std::vector<ChangeBatch> buffered_;
  int64_t rows_ = 0;
  size_t bytes_ = 0;
  SteadyTime due_ = SteadyTime::Never();
  EncodedRows encoded_;
  std::future<void> writing_;  // Last, so that it ends before what it uses is destroyed.
};

}  // namespace

std::string JdbcTableSink::Prepare(const TableWrite& write, const ConnectorContext& context) const {
  CheckAccess(table_, AccessFor(write.table, context));
  return {};
}

std::unique_ptr<SinkWriter> JdbcTableSink::OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                                      ConnectorState) const {
  return std::make_unique<JdbcSink>(table_, write, context);
}

}  // namespace millrace::connectors
