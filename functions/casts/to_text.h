#pragma once

#include <cmath>

#include "core/time/time_zone.h"
#include "functions/kernel/values.h"

// The one writer of values as text: for casts, tableaus, text formats, JSON and databases.
namespace millrace::functions {

// The ways in which those differ. The defaults are those of a text format.
struct TextStyle {
  enum class Numbers : uint8_t {
    kPlain,          // A decimal has every place of its scale and no exponent: 100.00.
    kShortDecimals,  // A decimal is a BigDecimal without its trailing zeros: 1E+2.
    kBigDecimals,    // A decimal, and a finite FLOAT or DOUBLE, is a BigDecimal: 1E-8, 1.0E+10.
  };
  enum class Binaries : uint8_t {
    kBase64,
    kUtf8,     // The bytes themselves, with U+FFFD for those that are malformed.
    kLiteral,  // x'6869'
    kBytea,    // \x6869
  };
  enum class Fractions : uint8_t {
    kShortest,  // Without trailing zeros.
    kDeclared,  // As many digits as the type's precision.
  };
  // For TIMESTAMP_LTZ.
  enum class Instants : uint8_t {
    kUtc,              // 2024-01-01 11:00:00Z
    kLocal,            // 2024-01-01 12:00:00
    kLocalWithOffset,  // 2024-01-01 12:00:00+01:00:00
  };
  enum class Intervals : uint8_t {
    kCount,   // The number of months or of milliseconds.
    kFields,  // +1-02, or +1 02:03:04.000
  };

  // The zone must outlive the style.
  static TextStyle Cast(const TimeZone& zone);
  static TextStyle Tableau(const TimeZone& zone);
  // That of the JSON functions. The JSON format is a text format.
  static TextStyle Json();

  bool upper_case_booleans = false;
  Numbers numbers = Numbers::kPlain;
  Binaries binaries = Binaries::kBase64;
  Fractions time_fractions = Fractions::kShortest;
  Fractions timestamp_fractions = Fractions::kShortest;
  char timestamp_separator = ' ';
  Intervals intervals = Intervals::kCount;
  Instants instants = Instants::kUtc;
  const TimeZone* zone = nullptr;  // Required for local instants.
};

// Requires a value that is neither NULL nor nested. `type` says what the column holds. Nothing is quoted or escaped.
void AppendScalarText(const Column& column, size_t row, const Type& type, const TextStyle& style, Buffer& out);
// Also takes NULL and nested values, and writes them as a cast does: (1, [NULL], {a=2}).
void AppendText(Value value, const TextStyle& style, Buffer& out);
// A STRING column. NULL stays NULL.
ColumnPtr ToText(const Column& values, const Type& type, const TextStyle& style);

// Whether JSON holds the text of this scalar without quotes.
inline bool IsBareInJson(const Column& column, size_t row, const Type& type) {
  if (type.kind() == TypeKind::kDouble) return std::isfinite(column.Get<double>(row));
  if (type.kind() == TypeKind::kFloat) return std::isfinite(column.Get<float>(row));
  return type.IsNumeric() || type.IsInterval() || type.kind() == TypeKind::kBoolean;
}

// Rewrites a valid JSON number as Java's BigDecimal prints it: "1.50", "0.000010", "1.0E+10".
void AppendAsBigDecimal(std::string_view number, Buffer& out);

enum class HexCase : uint8_t { kLower, kUpper };
void AppendHex(std::string_view bytes, HexCase letters, Buffer& out);

}  // namespace millrace::functions
