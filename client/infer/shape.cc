#include "client/infer/shape.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "connectors/options/options.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"

namespace millrace::infer {
namespace {

using connectors::json::Tree;

constexpr int kDeepestType = 20;
constexpr size_t kMostFields = 200;  // A nested object with more names than that is taken for a map.
constexpr size_t kMostColumns = 10'000;
constexpr size_t kDigitsOfDouble = 15;
constexpr int64_t kYear2000 = 946'684'800;
constexpr int64_t kYear2100 = 4'102'444'800;

size_t FractionDigits(std::string_view text) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return 0;
  return std::min(text.find_first_not_of("0123456789", point + 1), text.size()) - point - 1;
}

}  // namespace

void Shape::AddJson(const Tree& value, int32_t partition, int depth) {
  if (value.kind == Tree::Kind::kNull) return;
  if (value.kind == Tree::Kind::kBoolean) return Join(Kind::kBoolean, value.text);
  if (value.kind == Tree::Kind::kNumber) return AddNumber(value.text, partition);
  if (value.kind == Tree::Kind::kString) return AddString(value.text, partition);
  if (depth >= kDeepestType) return Join(Kind::kString, "");
  const bool is_array = value.kind == Tree::Kind::kArray;
  Join(is_array ? Kind::kArray : Kind::kObject, is_array ? "[...]" : "{...}");
  for (const Tree& item : value.items) {
    const bool is_field = !is_array && (depth == 0 || members_.size() <= kMostFields);
    if (!is_field && items_.empty()) items_.emplace_back();
    (is_field ? MemberNamed(item.key) : items_[0]).AddJson(item, partition, depth + 1);
  }
}

void Shape::AddText(std::string_view text) {
  // With a zero or a plus in front it is a code, such as that of a town or a telephone.
  static const RE2 kNumber(R"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)");
  text = TrimBlanks(text);
  if (text.empty()) return;
  const std::string word = connectors::Lowercase(text);
  if (word == "true" || word == "false") return Join(Kind::kBoolean, text);
  if (RE2::FullMatch(word, kNumber)) {
    AddNumber(text, 0);
  } else {
    AddString(text, 0);
  }
}

void Shape::Join(Kind kind, std::string_view text) {
  if (!examples_.contains(kind)) examples_[kind] = Sample(text, 30);
  kind_ = kind_ == Kind::kUnknown || kind_ == kind ? kind : Kind::kMixed;
}

