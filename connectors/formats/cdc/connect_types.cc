#include "connectors/formats/cdc/connect_types.h"

#include <algorithm>

#include "connectors/formats/scalar_text.h"
#include "core/data/decimal.h"

namespace millrace::connectors::cdc {
namespace {

using enum ConnectType::Form;

constexpr int64_t kMicros = 1'000'000;
constexpr int64_t kNanos = 1'000'000'000;
// The scale of a column for Debezium's VariableScaleDecimal.
constexpr int kVariableScale = 18;

constexpr ConnectType kTypes[] = {
    {"io.debezium.data.VariableScaleDecimal", kVariableDecimal},
    {"io.debezium.time.Date", kDays},
    {"io.debezium.time.MicroTime", kTimeOfDay, kMicros},
    {"io.debezium.time.MicroTimestamp", kEpochTime, kMicros},
    {"io.debezium.time.NanoTime", kTimeOfDay, kNanos},
    {"io.debezium.time.NanoTimestamp", kEpochTime, kNanos},
    {"io.debezium.time.Time", kTimeOfDay},
    {"io.debezium.time.Timestamp", kEpochTime},
    {"io.debezium.time.ZonedTime", kZonedTime},
    {"io.debezium.time.ZonedTimestamp", kZonedTimestamp},
    {"org.apache.kafka.connect.data.Date", kDays},
    {"org.apache.kafka.connect.data.Decimal", kDecimal},
    {"org.apache.kafka.connect.data.Time", kTimeOfDay},
    {"org.apache.kafka.connect.data.Timestamp", kEpochTime},
};

}  // namespace

const ConnectType* ConnectType::Named(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &ConnectType::name);
  return found != std::end(kTypes) ? found : nullptr;
}

Type ConnectType::ColumnType(int precision, int scale) const {
  constexpr int kMostDigits = Type::kMaxDecimalPrecision;
  switch (form) {
    case kDays:
      return Type::Date();
    case kTimeOfDay:
    case kZonedTime:
      return Type::Time(3);
    case kEpochTime:
      if (ticks_per_second == kNanos) return Type::Timestamp(9);
      return Type::Timestamp(ticks_per_second == kMicros ? 6 : 3);
    case kZonedTimestamp:
      return Type::TimestampLtz(6);
    case kDecimal:
      scale = std::clamp(scale, 0, kMostDigits);
      return Type::Decimal(precision > 0 ? std::clamp(precision, scale, kMostDigits) : kMostDigits, scale);
    case kVariableDecimal:
      break;
  }
  return Type::Decimal(kMostDigits, kVariableScale);
}

void AppendUnscaled(std::string_view bytes, int scale, Column& out) {
  Int128 unscaled = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? -1 : 0;
  for (const char byte : bytes) {
    if (unscaled >> 119 != unscaled >> 127) return out.AppendNull();
    unscaled = unscaled * 256 + static_cast<uint8_t>(byte);
  }
  const std::optional<Int128> value = FitsPrecision(unscaled, Type::kMaxDecimalPrecision)
                                          ? RescaleDecimal(unscaled, scale, out.type().precision(), out.type().scale())
                                          : std::nullopt;
  if (value) {
    out.Append<Int128>(*value);
  } else {
    out.AppendNull();
  }
}

bool AppendZoned(std::string_view text, Column& out) {
  if (out.type().kind() == TypeKind::kTime && text.ends_with('Z')) text.remove_suffix(1);
  return AppendParsed(text, out);
}

}  // namespace millrace::connectors::cdc
