#include "core/data/row_encoding.h"

#include <algorithm>

// The value encoding. A value starts with a varint: 0 for NULL, and otherwise 1 more than the length of a string or
// a list, or 1. Then come its bytes, its elements or its fields.
namespace millrace {
namespace {

// Lists and rows are rare, so they are encoded aside and then copied like strings.
EncodedRows EncodeNested(const Column& column, size_t rows) {
  EncodedRows encoded;
  Buffer value;
  for (size_t row = 0; row < rows; ++row) {
    value.Clear();
    EncodeValue(column, row, value);
    encoded.Add(value.view());
  }
  return encoded;
}

void AddLengths(const Column& column, std::span<uint32_t> lengths) {
  if (column.layout() == Layout::kBytes) {
    for (size_t row = 0; row < lengths.size(); ++row) {
      const size_t size = column.GetBytes(row).size();
      lengths[row] += VarintLength(size + 1) + size;
    }
    return;
  }
  const size_t width = VisitFixedWidth(column.layout(), [](auto value) { return sizeof(value); });
  for (size_t row = 0; row < lengths.size(); ++row) lengths[row] += column.IsNull(row) ? 1 : 1 + width;
}

void WriteColumn(const Column& column, std::span<char*> cursors) {
  if (column.layout() == Layout::kBytes) {
    for (size_t row = 0; row < cursors.size(); ++row) {
      const std::string_view bytes = column.GetBytes(row);
      cursors[row] = CopyBytes(bytes, WriteVarint(column.IsNull(row) ? 0 : bytes.size() + 1, cursors[row]));
    }
    return;
  }
  VisitFixedWidth(column.layout(), [&]<typename T>(T) {
    for (size_t row = 0; row < cursors.size(); ++row) {
      const bool present = !column.IsNull(row);
      char* at = cursors[row];
      *at++ = static_cast<char>(present);
      if (present) std::memcpy(at, column.values<T>() + row, sizeof(T));
      cursors[row] = present ? at + sizeof(T) : at;
    }
  });
}

}  // namespace

std::vector<char*> EncodedRows::Allocate(std::span<const uint32_t> lengths) {
  offsets_.resize(lengths.size() + 1);
  for (size_t row = 0; row < lengths.size(); ++row) offsets_[row + 1] = offsets_[row] + lengths[row];
  bytes_.Resize(offsets_.back());
  std::vector<char*> starts(lengths.size());
  for (size_t row = 0; row < lengths.size(); ++row) starts[row] = bytes_.data() + offsets_[row];
  return starts;
}

std::vector<ByteReader> EncodedRows::Readers() const {
  std::vector<ByteReader> readers(size());
  for (size_t row = 0; row < size(); ++row) readers[row] = ByteReader((*this)[row]);
  return readers;
}

void EncodeValues(std::span<const ColumnPtr> columns, size_t rows, EncodedRows& out) {
  std::vector<uint32_t> lengths(rows);
  std::vector<EncodedRows> nested;
  for (const ColumnPtr& column : columns) {
    if (column->layout() <= Layout::kBytes) {
      AddLengths(*column, lengths);
      continue;
    }
    nested.push_back(EncodeNested(*column, rows));
    for (size_t row = 0; row < rows; ++row) lengths[row] += nested.back()[row].size();
  }
  std::vector<char*> cursors = out.Allocate(lengths);
  auto next_nested = nested.begin();
  for (const ColumnPtr& column : columns) {
    if (column->layout() <= Layout::kBytes) {
      WriteColumn(*column, cursors);
      continue;
    }
    const EncodedRows& values = *next_nested++;
    for (size_t row = 0; row < rows; ++row) cursors[row] += values[row].copy(cursors[row], values[row].size());
  }
}

void DecodeValueColumn(std::span<ByteReader> rows, Column& out) {
  if (out.layout() < Layout::kBytes) {
    VisitFixedWidth(out.layout(), [&]<typename T>(T) {
      const size_t base = out.size();
      T* values = out.Extend<T>(rows.size());
      for (size_t row = 0; row < rows.size(); ++row) {
        const bool present = rows[row].ReadFixed<uint8_t>() != 0;
        values[row] = present ? rows[row].ReadFixed<T>() : T{};
        if (!present) out.SetNull(base + row);
      }
    });
    return;
  }
  for (ByteReader& row : rows) DecodeValue(row, out);
}

void EncodeValue(const Column& column, size_t row, Buffer& out) {
  if (column.IsNull(row)) {
    out.AppendVarint(0);
  } else if (column.layout() == Layout::kBytes) {
    out.AppendVarint(column.GetBytes(row).size() + 1);
    out.Append(column.GetBytes(row));
  } else if (column.layout() == Layout::kList) {
    out.AppendVarint(column.offsets()[row + 1] - column.offsets()[row] + 1);
    for (size_t element = column.offsets()[row]; element < column.offsets()[row + 1]; ++element) {
      for (size_t i = 0; i < column.child_count(); ++i) EncodeValue(column.child(i), element, out);
    }
  } else if (column.layout() == Layout::kStruct) {
    out.AppendVarint(1);
    for (size_t i = 0; i < column.child_count(); ++i) EncodeValue(column.child(i), row, out);
  } else {
    out.AppendVarint(1);
    VisitFixedWidth(column.layout(), [&]<typename T>(T) { out.AppendFixed(column.Get<T>(row)); });
  }
}

void DecodeValue(ByteReader& in, Column& out) {
  const uint64_t head = in.ReadVarint();
  if (head == 0) {
    out.AppendNull();
  } else if (out.layout() == Layout::kBytes) {
    out.AppendBytes(in.Read(head - 1));
  } else if (out.layout() == Layout::kList) {
    for (uint64_t element = 1; element < head; ++element) {
      for (size_t i = 0; i < out.child_count(); ++i) DecodeValue(in, out.mutable_child(i));
    }
    out.FinishList();
  } else if (out.layout() == Layout::kStruct) {
    for (size_t i = 0; i < out.child_count(); ++i) DecodeValue(in, out.mutable_child(i));
    out.FinishRow();
  } else {
    VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(in.ReadFixed<T>()); });
  }
}

}  // namespace millrace
