#pragma once

#include <map>

#include "connectors/capture/key_ranges.h"

namespace millrace::connectors::capture {

// The chunks of the snapshot, for as long as the log has changes that they may hold already. Each chunk was read at a
// moment of its own, while the log is read from before the first:
//   log      a(1)  b(9)    c(1)  d(9)    e(1)
//   chunks              1-5           6-9           a, b and d are in the snapshot, and c and e are not
class ReadChunks {
 public:
  struct Change {
    uint32_t table = 0;
    Key key;
    Transaction transaction;
  };

  // The chunks of each table must cover it.
  ReadChunks(const Dialect& dialect, const google::protobuf::RepeatedPtrField<pb::CaptureChunk>& chunks);

  bool empty() const { return tables_.empty(); }
  bool Has(const TableVersion& table) const { return table.planned && tables_.contains(*table.planned); }

  // For each change, whether the snapshot holds it.
  std::vector<bool> Hold(std::span<const Change> changes, LazyServer& server) const;
  // Returns false if every chunk was read after the truncate. If not, the truncate deletes the rows of all of them, so
  // every later change is new.
  bool TakeTruncate(uint32_t table, const Transaction& transaction);
  void ForgetBefore(const pb::LogPlace& place);

  void Store(google::protobuf::RepeatedPtrField<pb::CaptureChunk>& out) const;

 private:
  struct Table {
    std::vector<pb::CaptureChunk> chunks;  // In the order of their keys.
    std::vector<Key> bounds;               // Between them.
    size_t passed = 0;                     // The log has passed the views of so many.
  };

  const Dialect& dialect_;
  std::map<uint32_t, Table> tables_;
};

}  // namespace millrace::connectors::capture
