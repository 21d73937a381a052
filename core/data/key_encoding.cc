#include <algorithm>
#include <cmath>
#include <string>

#include "core/data/row_encoding.h"

// The key encoding. A value starts with a marker. Numbers follow big-endian, changed so that negative ones come
// first. In a string, the bytes 0 and 1 are written as 1 1 and 1 2. Strings and lists end with a 0. A descending
// value has every byte inverted.
namespace millrace {
namespace {

constexpr char kEnd = 0;
constexpr char kEscape = 1;
constexpr char kNullFirst = 1;
constexpr char kPresent = 2;
constexpr char kNullLast = 3;

template <typename T>
using Bits =
    typename std::conditional_t<std::is_floating_point_v<T>, std::conditional<sizeof(T) == 4, uint32_t, uint64_t>,
                                std::make_unsigned<T>>::type;

template <typename T>
constexpr Bits<T> kSignBit = Bits<T>{1} << (8 * sizeof(T) - 1);

template <typename U>
U SwapBytes(U bits) {
  if constexpr (sizeof(U) == 16) {
    return U{__builtin_bswap64(static_cast<uint64_t>(bits))} << 64 | __builtin_bswap64(bits >> 64);
  } else {
    return static_cast<U>(__builtin_bswap64(bits) >> (64 - 8 * sizeof(U)));
  }
}

template <typename T>
Bits<T> ToOrdered(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Bits<T>>(std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value + T{0});
    return SwapBytes<Bits<T>>((bits & kSignBit<T>) != 0 ? ~bits : bits | kSignBit<T>);
  } else {
    return SwapBytes<Bits<T>>(static_cast<Bits<T>>(value) ^ kSignBit<T>);
  }
}

template <typename T>
T FromOrdered(Bits<T> stored) {
  const Bits<T> bits = SwapBytes(stored);
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>((bits & kSignBit<T>) != 0 ? bits ^ kSignBit<T> : ~bits);
  } else {
    return static_cast<T>(bits ^ kSignBit<T>);
  }
}

bool NeedsEscapes(std::string_view bytes) {
  return bytes.find(kEnd) != std::string_view::npos || bytes.find(kEscape) != std::string_view::npos;
}

void EncodeKey(const Column& column, size_t row, char null_marker, Buffer& out);

// Equal maps give equal keys, whatever the order of their entries.
void EncodeEntries(const Column& map, size_t row, Buffer& out) {
  std::vector<std::string> entries;
  for (size_t entry = map.offsets()[row]; entry < map.offsets()[row + 1]; ++entry) {
    Buffer bytes;
    EncodeKey(map.child(0), entry, kNullFirst, bytes);
    EncodeKey(map.child(1), entry, kNullFirst, bytes);
    entries.emplace_back(bytes.view());
  }
  std::sort(entries.begin(), entries.end());
  for (const std::string& entry : entries) out.Append(entry);
}

void EncodeKey(const Column& column, size_t row, char null_marker, Buffer& out) {
  out.Append(column.IsNull(row) ? null_marker : kPresent);
  if (column.IsNull(row)) return;
  if (column.layout() < Layout::kBytes) {
    VisitFixedWidth(column.layout(), [&]<typename T>(T) { out.AppendFixed(ToOrdered(column.Get<T>(row))); });
    return;
  }
  if (column.layout() == Layout::kStruct) {
    for (size_t i = 0; i < column.child_count(); ++i) EncodeKey(column.child(i), row, kNullFirst, out);
    return;
  }
  if (column.layout() == Layout::kBytes) {
    for (const char byte : column.GetBytes(row)) {
      const bool escaped = byte == kEnd || byte == kEscape;
      if (escaped) out.Append(kEscape);
      out.Append(static_cast<char>(byte + escaped));
    }
  } else if (column.child_count() == 2) {
    EncodeEntries(column, row, out);
  } else {
    for (size_t i = column.offsets()[row]; i < column.offsets()[row + 1]; ++i) {
      EncodeKey(column.child(0), i, kNullFirst, out);
    }
  }
  out.Append(kEnd);
}

void DecodeBytes(ByteReader& in, char mask, Column& out) {
  const std::string_view stored = in.Read(in.rest().find(static_cast<char>(kEnd ^ mask)));
  in.Read(1);
  if (mask == 0 && stored.find(kEscape) == std::string_view::npos) {
    out.AppendBytes(stored);
    return;
  }
  for (size_t i = 0; i < stored.size(); ++i) {
    const bool escaped = (stored[i] ^ mask) == kEscape && i + 1 < stored.size();
    i += escaped;
    out.mutable_data().Append(static_cast<char>((stored[i] ^ mask) - escaped));
  }
  out.FinishBytes();
}

