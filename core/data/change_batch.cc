#include "core/data/change_batch.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace millrace {

std::string_view ShortName(RowKind kind) {
  constexpr std::array<std::string_view, 4> kNames{"+I", "-U", "+U", "-D"};
  return kNames[static_cast<size_t>(kind)];
}

size_t ChangeBatch::ByteSize() const {
  size_t bytes = rows;
  for (const ColumnPtr& column : columns) bytes += column->ByteSize();
  return bytes;
}

ChangeBatch ChangeBatch::Gather(RowList selected) const {
  ChangeBatch result{.rows = selected.size()};
  for (const ColumnPtr& column : columns) result.columns.push_back(millrace::Gather(*column, selected));
  if (!kinds.empty()) {
    result.kinds.resize(selected.size());
    for (size_t i = 0; i < selected.size(); ++i) result.kinds[i] = kinds[selected[i]];
  }
  return result;
}

ChangeBatch ChangeBatch::Slice(size_t begin, size_t end) const {
  if (begin == 0 && end == rows) return *this;
  ChangeBatch result{.rows = end - begin};
  for (const ColumnPtr& column : columns) {
    Column part(column->type());
    part.AppendRange(*column, begin, end);
    result.columns.push_back(Share(std::move(part)));
  }
  if (!kinds.empty()) result.kinds.assign(kinds.data() + begin, kinds.data() + end);
  return result;
}

std::vector<ColumnPtr> ChangeBatch::Select(std::span<const uint32_t> column_indexes) const {
  std::vector<ColumnPtr> selected;
  selected.reserve(column_indexes.size());
  for (const uint32_t index : column_indexes) selected.push_back(columns[index]);
  return selected;
}

ChangeBatch TakeBatch(std::vector<Column>& columns, size_t rows, std::vector<RowKind> kinds) {
  ChangeBatch batch{.rows = rows, .kinds = std::move(kinds)};
  batch.columns.reserve(columns.size());
  for (Column& column : columns) batch.columns.push_back(Share(std::exchange(column, Column(column.type()))));
  return batch;
}

ChangeBatch Concatenate(std::span<const ChangeBatch> batches) {
  if (batches.size() == 1) return batches[0];
  ChangeBatch result;
  for (const ChangeBatch& batch : batches) {
    if (!batch.kinds.empty()) {
      result.kinds.resize(result.rows, RowKind::kInsert);
      result.kinds.insert(result.kinds.end(), batch.kinds.begin(), batch.kinds.end());
    }
    result.rows += batch.rows;
  }
  if (!result.kinds.empty()) result.kinds.resize(result.rows, RowKind::kInsert);
  for (size_t i = 0; i < batches[0].columns.size(); ++i) {
    Column whole(batches[0].columns[i]->type());
    size_t bytes = 0;
    for (const ChangeBatch& batch : batches) bytes += batch.columns[i]->data().size();
    whole.Reserve(result.rows, bytes);
    for (const ChangeBatch& batch : batches) whole.AppendRange(*batch.columns[i], 0, batch.rows);
    result.columns.push_back(Share(std::move(whole)));
  }
  return result;
}

void SerializeBatch(const ChangeBatch& batch, Buffer& out) {
  out.AppendVarint(batch.rows);
  out.AppendSized({reinterpret_cast<const char*>(batch.kinds.data()), batch.kinds.size()});
  for (const ColumnPtr& column : batch.columns) column->Serialize(out);
}

ChangeBatch DeserializeBatch(std::string_view bytes, std::span<const Type> types) {
  ByteReader in(bytes);
  ChangeBatch batch{.rows = in.ReadVarint()};
  const std::string_view kinds = in.ReadSized();
  batch.kinds.resize(kinds.size());
  std::transform(kinds.begin(), kinds.end(), batch.kinds.begin(), [](char kind) { return RowKind(kind & 3); });
  bool consistent = kinds.empty() || kinds.size() == batch.rows;
  for (const Type& type : types) {
    Column column(type);
    column.Deserialize(in);
    consistent &= column.size() == batch.rows;
    batch.columns.push_back(Share(std::move(column)));
  }
  if (!consistent || !in.AtEnd()) throw Error(Fault::kTransient, "a batch from another process is malformed");
  return batch;
}

}  // namespace millrace
