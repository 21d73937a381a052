#include "taskmanager/operators/stored_rows.h"

#include "core/data/batch_size.h"

namespace millrace {
namespace {

void SkipValue(ByteReader& in, const Type& type) {
  Column discarded(type);
  DecodeValue(in, discarded);
}

}  // namespace

std::vector<ColumnPtr> DecodeValues(const EncodedRows& rows, std::span<const Type> types) {
  std::vector<ByteReader> readers = rows.Readers();
  std::vector<ColumnPtr> columns;
  for (const Type& type : types) {
    Column column(type);
    column.Reserve(rows.size());
    DecodeValueColumn(readers, column);
    columns.push_back(Share(std::move(column)));
  }
  return columns;
}

std::string MigrateRow(const ColumnMap& map, std::string_view row) {
  ByteReader in(row);
  std::string migrated;
  map.Rearrange(in, SkipValue, [](size_t) { return std::string_view("\0", 1); }, migrated);
  return migrated;
}

Migration MigrateValues(size_t head_bytes) {
  return {[head_bytes](const ColumnMap& map, std::string&, std::string& value) {
    if (!value.empty()) value = value.substr(0, head_bytes) + MigrateRow(map, value.substr(head_bytes));
  }};
}

void RowEmitter::Add(RowKind kind, std::string_view row) {
  rows_.Add(row);
  kinds_.push_back(kind);
  bytes_ += row.size();
  if (kinds_.size() >= kBatchRows || bytes_ >= kBatchBytes) Finish();
}

void RowEmitter::Finish() {
  if (kinds_.empty()) return;
  out_.Emit({DecodeValues(rows_, types_), rows_.size(), std::exchange(kinds_, {})});
  rows_.Clear();
  bytes_ = 0;
}

}  // namespace millrace
