#include "connectors/iceberg/spec/values.h"

#include "core/time/datetime.h"

namespace millrace::connectors::iceberg {

void AppendDecimalBytes(Int128 value, Buffer& out) {
  size_t size = 1;
  while (value >> (8 * size - 1) != value >> 127) ++size;
  while (size-- > 0) out.Append(static_cast<char>(value >> 8 * size));
}

std::optional<Int128> DecimalIn(std::string_view bytes) {
  if (bytes.empty() || bytes.size() > sizeof(Int128)) return std::nullopt;
  UInt128 value = static_cast<int8_t>(bytes[0]) < 0 ? ~UInt128{0} : 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return static_cast<Int128>(value);
}

std::optional<int64_t> IntegerIn(std::string_view bytes) {
  if (bytes.size() == sizeof(int32_t)) return ByteReader(bytes).ReadFixed<int32_t>();
  if (bytes.size() == sizeof(int64_t)) return ByteReader(bytes).ReadFixed<int64_t>();
  return std::nullopt;
}

void AppendValueBytes(const Column& column, size_t row, Buffer& out) {
  const TypeKind kind = column.type().kind();
  if (column.layout() == Layout::kBytes) return out.Append(column.GetBytes(row));
  if (kind == TypeKind::kDecimal) return AppendDecimalBytes(column.Get<Int128>(row), out);
  if (kind == TypeKind::kTime) return out.AppendFixed(int64_t{column.Get<int32_t>(row)} * 1000);
  if (column.layout() == Layout::kInt128) return out.AppendFixed(static_cast<int64_t>(column.Get<Int128>(row)));
  VisitFixedWidth(column.layout(), [&]<typename T>(T) { out.AppendFixed(column.Get<T>(row)); });
}

bool ParseValueBytes(std::string_view bytes, Column& out) {
  const Type& type = out.type();
  if (out.layout() == Layout::kBytes) {
    out.AppendBytes(bytes);
    return true;
  }
  if (type.IsFloating()) {
    if (bytes.size() != sizeof(float) && bytes.size() != sizeof(double)) return false;
    const double value =
        bytes.size() == sizeof(float) ? ByteReader(bytes).ReadFixed<float>() : ByteReader(bytes).ReadFixed<double>();
    VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(static_cast<T>(value)); });
    return true;
  }
  std::optional<Int128> value = IntegerIn(bytes);
  if (type.kind() == TypeKind::kDecimal) value = DecimalIn(bytes);
  if (type.kind() == TypeKind::kBoolean && bytes.size() == 1) value = bytes[0] != 0;
  if (!value || type.IsNested()) return false;
  if (type.kind() == TypeKind::kTime) *value /= 1000;
  VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(static_cast<T>(*value)); });
  return true;
}

bool IsLess(std::string_view left, std::string_view right, const Type& type) {
  if (type.kind() == TypeKind::kDecimal) return DecimalIn(left) < DecimalIn(right);
  if (type.HasLength() || type.kind() == TypeKind::kBoolean) return left < right;
  return IntegerIn(left) < IntegerIn(right);
}

}  // namespace millrace::connectors::iceberg
