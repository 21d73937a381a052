#include "core/data/decimal.h"

#include <algorithm>
#include <charconv>

#include "core/text/number_text.h"

namespace millrace {
namespace {

using Status = ParsedDecimal::Status;

// A number's text, taken apart. Its value is the digits of `whole` and `fraction` together, times 10^exponent.
struct DecimalText {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t exponent = 0;

  int64_t digit_count() const { return static_cast<int64_t>(whole.size() + fraction.size()); }
  int digit(size_t index) const { return (index < whole.size() ? whole[index] : fraction[index - whole.size()]) - '0'; }
};

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

std::optional<DecimalText> SplitDecimal(std::string_view text) {
  DecimalText parts;
  parts.negative = text.starts_with('-');
  if (parts.negative || text.starts_with('+')) text.remove_prefix(1);
  parts.whole = TakeDigits(text);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    parts.fraction = TakeDigits(text);
  }
  if (parts.digit_count() == 0) return std::nullopt;
  if (!text.empty()) {
    if (text[0] != 'e' && text[0] != 'E') return std::nullopt;
    const auto exponent = ParseInteger<int32_t>(text.substr(1));
    if (!exponent) return std::nullopt;
    parts.exponent = *exponent;
  }
  parts.exponent -= static_cast<int64_t>(parts.fraction.size());
  return parts;
}

// Writes the digits so that they end at `end`, and returns where they begin.
char* WriteDigitsBackwards(UInt128 value, char* end) {
  constexpr int kChunkDigits = 19;
  constexpr auto kChunk = static_cast<uint64_t>(kPowersOfTen[kChunkDigits]);
  for (; value > UINT64_MAX; value /= kChunk) {
    auto low = static_cast<uint64_t>(value % kChunk);
    for (int i = 0; i < kChunkDigits; ++i, low /= 10) *--end = static_cast<char>('0' + low % 10);
  }
  for (auto rest = static_cast<uint64_t>(value); rest != 0; rest /= 10) *--end = static_cast<char>('0' + rest % 10);
  return end;
}

template <typename T>
T DivideRoundedAs(T dividend, T divisor) {
  const T quotient = dividend / divisor;
  const T rest = dividend < 0 ? quotient * divisor - dividend : dividend - quotient * divisor;
  if (rest < divisor - rest) return quotient;
  return dividend < 0 ? quotient - 1 : quotient + 1;
}

}  // namespace

Int128 DivideRounded(Int128 dividend, Int128 divisor) {
  if (FitsInt64(dividend) && FitsInt64(divisor)) {
    return DivideRoundedAs(static_cast<int64_t>(dividend), static_cast<int64_t>(divisor));
  }
  return DivideRoundedAs(dividend, divisor);
}

std::optional<Int128> RescaleDecimal(Int128 value, int from_scale, int precision, int scale) {
  const int64_t shift = int64_t{scale} - from_scale;
  if (value == 0 || shift < -Type::kMaxDecimalPrecision) return 0;
  if (shift >= 0) {
    if (shift > precision || !FitsPrecision(value, precision - static_cast<int>(shift))) return std::nullopt;
    return value * kPowersOfTen[shift];
  }
  const Int128 rounded = DivideRounded(value, kPowersOfTen[-shift]);
  if (!FitsPrecision(rounded, precision)) return std::nullopt;
  return rounded;
}

ParsedDecimal ParseDecimal(std::string_view text, int precision, int scale) {
  const std::optional<DecimalText> parts = SplitDecimal(text);
  if (!parts) return {Status::kMalformed};

  const int64_t shift = parts->exponent + scale;
  const int64_t kept = parts->digit_count() + std::min<int64_t>(shift, 0);
  Int128 value = 0;
  for (int64_t i = 0; i < kept; ++i) {
    if (value >= kPowersOfTen[precision - 1]) return {Status::kTooLarge};
    value = value * 10 + parts->digit(i);
  }
  if (kept >= 0 && kept < parts->digit_count() && parts->digit(kept) >= 5) ++value;

  const auto padding = static_cast<int>(std::clamp<int64_t>(shift, 0, precision + 1));
  const std::optional<Int128> scaled = RescaleDecimal(value, scale - padding, precision, scale);
  if (!scaled) return {Status::kTooLarge};
  return {Status::kOk, parts->negative ? -*scaled : *scaled};
}

void AppendDecimal(Int128 value, int scale, Buffer& out) {
  char digits[Type::kMaxDecimalPrecision + 2];
  char* const end = digits + sizeof digits;
  char* const point = end - scale;
  char* begin = WriteDigitsBackwards(value < 0 ? -static_cast<UInt128>(value) : static_cast<UInt128>(value), end);
  while (begin >= point) *--begin = '0';

  if (value < 0) out.Append('-');
  out.Append(std::string_view(begin, point));
  if (scale == 0) return;
  out.Append('.');
  out.Append(std::string_view(point, end));
}

double DecimalToDouble(Int128 value, int scale) {
  // Within these bounds both operands are exact, so the quotient is rounded only once.
  if (FitsPrecision(value, 15) && scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(value)) /
           static_cast<double>(static_cast<int64_t>(kPowersOfTen[scale]));
  }
  thread_local Buffer text;
  text.Clear();
  AppendDecimal(value, scale, text);
  return *ParseDouble(text.view());
}

std::optional<Int128> DecimalFromDouble(double value, int precision, int scale) {
  char text[32];
  const char* end = std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr;
  const ParsedDecimal parsed = ParseDecimal(std::string_view(text, end), precision, scale);
  if (!parsed.ok()) return std::nullopt;
  return parsed.value;
}

}  // namespace millrace
