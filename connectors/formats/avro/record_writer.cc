#include "connectors/formats/avro/record_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "connectors/formats/avro/binary.h"
#include "core/data/decimal.h"
#include "core/error.h"
#include "core/time/datetime.h"

namespace millrace::connectors::avro {
namespace {

using Action = Step::Action;

void WriteValue(const Step& step, const Column& column, size_t row, Buffer& out);

[[noreturn]] void CannotHold(const Step& step, std::string_view value) {
  throw Error(Fault::kData, fmt::format("column {}: the Avro type {} cannot hold {}", QuoteIdentifier(step.path),
                                        step.node->ToString(), value));
}

void WriteBytes(const Step& step, std::string_view bytes, Buffer& out) {
  if (step.node->kind != Kind::kFixed) return AppendSizedBytes(bytes, out);
  if (bytes.size() != step.node->size) CannotHold(step, fmt::format("{} bytes", bytes.size()));
  out.Append(bytes);
}

void WriteUuid(const Step& step, std::string_view text, Buffer& out) {
  std::string_view rest = text;
  for (size_t i = 0; i < step.node->size; ++i, rest.remove_prefix(2)) {
    if (rest.starts_with('-')) rest.remove_prefix(1);
    uint8_t byte = 0;
    if (rest.size() < 2 || std::from_chars(rest.data(), rest.data() + 2, byte, 16).ptr != rest.data() + 2) {
      CannotHold(step, Sample(text));
    }
    out.AppendFixed(byte);
  }
  if (!rest.empty()) CannotHold(step, Sample(text));
}

// Big-endian two's complement, in the fewest bytes or in those of the fixed type.
void WriteDecimal(const Step& step, Int128 value, Buffer& out) {
  const Node& node = *step.node;
  if (node.logical == Logical::kDecimal) {
    const int precision = std::min(node.precision, Type::kMaxDecimalPrecision);
    const std::optional<Int128> rescaled = RescaleDecimal(value, step.type.scale(), precision, node.scale);
    if (!rescaled) CannotHold(step, "so many digits");
    value = *rescaled;
  }
  size_t size = 1;
  while (value >> (8 * size - 1) != value >> 127) ++size;
  if (node.kind != Kind::kFixed) {
    AppendLong(static_cast<int64_t>(size), out);
  } else if (std::exchange(size, node.size) > node.size) {
    CannotHold(step, "so many digits");
  }
  while (size-- > 0) out.Append(static_cast<char>(value >> std::min<size_t>(8 * size, 127)));
}

void WriteTimestamp(const Step& step, Timestamp time, Buffer& out) {
  const int64_t rate = step.node->ticks_per_second;
  const Int128 ticks = Int128{time.seconds} * rate + time.nanos / (kNanosPerSecond / rate);
  if (!FitsInt64(ticks)) CannotHold(step, "a time so far from 1970");
  AppendLong(static_cast<int64_t>(ticks), out);
}

void WriteCollection(const Step& step, const Column& column, size_t row, Buffer& out) {
  const uint32_t begin = column.offsets()[row];
  const uint32_t end = column.offsets()[row + 1];
  if (end > begin) AppendLong(end - begin, out);
  for (uint32_t item = begin; item < end; ++item) {
    if (step.action == Action::kMap) {
      if (column.child(0).IsNull(item)) CannotHold(step, "a key that is NULL");
      AppendSizedBytes(column.child(0).GetBytes(item), out);
    }
    WriteValue(step.steps[0], column.child(column.child_count() - 1), item, out);
  }
  AppendLong(0, out);
}

const Step& WriteBranch(const Step& step, bool is_null, Buffer& out) {
  for (const Step& branch : step.steps) {
    if ((branch.action == Action::kNull) != is_null || branch.action == Action::kRefuse) continue;
    AppendLong(&branch - step.steps.data(), out);
    return branch;
  }
  CannotHold(step, is_null ? "NULL" : "a value");
}

void WriteValue(const Step& given, const Column& column, size_t row, Buffer& out) {
  const bool is_null = column.IsNull(row);
  const Step& step = given.action == Action::kUnion ? WriteBranch(given, is_null, out) : given;
  if (is_null && step.action != Action::kNull) CannotHold(step, "NULL");
  switch (step.action) {
    case Action::kBoolean:
      return out.AppendFixed(column.Get<uint8_t>(row));
    case Action::kInteger:
      return VisitFixedWidth(column.layout(),
                             [&]<typename T>(T) { AppendLong(static_cast<int64_t>(column.Get<T>(row)), out); });
    case Action::kFloat:
      return out.AppendFixed(column.Get<float>(row));
    case Action::kDouble:
      return out.AppendFixed(column.layout() == Layout::kFloat ? column.Get<float>(row) : column.Get<double>(row));
    case Action::kString:
    case Action::kBytes:
      return WriteBytes(step, column.GetBytes(row), out);
    case Action::kEnum: {
      const std::vector<std::string>& symbols = step.node->symbols;
      const auto symbol = std::find(symbols.begin(), symbols.end(), column.GetBytes(row));
      if (symbol == symbols.end()) CannotHold(step, fmt::format("'{}'", Sample(column.GetBytes(row))));
      return AppendLong(symbol - symbols.begin(), out);
    }
    case Action::kUuid:
      return WriteUuid(step, column.GetBytes(row), out);
    case Action::kDecimal:
      return WriteDecimal(step, column.Get<Int128>(row), out);
    case Action::kTime:
      return WriteTimestamp(step, Timestamp::FromMillis(column.Get<int32_t>(row)), out);
    case Action::kTimestamp:
      return WriteTimestamp(step, GetTimestamp(column, row), out);
    case Action::kRecord:
      for (const Step& field : step.steps) {
        if (field.column == Step::kNoColumn) {
          out.Append(field.fallback);
        } else {
          WriteValue(field, column.child(field.column), row, out);
        }
      }
      return;
    case Action::kArray:
    case Action::kMap:
      return WriteCollection(step, column, row, out);
    default:
      return;
  }
}

}  // namespace

void RecordWriter::Write(const Column& rows, size_t row, Buffer& out) const { WriteValue(record_, rows, row, out); }

}  // namespace millrace::connectors::avro
