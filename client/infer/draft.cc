#include "client/infer/draft.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/error.h"
#include "planner/completion.h"

namespace millrace::infer {
namespace {

using planner::NameInSql;

// Times that are further out of order tell when something else happened, such as a birth.
constexpr Millis kMostDisorder = 1h;
constexpr Millis kLeastDelay = 5s;

std::string TypeInSql(const Type& type) {
  if (type.kind() == TypeKind::kArray) return fmt::format("ARRAY<{}>", TypeInSql(type.child(0)));
  if (type.kind() == TypeKind::kMap) return fmt::format("MAP<STRING, {}>", TypeInSql(type.child(1)));
  if (type.kind() != TypeKind::kRow) return type.Nullable().ToString();
  std::vector<std::string> fields;
  for (const Field& field : type.children()) fields.push_back(NameInSql(field.name) + " " + TypeInSql(field.type));
  return fmt::format("ROW<{}>", fmt::join(fields, ", "));
}

struct TimeCandidate {
  std::string column;      // If it can carry the watermark as it is.
  std::string expression;  // Otherwise.
  Millis disorder = 0ms;
  int depth = 0;
};

bool SoundsLikeTime(const std::string& name) {
  static const RE2 kWords("(?i:time|date|epoch|millis|created|updated|^ts$|^ts_|_ts$|_at$|_ms$)|[a-z](At|Ts|Ms)$");
  return RE2::PartialMatch(name, kWords);
}

// Finds candidates for the watermark. A column that has a NULL is none, since a NULL event time would fail the job.
void FindTimes(std::span<const Shape::Member> shapes, const std::string& parent, int depth, size_t records,
               std::vector<TimeCandidate>& found) {
  for (const auto& [name, shape] : shapes) {
    const std::string path = parent + NameInSql(name);
    const Type type = shape.type();
    if (type.kind() == TypeKind::kRow) FindTimes(shape.members(), path + ".", depth + 1, records, found);
    const Millis disorder = shape.timeline().disorder;
    if (name.empty() || shape.timeline().count != records || disorder > kMostDisorder) continue;
    if (type.IsTimestamp() && type.precision() == 3 && depth == 0) {
      found.push_back({name, "", disorder, depth});
    } else if (type.IsTimestamp()) {
      found.push_back({"", fmt::format("CAST({} AS {})", path, Type(type.kind(), 3).ToString()), disorder, depth});
    } else if (const std::optional<int64_t> unit = shape.EpochUnit(); unit && SoundsLikeTime(name)) {
      const std::string scaled = *unit > 1000 ? fmt::format("{} / {}", path, *unit / 1000) : path;
      found.push_back({"", fmt::format("TO_TIMESTAMP_LTZ({}, {})", scaled, *unit == 1 ? 0 : 3), disorder, depth});
    }
  }
}

}  // namespace

void Draft::AddColumn(const std::string& name, const Type& type, std::string remark) {
  columns.push_back({name, TypeInSql(type), std::move(remark)});
}

void Draft::AddColumns(std::span<const Shape::Member> shapes, size_t records) {
  for (const auto& [name, shape] : shapes) {
    if (name.empty()) {
      notes.emplace_back("A field with an empty name is left out.");
    } else {
      AddColumn(name, shape.type(), shape.Remark());
    }
  }
  std::vector<TimeCandidate> times;
  if (!is_changelog) FindTimes(shapes, "", 0, records, times);
  const auto best =
      std::ranges::min_element(times, {}, [](const auto& time) { return std::pair(time.depth, time.disorder); });
  if (best == times.end()) return;
  AddWatermark(best->column.empty() ? "event_time" : best->column, best->disorder,
               best->expression.empty() ? "" : "AS " + best->expression);
}

void Draft::AddWatermark(const std::string& column, Millis disorder, std::string definition) {
  std::string name = column;
  if (!definition.empty()) {
    while (std::ranges::count(columns, name, &Column::name) > 0) name += "_";
    columns.push_back({name, std::move(definition)});
  }
  // The sample is small, so the delay is twice what it needed. An interval's field takes two digits.
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(std::max(kLeastDelay, 2 * disorder)).count();
  const std::string delay = seconds < 100         ? fmt::format("'{}' SECOND", seconds)
                            : seconds <= 99L * 60 ? fmt::format("'{}' MINUTE", (seconds + 59) / 60)
                                                  : fmt::format("'{}' HOUR", (seconds + 3599) / 3600);
  watermark = fmt::format("WATERMARK FOR {0} AS {0} - INTERVAL {1}", NameInSql(name), delay);
}

void Draft::SetOption(const std::string& key, std::string value) {
  const auto option = std::ranges::find(options, key, [](const auto& each) { return each.first; });
  (option != options.end() ? *option : options.emplace_back(key, "")).second = std::move(value);
}

std::string Draft::ToSql(const std::string& table) const {
  std::string sql;
  for (const std::string& note : notes) sql += fmt::format("-- {}\n", Sample(note, 400));
  sql += fmt::format("CREATE TABLE {} (\n", NameInSql(table));
  std::vector<std::string> items;
  for (const std::string& key : primary_key) items.push_back(NameInSql(key));
  std::vector<std::string> clauses;
  if (!items.empty()) clauses.push_back(fmt::format("PRIMARY KEY ({}) NOT ENFORCED", fmt::join(items, ", ")));
  if (!watermark.empty()) clauses.push_back(watermark);
  for (const Column& column : columns) {
    sql += fmt::format("  {} {}{}{}\n", NameInSql(column.name), column.definition,
                       &column != &columns.back() || !clauses.empty() ? "," : "",
                       column.remark.empty() ? "" : "  -- " + column.remark);
  }
  sql += clauses.empty() ? ")" : fmt::format("  {}\n)", fmt::join(clauses, ",\n  "));
  items.clear();
  for (const std::string& key : partition_keys) items.push_back(NameInSql(key));
  if (!items.empty()) sql += fmt::format(" PARTITIONED BY ({})", fmt::join(items, ", "));
  items.clear();
  for (const auto& [key, value] : options) items.push_back(QuoteString(key) + " = " + QuoteString(value));
  return fmt::format("{} WITH (\n  {}\n);\n", sql, fmt::join(items, ",\n  "));
}

}  // namespace millrace::infer