void Shape::AddNumber(std::string_view text, int32_t partition) {
  Join(Kind::kNumber, text);
  const size_t scale = FractionDigits(text);
  whole_digits_ = std::max(whole_digits_, std::min(text.find_first_of(".eE"), text.size()) - text.starts_with('-'));
  least_scale_ = std::min(least_scale_, scale);
  most_scale_ = std::max(most_scale_, scale);
  has_trailing_zero_ |= scale > 1 && text.ends_with('0');
  has_exponent_ |= text.find_first_of("eE") != std::string_view::npos;
  const std::optional<int64_t> whole = ParseInteger<int64_t>(text);
  fits_bigint_ &= whole.has_value();
  int64_t unit = -1;
  for (const int64_t each : {1, 1000, 1'000'000, 1'000'000'000}) {
    if (whole && *whole / each >= kYear2000 && *whole / each < kYear2100) unit = each;
  }
  epoch_unit_ = epoch_unit_ == 0 || epoch_unit_ == unit ? unit : -1;
  if (whole && epoch_unit_ > 0) AddTime(WallTime(unit == 1 ? *whole * 1000 : *whole / (unit / 1000)), partition);
}

void Shape::AddString(std::string_view text, int32_t partition) {
  std::string_view rest = text;
  if (const std::optional<Timestamp> time = ConsumeTimestamp(rest)) {
    const bool is_local = rest.empty();
    if (rest.starts_with(' ')) rest.remove_prefix(1);
    const std::optional<int32_t> offset = is_local ? 0 : ConsumeUtcOffset(rest);
    if (!offset || !rest.empty()) return Join(Kind::kString, text);
    most_scale_ = std::max(most_scale_, FractionDigits(text));
    has_iso_timestamps_ |= text.find('T') != std::string_view::npos;
    AddTime(WallTime((time->seconds - *offset) * 1000), partition);
    return Join(is_local ? Kind::kTimestamp : Kind::kInstant, text);
  }
  rest = text;
  if (ConsumeDate(rest) && rest.empty()) return Join(Kind::kDate, text);
  rest = text;
  // "12:30" may as well be a score or a duration.
  const bool is_time = std::ranges::count(text, ':') == 2 && ConsumeTime(rest) && rest.empty();
  if (is_time) most_scale_ = std::max(most_scale_, FractionDigits(text));
  Join(is_time ? Kind::kTime : Kind::kString, text);
}

void Shape::AddTime(WallTime time, int32_t partition) {
  WallTime& latest = timeline_.latest.try_emplace(partition, time).first->second;
  latest = std::max(latest, time);
  timeline_.disorder = std::max(timeline_.disorder, latest - time);
  ++timeline_.count;
}

Shape& Shape::MemberNamed(const std::string& name) {
  const auto [place, is_new] = member_places_.try_emplace(name, members_.size());
  if (is_new) members_.push_back({name});
  if (members_.size() > kMostColumns) {
    throw Error(Fault::kData, fmt::format("the records have more than {} different fields", kMostColumns),
                "read them with 'format' = 'raw' and JSON_VALUE");
  }
  return members_[place->second].shape;
}

Type Shape::NumberType() const {
  constexpr int32_t kMost = Type::kMaxDecimalPrecision;
  constexpr int32_t kOfMoney = 18;
  if (fits_bigint_) return Type::BigInt();
  if (has_exponent_) return Type::Double();
  const size_t digits = whole_digits_ + most_scale_;
  const auto scale = static_cast<int32_t>(most_scale_);
  if (digits > kMost) return most_scale_ == 0 ? Type::String() : Type::Double();
  // Amounts are written with a fixed number of places, where a float would drop its zeros.
  if (least_scale_ == most_scale_ && (has_trailing_zero_ || scale == 0)) {
    return Type::Decimal(digits <= kDigitsOfDouble ? kOfMoney : kMost, scale);
  }
  return whole_digits_ > kDigitsOfDouble ? Type::Decimal(kMost, scale) : Type::Double();
}

Type Shape::type() const {
  const int32_t precision = most_scale_ <= 3 ? 3 : most_scale_ <= 6 ? 6 : 9;
  switch (kind_) {
    case Kind::kBoolean:
      return Type::Boolean();
    case Kind::kNumber:
      return NumberType();
    case Kind::kDate:
      return Type::Date();
    case Kind::kTime:
      return Type::Time(most_scale_ == 0 ? 0 : 3);
    case Kind::kTimestamp:
      return Type::Timestamp(precision);
    case Kind::kInstant:
      return Type::TimestampLtz(precision);
    case Kind::kArray:
      return Type::Array(items_.empty() ? Type::String() : items_[0].type());
    case Kind::kObject:
      break;
    default:
      return Type::String();
  }
  std::vector<Field> fields;
  for (const auto& [name, shape] : members_) fields.push_back({name, shape.type()});
  if (!fields.empty() && items_.empty() && !member_places_.contains("")) return Type::Row(std::move(fields));
  if (!items_.empty()) fields.push_back({"", items_[0].type()});
  const bool are_alike =
      !fields.empty() && std::ranges::count(fields, fields[0].type, &Field::type) == std::ssize(fields);
  return Type::Map(Type::String(), are_alike ? fields[0].type : Type::String());
}

std::optional<int64_t> Shape::EpochUnit() const {
  return kind_ == Kind::kNumber && epoch_unit_ > 0 ? std::optional(epoch_unit_) : std::nullopt;
}

bool Shape::has_iso_timestamps() const {
  return (has_iso_timestamps_ && type().IsTimestamp()) || std::ranges::any_of(items_, &Shape::has_iso_timestamps) ||
         std::ranges::any_of(members_, &Shape::has_iso_timestamps, &Member::shape);
}

std::string Shape::Remark() const {
  static const RE2 kLocalNumber(R"(-?\d{1,3}([., ]\d{3})+([.,]\d+)?|-?\d+,\d+)");
  static const RE2 kLocalDate(
      R"((\d{1,2}[./-]\d{1,2}[./-]\d{2,4}|\d{1,2}[ -][A-Z][a-z]{2,8}[ -]\d{4}|\d{4}[./]\d{1,2}[./]\d{1,2})\b.*)");
  if (kind_ == Kind::kUnknown) return "it has no value in the sample";
  if (const auto text = examples_.find(Kind::kString); text != examples_.end()) {
    if (RE2::FullMatch(text->second, kLocalNumber))
      return fmt::format("such as {}: convert it with REPLACE and CAST", text->second);
    if (RE2::FullMatch(text->second, kLocalDate))
      return fmt::format("such as {}: convert it with TO_DATE or TO_TIMESTAMP", text->second);
  }
  if (kind_ != Kind::kMixed) return {};
  return fmt::format("it holds both '{}' and '{}'", examples_.begin()->second, examples_.rbegin()->second);
}

}  // namespace millrace::infer
