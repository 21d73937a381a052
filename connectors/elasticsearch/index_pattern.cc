#include "connectors/elasticsearch/index_pattern.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/options/options.h"
#include "connectors/support/fields.h"
#include "core/text/number_text.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors::elasticsearch {
namespace {

constexpr std::string_view kIndexOption = "index";

// Takes the text up to the next placeholder from the front of `rest`.
std::string TakeFixedText(std::string_view& rest) {
  const std::string_view text = rest.substr(0, rest.find('{'));
  if (const std::optional<char> forbidden = ForbiddenInIndexName(text)) {
    RejectOption(kIndexOption, fmt::format("has '{}', which the name of an index cannot hold", *forbidden));
  }
  if (Lowercase(text) != text)
    RejectOption(kIndexOption, "has a capital letter, which the name of an index cannot hold");
  rest.remove_prefix(text.size());
  return std::string(text);
}

bool NamesClock(std::string_view name) {
  std::string word = Lowercase(name);
  std::erase(word, ' ');
  return word == "now()" || word == "current_timestamp";
}

// Flink's patterns for a placeholder with nothing after its bar.
std::string_view DefaultDatePattern(TypeKind kind) {
  if (kind == TypeKind::kDate) return "yyyy_MM_dd";
  if (kind == TypeKind::kTime) return "HH_mm_ss";
  return kind == TypeKind::kTimestamp ? "yyyy_MM_dd_HH_mm_ss" : "yyyy_MM_dd_HH_mm_ssX";
}

}  // namespace

IndexPattern::IndexPattern(std::string_view text, std::span<const Field> columns) : text_before_(TakeFixedText(text)) {
  while (!text.empty()) {
    const size_t end = text.find('}');
    if (end == std::string_view::npos) RejectOption(kIndexOption, "has a '{' that is never closed");
    placeholders_.push_back(ReadPlaceholder(text.substr(1, end - 1), columns));
    text.remove_prefix(end + 1);
    placeholders_.back().text_after = TakeFixedText(text);
  }
}

IndexPattern::Placeholder IndexPattern::ReadPlaceholder(std::string_view body, std::span<const Field> columns) {
  const size_t bar = body.find('|');
  const std::string_view name = TrimBlanks(body.substr(0, bar));
  Placeholder placeholder{.type = Type::TimestampLtz(3)};
  if (!NamesClock(name)) {
    placeholder.column = FindField(columns, name);
    if (!placeholder.column) {
      std::vector<std::string> names;
      for (const Field& column : columns) names.push_back(column.name);
      RejectOption(kIndexOption, fmt::format("reads {}, which is not a physical column", QuoteIdentifier(name)),
                   SuggestName(name, names));
    }
    placeholder.type = columns[*placeholder.column].type;
  }

  const Type& type = placeholder.type;
  const std::string subject = fmt::format("{} of type {}", QuoteIdentifier(name), type.ToString());
  if (bar == std::string_view::npos) {
    if (type.IsTimestamp()) {
      RejectOption(kIndexOption, fmt::format("needs a date pattern for {}", subject),
                   fmt::format("write {{{}|yyyy-MM-dd}}", name));
    }
    if (!type.IsString() && !type.IsInteger() && !type.IsTemporal()) {
      RejectOption(kIndexOption, fmt::format("cannot read {}", subject), "use a string, an integer, a date or a time");
    }
    return placeholder;
  }
  if (!type.IsTemporal()) RejectOption(kIndexOption, fmt::format("cannot apply a date pattern to {}", subject));
  const std::string_view pattern = body.substr(bar + 1);
  try {
    placeholder.date_pattern.emplace(pattern.empty() ? DefaultDatePattern(type.kind()) : pattern);
  } catch (const Error& error) {
    RejectOption(kIndexOption, fmt::format("has a bad date pattern: {}", error.what()), error.details().hint);
  }
  return placeholder;
}

bool IndexPattern::ReadsClock() const {
  return std::ranges::any_of(placeholders_, [](const Placeholder& each) { return !each.column; });
}

bool IndexPattern::ReadsOnly(std::span<const uint32_t> columns) const {
  return std::ranges::all_of(placeholders_, [&](const Placeholder& each) {
    return each.column && std::ranges::count(columns, *each.column) > 0;
  });
}

std::string IndexPattern::IndexOf(const ChangeBatch& batch, size_t row, WallTime now, const TimeZone& zone) const {
  if (placeholders_.empty()) return text_before_;
  Buffer name;
  name.Append(text_before_);
  for (const Placeholder& placeholder : placeholders_) {
    if (placeholder.column) {
      AppendValue(placeholder, *batch.columns[*placeholder.column], row, zone, name);
    } else {
      placeholder.date_pattern->Format(Timestamp::FromMillis(now.millis()), zone, name);
    }
    name.Append(placeholder.text_after);
  }
  return std::string(name.view());
}

void IndexPattern::AppendValue(const Placeholder& placeholder, const Column& column, size_t row, const TimeZone& zone,
                               Buffer& out) {
  if (column.IsNull(row)) return out.Append("null");
  const TypeKind kind = placeholder.type.kind();
  if (!placeholder.date_pattern) {
    // Flink writes a DATE or a TIME without a pattern as its number of days or milliseconds.
    const Type shown = placeholder.type.IsTemporal() ? Type::Int() : placeholder.type;
    return functions::AppendScalarText(column, row, shown, {}, out);
  }
  Timestamp time;
  if (kind == TypeKind::kDate) {
    time = Timestamp::FromDays(column.Get<int32_t>(row));
  } else if (kind == TypeKind::kTime) {
    time = Timestamp::FromMillis(column.Get<int32_t>(row));
  } else {
    time = GetTimestamp(column, row);
  }
  placeholder.date_pattern->Format(time, kind == TypeKind::kTimestampLtz ? zone : TimeZone(), out);
}

std::optional<char> ForbiddenInIndexName(std::string_view name) {
  const size_t found = name.find_first_of("\\/*?\"<>|,#: ");
  return found == std::string_view::npos ? std::nullopt : std::optional(name[found]);
}

}  // namespace millrace::connectors::elasticsearch