template <typename T>
void DecodeNumber(ByteReader& in, char mask, Column& out) {
  const auto stored = in.ReadFixed<Bits<T>>();
  out.Append<T>(FromOrdered<T>(mask != 0 ? ~stored : stored));
}

void DecodeKey(ByteReader& in, char mask, Column& out) {
  if ((in.ReadFixed<char>() ^ mask) != kPresent) {
    out.AppendNull();
  } else if (out.layout() < Layout::kBytes) {
    VisitFixedWidth(out.layout(), [&]<typename T>(T) { DecodeNumber<T>(in, mask, out); });
  } else if (out.layout() == Layout::kBytes) {
    DecodeBytes(in, mask, out);
  } else if (out.layout() == Layout::kStruct) {
    for (size_t i = 0; i < out.child_count(); ++i) DecodeKey(in, mask, out.mutable_child(i));
    out.FinishRow();
  } else {
    while (!in.rest().starts_with(static_cast<char>(kEnd ^ mask))) {
      for (size_t i = 0; i < out.child_count(); ++i) DecodeKey(in, mask, out.mutable_child(i));
    }
    in.Read(1);
    out.FinishList();
  }
}

// Writes one column of a batch's keys. Numbers and plain strings go straight to their place, and the rest is encoded
// aside first.
class KeyColumn {
 public:
  KeyColumn(const Column& column, size_t rows, SortOrder order)
      : column_(column),
        null_marker_(order.nulls_last != order.descending ? kNullLast : kNullFirst),
        is_aside_(order.descending || column.layout() > Layout::kBytes ||
                  (column.layout() == Layout::kBytes && NeedsEscapes(column.data()))) {
    Buffer key;
    for (size_t row = 0; is_aside_ && row < rows; ++row) {
      key.Clear();
      EncodeKey(column, row, null_marker_, key);
      for (size_t i = 0; order.descending && i < key.size(); ++i) key.data()[i] ^= ~0;
      aside_.Add(key.view());
    }
  }

  void AddLengths(std::span<uint32_t> lengths) const {
    if (is_aside_) {
      for (size_t row = 0; row < lengths.size(); ++row) lengths[row] += aside_[row].size();
    } else if (column_.layout() == Layout::kBytes) {
      for (size_t row = 0; row < lengths.size(); ++row) {
        lengths[row] += column_.IsNull(row) ? 1 : 2 + column_.GetBytes(row).size();
      }
    } else {
      const size_t width = VisitFixedWidth(column_.layout(), [](auto value) { return sizeof(value); });
      for (size_t row = 0; row < lengths.size(); ++row) lengths[row] += column_.IsNull(row) ? 1 : 1 + width;
    }
  }

  void Write(std::span<char*> cursors) const {
    if (is_aside_) {
      for (size_t row = 0; row < cursors.size(); ++row) cursors[row] = CopyBytes(aside_[row], cursors[row]);
    } else if (column_.layout() == Layout::kBytes) {
      WritePresent(cursors, [&](size_t row, char* at) {
        at = CopyBytes(column_.GetBytes(row), at);
        *at = kEnd;
        return at + 1;
      });
    } else {
      VisitFixedWidth(column_.layout(), [&]<typename T>(T) {
        WritePresent(cursors, [values = column_.values<T>()](size_t row, char* at) {
          const Bits<T> bits = ToOrdered(values[row]);
          std::memcpy(at, &bits, sizeof(T));
          return at + sizeof(T);
        });
      });
    }
  }

 private:
  template <typename WriteBody>
  void WritePresent(std::span<char*> cursors, WriteBody write_body) const {
    const bool may_have_nulls = column_.MayHaveNulls();
    for (size_t row = 0; row < cursors.size(); ++row) {
      char* at = cursors[row];
      const bool is_null = may_have_nulls && column_.IsNull(row);
      *at++ = is_null ? null_marker_ : kPresent;
      cursors[row] = is_null ? at : write_body(row, at);
    }
  }

  const Column& column_;
  char null_marker_;
  bool is_aside_;
  EncodedRows aside_;
};

}  // namespace

void EncodeKeys(std::span<const ColumnPtr> columns, size_t rows, EncodedRows& out, std::span<const SortOrder> orders) {
  std::vector<uint32_t> lengths(rows);
  std::vector<KeyColumn> parts;
  parts.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    parts.emplace_back(*columns[i], rows, orders.empty() ? SortOrder{} : orders[i]).AddLengths(lengths);
  }
  std::vector<char*> cursors = out.Allocate(lengths);
  for (const KeyColumn& part : parts) part.Write(cursors);
}

void DecodeKeyColumn(std::span<ByteReader> keys, Column& out, SortOrder order) {
  const auto mask = static_cast<char>(order.descending ? ~0 : 0);
  out.Reserve(out.size() + keys.size());
  for (ByteReader& key : keys) DecodeKey(key, mask, out);
}

}  // namespace millrace
