#include "planner/plan/properties.h"

#include <algorithm>
#include <numeric>

namespace millrace::planner {

bool Properties::IsUnique(const ColumnList& columns) const {
  return std::any_of(keys.begin(), keys.end(), [&](const Key& key) { return ContainsAll(columns, key.columns); });
}

const Key* Properties::UpsertKeyWithin(const ColumnList& columns) const {
  for (const Key& key : keys) {
    if (key.upsert && ContainsAll(columns, key.columns)) return &key;
  }
  return nullptr;
}

void Properties::AddKey(Key key) {
  constexpr size_t kMaxKeys = 8;
  const bool implied = key.upsert ? UpsertKeyWithin(key.columns) != nullptr : IsUnique(key.columns);
  if (!implied && keys.size() < kMaxKeys) keys.push_back(std::move(key));
}

ColumnList FirstColumns(size_t count) {
  ColumnList columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

bool Contains(const ColumnList& columns, uint32_t column) {
  return std::find(columns.begin(), columns.end(), column) != columns.end();
}

bool ContainsAll(const ColumnList& columns, const ColumnList& part) {
  return std::all_of(part.begin(), part.end(), [&](uint32_t column) { return Contains(columns, column); });
}

std::optional<ColumnList> Translate(const ColumnList& columns, const ColumnList& positions) {
  ColumnList translated;
  for (const uint32_t column : columns) {
    if (positions[column] == kNoColumn) return std::nullopt;
    translated.push_back(positions[column]);
  }
  return translated;
}

std::optional<WindowBounds> FindWindowBounds(std::span<const PlanColumn> columns, const ColumnList& chosen) {
  for (const uint32_t start : chosen) {
    const std::optional<WindowPart>& part = columns[start].window;
    if (!part || part->role != WindowPart::Role::kStart) continue;
    for (const uint32_t end : chosen) {
      if (columns[end].window == WindowPart{WindowPart::Role::kEnd, part->window}) {
        return WindowBounds{start, end, part->window};
      }
    }
  }
  return std::nullopt;
}

std::vector<Field> FieldsOf(std::span<const PlanColumn> columns) {
  std::vector<Field> fields;
  for (const PlanColumn& column : columns) fields.push_back({column.name, column.type});
  return fields;
}

std::vector<PlanColumn> PlainColumns(std::span<const Field> fields) {
  std::vector<PlanColumn> columns;
  for (const Field& field : fields) columns.push_back({field.name, field.type});
  return columns;
}

std::string ListNames(std::span<const PlanColumn> columns, const ColumnList& chosen) {
  std::string list;
  for (const uint32_t column : chosen) list += (list.empty() ? "" : ", ") + columns[column].name;
  return list;
}

}  // namespace millrace::planner
