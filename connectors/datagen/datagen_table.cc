#include "connectors/datagen/datagen_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/data/decimal.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors {
namespace {

constexpr int64_t kMaxGeneratedLength = 16 << 20;

// The largest value of an integer type, or of the integers that stand for an interval.
int64_t LargestInteger(const Type& type) {
  switch (type.layout()) {
    case Layout::kInt8:
      return INT8_MAX;
    case Layout::kInt16:
      return INT16_MAX;
    case Layout::kInt32:
      return INT32_MAX;
    default:
      return INT64_MAX;
  }
}

std::optional<double> ReadReal(Options& options, const std::string& key) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return std::nullopt;
  const std::optional<double> value = ParseDouble(TrimBlanks(*text));
  if (!value || !std::isfinite(*value)) RejectOption(key, fmt::format("must be a number, not '{}'", Sample(*text)));
  return value;
}

Int128 ReadDecimal(Options& options, const std::string& key, const Type& type, Int128 fallback) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return fallback;
  const ParsedDecimal parsed = ParseDecimal(TrimBlanks(*text), type.precision(), type.scale());
  if (parsed.status == ParsedDecimal::Status::kMalformed) {
    RejectOption(key, fmt::format("must be a number, not '{}'", Sample(*text)));
  }
  const Int128 largest = kPowersOfTen[type.precision()] - 1;
  return parsed.ok() ? parsed.value : TrimBlanks(*text).starts_with('-') ? -largest : largest;
}

void ReadRange(Options& options, const std::string& prefix, const Type& type, FieldRecipe& recipe) {
  const std::string min = prefix + "min";
  const std::string max = prefix + "max";
  if (type.IsFloating()) {
    recipe.real_min = ReadReal(options, min).value_or(0);
    recipe.real_max = ReadReal(options, max).value_or(type.kind() == TypeKind::kFloat ? FLT_MAX : DBL_MAX);
  } else if (type.kind() == TypeKind::kDecimal) {
    recipe.min = ReadDecimal(options, min, type, 0);
    recipe.max = ReadDecimal(options, max, type, kPowersOfTen[type.precision()] - 1);
  } else {
    const int64_t largest = LargestInteger(type);
    const int64_t usual = type.kind() == TypeKind::kIntervalYearMonth ? 120'000 : largest;
    recipe.min = options.Int(min, -largest - 1, largest).value_or(type.IsInterval() ? 0 : -largest - 1);
    recipe.max = options.Int(max, -largest - 1, largest).value_or(usual);
  }
  if (recipe.min > recipe.max || recipe.real_min > recipe.real_max) {
    RejectOption(min, fmt::format("is greater than '{}'", max));
  }
}

void ReadLength(Options& options, const std::string& prefix, const Type& type, FieldRecipe& recipe) {
  const std::string key = prefix + "length";
  if (type.IsNested()) {
    recipe.length = options.Int(key, 0, kMaxGeneratedLength).value_or(3);
    return;
  }
  const bool fixed = type.kind() == TypeKind::kChar || type.kind() == TypeKind::kBinary;
  const int64_t longest = std::min<int64_t>(type.length(), kMaxGeneratedLength);
  recipe.length =
      options.Int(key, fixed ? longest : 0, longest).value_or(type.length() == Type::kMaxLength ? 100 : longest);
  recipe.varying_length = options.Bool(prefix + "var-len");
  if (fixed && recipe.varying_length) RejectOption(prefix + "var-len", "needs a type whose length may vary");
}

void ReadSequence(Options& options, const std::string& prefix, const Type& type, FieldRecipe& recipe,
                  std::optional<uint64_t>& rows) {
  if (!type.IsNumeric() && !type.HasLength()) {
    RejectOption(prefix + "kind", fmt::format("cannot be 'sequence' for a {}", type.ToString()));
  }
  int64_t largest = type.IsInteger() ? LargestInteger(type) : INT64_MAX;
  if (type.kind() == TypeKind::kDecimal) {
    largest = static_cast<int64_t>(std::min<Int128>(largest, kPowersOfTen[type.precision() - type.scale()] - 1));
  }
  const int64_t least = -largest - (type.kind() == TypeKind::kDecimal ? 0 : 1);
  const int64_t start = options.RequiredInt(prefix + "start", least, largest);
  const int64_t end = options.RequiredInt(prefix + "end", start, largest);
  recipe.sequence_start = start;
  rows = static_cast<uint64_t>(std::min<Int128>(rows.value_or(INT64_MAX), Int128{end} - start + 1));
}

FieldRecipe ReadRecipe(Options& options, const std::string& prefix, const Field& field, std::optional<uint64_t>& rows) {
  const Type& type = field.type;
  if (type.IsVariant()) {
    throw Error(Fault::kQuery, fmt::format("datagen cannot make {}, which is a VARIANT", QuoteIdentifier(field.name)),
                "compute it with PARSE_JSON");
  }
  if (type.IsBitmap()) {
    throw Error(Fault::kQuery, fmt::format("datagen cannot make {}, which is a BITMAP", QuoteIdentifier(field.name)),
                "compute it with BITMAP_BUILD");
  }
  FieldRecipe recipe{.name = field.name};
  if (options.Choice(prefix + "kind", {"random", "sequence"}) == "sequence") {
    ReadSequence(options, prefix, type, recipe, rows);
    return recipe;
  }
  recipe.null_rate = ReadReal(options, prefix + "null-rate").value_or(0);
  if (recipe.null_rate < 0 || recipe.null_rate > 1) RejectOption(prefix + "null-rate", "must be from 0 to 1");
  if (!type.nullable()) recipe.null_rate = 0;
  if (type.IsNumeric() || type.IsInterval()) ReadRange(options, prefix, type, recipe);
  if (type.layout() == Layout::kBytes || type.layout() == Layout::kList) ReadLength(options, prefix, type, recipe);
  if (type.IsTimestamp()) recipe.max_past = options.Duration(prefix + "max-past").value_or(0ms);
  for (const Field& child : type.children()) {
    const bool element = type.kind() == TypeKind::kArray || (type.kind() == TypeKind::kMultiset && child.name == "key");
    recipe.children.push_back(ReadRecipe(options, prefix + (element ? "element" : child.name) + ".", child, rows));
  }
  if (type.kind() == TypeKind::kMultiset) {
    recipe.children[1].min = 1;
    recipe.children[1].max = 1;
  }
  return recipe;
}

}  // namespace

DatagenTable DatagenTable::Read(const TableDefinition& definition, Options& options) {
  DatagenTable table;
  table.rows_per_second = options.Int("rows-per-second", 1).value_or(10'000);
  table.rows = options.Int("number-of-rows", 0);
  for (const Field& column : definition.columns) {
    table.fields.push_back(ReadRecipe(options, fmt::format("fields.{}.", column.name), column, table.rows));
  }
  return table;
}

}  // namespace millrace::connectors
