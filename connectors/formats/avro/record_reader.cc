#include "connectors/formats/avro/record_reader.h"

#include <fmt/format.h>

#include "connectors/formats/map_keys.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"

namespace millrace::connectors::avro {
namespace {

using Action = Step::Action;

void Read(const Step& step, Input& in, Column& out);

std::string_view BytesOf(const Node& node, Input& in) {
  return node.kind == Kind::kFixed ? in.Take(node.size) : in.Bytes();
}

void AppendText(std::string_view bytes, Column& out) {
  utf8::AppendRepaired(bytes, out.mutable_data());
  out.FinishBytes();
}

void AppendNumber(int64_t value, Column& out) {
  VisitFixedWidth(out.layout(), [&]<typename T>(T) {
    if (std::is_integral_v<T> && static_cast<T>(value) != value) Input::Fail("a number is too large for the column");
    out.Append<T>(static_cast<T>(value));
  });
}

void AppendUuid(std::string_view bytes, Column& out) {
  Buffer& text = out.mutable_data();
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text.Append('-');
    for (const int shift : {4, 0}) text.Append("0123456789abcdef"[bytes[i] >> shift & 0xF]);
  }
  out.FinishBytes();
}

void AppendDecimalBytes(const Step& step, std::string_view bytes, Column& out) {
  cdc::AppendUnscaled(bytes, step.node->logical == Logical::kDecimal ? step.node->scale : step.type.scale(), out);
}

void ReadVariableDecimal(Input& in, Column& out) {
  const int64_t scale = in.Long();
  if (scale != static_cast<int16_t>(scale)) Input::Fail("the scale of a decimal is out of range");
  cdc::AppendUnscaled(in.Bytes(), static_cast<int>(scale), out);
}

void ReadZoned(const Step& step, Input& in, Column& out) {
  const std::string_view text = in.Bytes();
  if (!cdc::AppendZoned(text, out)) Input::Fail(fmt::format("'{}' is not a {}", Sample(text), step.type.ToString()));
}

void AppendTime(const Step& step, int64_t ticks, Column& out) {
  constexpr int64_t kFarthestSecond = INT64_MAX / 1'000'000 - 1;
  const int64_t rate = step.node->ticks_per_second;
  const Timestamp time =
      Timestamp{FloorDiv(ticks, rate), static_cast<int32_t>(FloorMod(ticks, rate) * (kNanosPerSecond / rate))}
          .Truncated(step.type.precision());
  const bool fits = step.action == Action::kTime ? time.seconds >= 0 && time.seconds < kSecondsPerDay
                                                 : std::abs(time.seconds) < kFarthestSecond;
  if (!fits) Input::Fail("a time is out of range");
  if (step.action == Action::kTime) {
    out.Append<int32_t>(time.milli_of_day());
  } else {
    AppendTimestamp(time, out);
  }
}

void ReadCollection(const Step& step, Input& in, Column& out) {
  Column& items = out.mutable_child(out.child_count() - 1);
  while (uint64_t count = in.Block(*step.node)) {
    for (; count > 0; --count) {
      if (step.action == Action::kMap) AppendText(in.Bytes(), out.mutable_child(0));
      Read(step.steps[0], in, items);
    }
  }
  if (step.action == Action::kMap) {
    FinishMap(out);
  } else {
    out.FinishList();
  }
}

template <typename ColumnAt>
void ReadFields(const Step& record, Input& in, ColumnAt column_at) {
  for (const Step& field : record.steps) {
    try {
      if (field.column == Step::kNoColumn) {
        in.Skip(*field.node);
      } else {
        Read(field, in, column_at(field.column));
      }
    } catch (Malformed& malformed) {
      if (malformed.path.empty()) malformed.path = field.path;
      throw;
    }
  }
}

[[noreturn]] void Refuse(const Step& step) {
  Input::Fail(fmt::format("it holds {} where the table has {}", step.node != nullptr ? step.node->ToString() : "null",
                          step.type.ToString()));
}

void Read(const Step& given, Input& in, Column& out) {
  const Step& step = given.action == Action::kUnion ? given.steps[in.Choice(given.steps.size())] : given;
  switch (step.action) {
    case Action::kNull:
      return step.type.nullable() ? out.AppendNull() : Refuse(step);
    case Action::kBoolean:
      return out.Append<uint8_t>(in.Fixed<uint8_t>() == 1);
    case Action::kInteger:
      return AppendNumber(in.Long(), out);
    case Action::kFloat:
      return out.layout() == Layout::kFloat ? out.Append<float>(in.Fixed<float>())
                                            : out.Append<double>(in.Fixed<float>());
    case Action::kDouble:
      return out.Append<double>(in.Fixed<double>());
    case Action::kString:
      return AppendText(BytesOf(*step.node, in), out);
    case Action::kBytes:
      return out.AppendBytes(BytesOf(*step.node, in));
    case Action::kEnum: {
      const std::optional<std::string>& symbol = step.symbols[in.Choice(step.symbols.size())];
      return symbol ? out.AppendBytes(*symbol) : Input::Fail("it holds a symbol that the table's schema lacks");
    }
    case Action::kUuid:
      return AppendUuid(BytesOf(*step.node, in), out);
    case Action::kDecimal:
      return AppendDecimalBytes(step, BytesOf(*step.node, in), out);
    case Action::kTime:
    case Action::kTimestamp:
      return AppendTime(step, in.Long(), out);
    case Action::kZoned:
      return ReadZoned(step, in, out);
    case Action::kVariableDecimal:
      return ReadVariableDecimal(in, out);
    case Action::kRecord:
      ReadFields(step, in, [&](size_t index) -> Column& { return out.mutable_child(index); });
      return out.FinishRow();
    case Action::kArray:
    case Action::kMap:
      return ReadCollection(step, in, out);
    case Action::kDefault: {
      Input fallback(step.fallback);
      return Read(step.steps[0], fallback, out);
    }
    default:
      Refuse(step);
  }
}

}  // namespace

void ReadRecord(const Step& record, Input& in, RowBuilder& out) {
  const Step& step = record.action == Action::kUnion ? record.steps[in.Choice(record.steps.size())] : record;
  if (step.action == Action::kNull) return;
  if (step.action != Action::kRecord) Refuse(step);
  ReadFields(step, in, [&](size_t index) -> Column& { return out.column(index); });
  out.FinishRow();
}

void ReadMessage(const Step& record, std::string_view message, RowBuilder& out) try {
  Input in(message);
  ReadRecord(record, in, out);
  if (!in.rest().empty()) Input::Fail("bytes are left over after it");
} catch (const Malformed& malformed) {
  throw NotAvro(malformed, message);
}

Error NotAvro(const Malformed& malformed, std::string_view bytes) {
  const std::string column = malformed.path.empty() ? "" : fmt::format("column {}: ", QuoteIdentifier(malformed.path));
  return Error(Fault::kData,
               fmt::format("{}cannot read the Avro record, as {}: {}", column, malformed.why, Sample(bytes, 40)));
}

}  // namespace millrace::connectors::avro
