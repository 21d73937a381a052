#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

constexpr size_t kBatchBytes = 1 << 20;

std::string DescribeColumn(const Type& type) {
  if (type.IsString()) return "STRING";
  if (type.IsBinary()) return "BYTES";
  if (!type.IsNested()) return type.Nullable().ToString();
  std::string text = type.layout() == Layout::kList ? "LIST<" : "ROW<";
  for (const Field& child : type.children()) text += DescribeColumn(child.type) + ",";
  return text + ">";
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

std::vector<std::string> DescribeColumns(std::span<const Type> types) {
  std::vector<std::string> columns;
  for (const Type& type : types) columns.push_back(DescribeColumn(type));
  return columns;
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
