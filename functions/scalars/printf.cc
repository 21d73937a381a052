#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "functions/casts/to_text.h"
#include "functions/digits.h"
#include "functions/scalars/scalars.h"

// The language of java.util.Formatter.
namespace millrace::functions {
namespace {

// %[argument$][flags][width][.precision]conversion
struct Specifier {
  std::string text_before;
  size_t argument = 0;
  std::string flags;
  size_t width = 0;
  std::optional<int32_t> precision;
  char conversion = 0;  // In lower case.
  bool capitals = false;

  bool Has(char flag) const { return flags.find(flag) != std::string::npos; }
  bool TakesArgument() const { return conversion != '%' && conversion != 'n'; }

  bool IsValid() const {
    constexpr std::pair<std::string_view, std::string_view> kFlags[] = {
        {"n", ""}, {"%", "-"}, {"sbc", "-<"}, {"d", "-<+ 0,("}, {"ox", "-<#0"}, {"e", "-<#+ 0("}, {"fg", "-<#+ 0,("}};
    const auto among = [&](std::string_view conversions) { return conversions.find(conversion) != std::string::npos; };
    const auto* rule = std::find_if(std::begin(kFlags), std::end(kFlags), [&](auto& r) { return among(r.first); });
    return rule != std::end(kFlags) && flags.find_first_not_of(rule->second) == std::string::npos &&
           !(precision && among("n%cdox")) && !(capitals && among("ndof")) && !(Has('+') && Has(' ')) &&
           !(Has('-') && Has('0')) && (width > 0 || !(Has('-') || Has('0')));
  }
};

std::string_view TakeAny(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

struct Format {
  explicit Format(std::string_view text) {
    size_t next_argument = 0;
    std::optional<size_t> previous;
    for (size_t percent; valid && (percent = text.find('%')) != std::string_view::npos;) {
      Specifier& specifier = specifiers.emplace_back(Specifier{.text_before = std::string(text.substr(0, percent))});
      text.remove_prefix(percent + 1);
      const std::optional<int32_t> position = TakePosition(text);
      valid = ParseRest(text, specifier) && position != 0 && (previous || !specifier.Has('<'));
      if (!valid || !specifier.TakesArgument()) continue;
      if (specifier.Has('<')) {
        specifier.argument = *previous;
      } else {
        specifier.argument = position ? *position - 1 : next_argument++;
      }
      previous = specifier.argument;
    }
    text_after = text;
  }

  static std::optional<int32_t> TakeNumber(std::string_view& text) {
    const std::string_view digits = TakeAny(text, "0123456789");
    return digits.empty() ? std::nullopt : std::optional(ParseInteger<int32_t>(digits).value_or(INT32_MAX));
  }

  static std::optional<int32_t> TakePosition(std::string_view& text) {
    std::string_view rest = text;
    const std::optional<int32_t> position = TakeNumber(rest);
    if (!position || !rest.starts_with('$')) return std::nullopt;
    text = rest.substr(1);
    return position;
  }

  static bool ParseRest(std::string_view& text, Specifier& specifier) {
    specifier.flags = TakeAny(text, "-#+ 0,(<");
    specifier.width = TakeNumber(text).value_or(0);
    if (text.starts_with('.')) {
      text.remove_prefix(1);
      specifier.precision = TakeNumber(text);
      if (!specifier.precision) return false;
    }
    if (text.empty()) return false;
    constexpr size_t kWidest = 1 << 20;
    if (std::max<size_t>(specifier.width, specifier.precision.value_or(0)) > kWidest) {
      ThrowBadValue(fmt::format("PRINTF takes a width or a precision of at most {}", kWidest));
    }
    specifier.capitals = text[0] >= 'A' && text[0] <= 'Z';
    specifier.conversion = static_cast<char>(text[0] + specifier.capitals * ('a' - 'A'));
    if (specifier.conversion == 't' || specifier.conversion == 'h' || specifier.conversion == 'a') {
      throw Error(Fault::kUnsupported, fmt::format("the conversion %{} of PRINTF is not supported", text[0]));
    }
    text.remove_prefix(1);
    return specifier.IsValid();
  }

  std::vector<Specifier> specifiers;
  std::string text_after;
  bool valid = true;
};

void AppendRepeated(char c, int64_t count, Buffer& out) {
  if (count > 0) std::memset(out.Extend(count), c, count);
}

int64_t IntegerOf(Value value) {
  return VisitFixedWidth(value.column->layout(), [&]<typename T>(T) { return static_cast<int64_t>(value.As<T>()); });
}

// Requires at most `places` places.
void AppendFixedPoint(Digits magnitude, int64_t places, bool grouped, Buffer& out) {
  char digits[40];
  const int64_t count = std::to_chars(digits, std::end(digits), magnitude.unscaled).ptr - digits;
  for (int64_t power = std::max<int64_t>(magnitude.unscaled == 0 ? 0 : magnitude.exponent(), 0); power >= -places;
       --power) {
    const int64_t index = count - 1 - magnitude.scale - power;
    if (power == -1) out.Append('.');
    out.Append(index >= 0 && index < count ? digits[index] : '0');
    if (grouped && power > 0 && power % 3 == 0) out.Append(',');
  }
}

// Like Java, it rounds the digits that the number prints with, not its exact value.
void AppendReal(const Specifier& specifier, Digits magnitude, Buffer& out) {
  int64_t places = specifier.precision.value_or(6);
  if (specifier.conversion == 'g') places = std::max<int64_t>(places, 1) - 1;
  const int64_t first = specifier.conversion == 'f' ? 0 : magnitude.exponent();
  magnitude = magnitude.Rounded(places - first, Rounding::kHalfUp);
  const int64_t exponent = magnitude.unscaled == 0 ? 0 : magnitude.exponent();
  if (specifier.conversion == 'f') {
    AppendFixedPoint(magnitude, places, specifier.Has(','), out);
    if (places == 0 && specifier.Has('#')) out.Append('.');
  } else if (specifier.conversion == 'g' && exponent >= -4 && exponent <= places) {
    AppendFixedPoint(magnitude, places - exponent, specifier.Has(','), out);
  } else {
    AppendFixedPoint({magnitude.unscaled, magnitude.scale + exponent}, places, false, out);
    out.Append(exponent < 0 ? "e-" : "e+");
    AppendPadded(std::abs(exponent), 2, out);
  }
}

// Writes one argument, without the spaces that fill its width.
class Converter {
 public:
  // False if the conversion does not take the value's type.
  bool Convert(const Specifier& specifier, Value value, const TimeZone& zone) {
    text_.Clear();
    if (specifier.conversion == 'b') {
      const bool is_false = value.IsNull() || (value.type->kind() == TypeKind::kBoolean && value.As<uint8_t>() == 0);
      text_.Append(is_false ? "false" : "true");
    } else if (value.IsNull()) {
      text_.Append("null");
    } else if (specifier.conversion != 's') {
      return ConvertNumber(specifier, value);
    } else if (value.type->kind() == TypeKind::kBoolean) {
      text_.Append(value.As<uint8_t>() != 0 ? "true" : "false");
    } else {
      AppendText(value, TextStyle::Cast(zone), text_);
    }
    if (specifier.precision) text_.Resize(utf8::Prefix(text_.view(), *specifier.precision).size());
    return true;
  }

  std::string_view text() const { return text_.view(); }

 private:
  bool ConvertNumber(const Specifier& specifier, Value value) {
    digits_.Clear();
    if (specifier.conversion >= 'e' && specifier.conversion <= 'g') return ConvertReal(specifier, value);
    if (!value.type->IsInteger()) return false;
    const int64_t integer = IntegerOf(value);
    if (specifier.conversion == 'c') {
      utf8::Append(static_cast<char32_t>(integer), text_);
      return integer >= 0 && integer <= 0x10FFFF && value.type->kind() != TypeKind::kBigInt;
    }
    if (specifier.conversion == 'd') {
      AppendFixedPoint({integer < 0 ? -Int128{integer} : integer, 0}, 0, specifier.Has(','), digits_);
      AssembleNumber(specifier, integer < 0, specifier.Has('0'));
      return true;
    }
    const int unused_bits = VisitFixedWidth(value.column->layout(), [](auto v) { return 64 - 8 * int{sizeof v}; });
    const uint64_t bits = static_cast<uint64_t>(integer) << unused_bits >> unused_bits;
    char digits[24];
    digits_.Append({digits, std::to_chars(digits, std::end(digits), bits, specifier.conversion == 'x' ? 16 : 8).ptr});
    if (specifier.Has('#')) text_.Append(specifier.conversion == 'x' ? "0x" : "0");
    AssembleNumber(specifier, false, specifier.Has('0'));
    return true;
  }

  bool ConvertReal(const Specifier& specifier, Value value) {
    if (!value.type->IsFloating()) return false;
    const double real = value.type->kind() == TypeKind::kFloat ? value.As<float>() : value.As<double>();
    if (std::isnan(real)) {
      text_.Append("NaN");
    } else {
      if (std::isinf(real)) {
        digits_.Append("Infinity");
      } else {
        AppendReal(specifier, Digits::Of(std::fabs(real)), digits_);
      }
      AssembleNumber(specifier, std::signbit(real), specifier.Has('0') && std::isfinite(real));
    }
    return true;
  }

  void AssembleNumber(const Specifier& specifier, bool negative, bool zeros) {
    const bool enclosed = negative && specifier.Has('(');
    text_.Append(enclosed ? "(" : negative ? "-" : specifier.Has('+') ? "+" : specifier.Has(' ') ? " " : "");
    if (zeros)
      AppendRepeated('0', static_cast<int64_t>(specifier.width - text_.size() - digits_.size() - enclosed), text_);
    text_.Append(digits_.view());
    if (enclosed) text_.Append(')');
  }

  Buffer digits_;
  Buffer text_;
};

bool Print(const Format& format, std::span<const Operand> args, size_t row, const Call& call, Buffer& out) {
  auto& converter = call.State<Converter>();
  for (const Specifier& specifier : format.specifiers) {
    out.Append(specifier.text_before);
    std::string_view text = specifier.conversion == 'n' ? "\n" : "%";
    if (specifier.TakesArgument()) {
      if (specifier.argument >= args.size()) return false;
      if (!converter.Convert(specifier, Reader<Value>(args[specifier.argument])(row), call.context.zone)) return false;
      text = converter.text();
    }
    const auto padding = static_cast<int64_t>(specifier.width - utf8::CountCodePoints(text));
    if (!specifier.Has('-')) AppendRepeated(' ', padding, out);
    if (specifier.capitals) {
      AppendUpperCase(text, out);
    } else {
      out.Append(text);
    }
    if (specifier.Has('-')) AppendRepeated(' ', padding, out);
  }
  out.Append(format.text_after);
  return true;
}

bool PrintAlone(const Format& format, const Call& call, Buffer& out) {
  return format.valid && Print(format, {}, 0, call, out);
}
bool PrintWith(const Format& format, Variadic<std::optional<Value>> args, const Call& call, Buffer& out) {
  return format.valid && Print(format, call.args.subspan(1), args.row(), call, out);
}

}  // namespace

void RegisterPrintf(Registry& r) {
  r.Add("PRINTF(format[, value, ...])", "The values, as Java's String.format writes them. NULL if they do not fit.")
      .BindWith(BindWithPattern<Format, 0>)
      .Scalar<&PrintAlone>()
      .Scalar<&PrintWith>();
}

}  // namespace millrace::functions
