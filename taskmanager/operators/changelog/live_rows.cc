#include "taskmanager/operators/changelog/live_rows.h"

namespace millrace {

LiveRows::LiveRows(KeyedStore& store)
    : by_age_(store, store.TakeSpec(pb::TABLE_ROWS)), by_content_(store, store.TakeSpec(pb::TABLE_ROWS_BY_CONTENT)) {}

void LiveRows::Add(std::string_view key, std::string_view row, std::string_view age) {
  by_age_.Put(by_age_.Find(key), age, row);
  by_content_.Put(by_content_.Find(key), std::string(row).append(age), {});
}

std::optional<std::string> LiveRows::Remove(std::string_view key, std::string_view row) {
  SortedTable::Partition& contents = by_content_.Find(key);
  const auto copy = by_content_.First(contents, row);
  if (!copy || !copy->sort_key.starts_with(row)) return std::nullopt;
  std::string age = copy->sort_key.substr(row.size());
  by_content_.Erase(contents, copy->sort_key);
  by_age_.Erase(by_age_.Find(key), age);
  return age;
}

std::optional<SortedTable::Row> LiveRows::First(std::string_view key) { return by_age_.First(by_age_.Find(key), ""); }

bool LiveRows::HasDifferentRows(std::string_view key) {
  SortedTable::Partition& contents = by_content_.Find(key);
  const auto first = by_content_.First(contents, "");
  if (!first) return false;
  const std::string past_its_copies = first->sort_key.substr(0, first->sort_key.size() - KeyedStore::kSequenceBytes) +
                                      std::string(KeyedStore::kSequenceBytes + 1, '\xFF');
  return by_content_.First(contents, past_its_copies).has_value();
}

}  // namespace millrace
