#include "taskmanager/operators/changelog/live_rows.h"

namespace millrace {

LiveRows::LiveRows(KeyedStore& store)
    : by_age_(store, store.TakeSpec(pb::TABLE_ROWS)), by_content_(store, store.TakeSpec(pb::TABLE_ROWS_BY_CONTENT)) {}

// Leaves the first row in `first_age_` and `first_row_`, if there is one.
size_t LiveRows::CountUpToTwo(SortedTable::Partition& rows) {
  size_t count = 0;
  by_age_.Scan(rows, "", [&](std::string_view age, std::string_view row) {
    if (count == 0) {
      first_age_ = age;
      first_row_ = row;
    }
    return ++count < 2;
  });
  return count;
}

std::string_view LiveRows::ContentKey(std::string_view row, std::string_view age) {
  return content_key_.assign(row).append(age);
}

std::optional<std::string_view> LiveRows::Add(std::string_view key, std::string_view row, std::string_view age) {
  SortedTable::Partition& rows = by_age_.Find(key);
  const size_t earlier_rows = CountUpToTwo(rows);
  by_age_.Put(rows, age, row);
  // Under a TTL a row is listed at once, so that both expire together.
  if (earlier_rows == 0 && !by_age_.has_ttl()) return std::nullopt;
  SortedTable::Partition& contents = by_content_.Find(key);
  if (earlier_rows == 1 && !by_content_.Get(contents, ContentKey(first_row_, first_age_))) {
    by_content_.Put(contents, ContentKey(first_row_, first_age_), {});
    // The TTL has been added since that row was written, which must not expire before its listing.
    if (by_age_.has_ttl()) by_age_.Put(rows, first_age_, first_row_);
  }
  by_content_.Put(contents, ContentKey(row, age), {});
  if (earlier_rows == 0) return std::nullopt;
  return first_row_;
}

std::optional<std::string> LiveRows::Remove(std::string_view key, std::string_view row) {
  SortedTable::Partition& rows = by_age_.Find(key);
  const size_t count = CountUpToTwo(rows);
  std::optional<std::string> age;
  if (count > 0 && first_row_ == row) {
    age = first_age_;
  } else if (count > 1) {
    const auto copy = by_content_.First(by_content_.Find(key), row);
    if (copy && copy->sort_key.starts_with(row)) age = copy->sort_key.substr(row.size());
  }
  if (!age) return std::nullopt;
  by_age_.Erase(rows, *age);
  if (SortedTable::Partition* contents = by_content_.FindUnlessEmpty(key)) {
    by_content_.Erase(*contents, ContentKey(row, *age));
  }
  return age;
}

std::optional<SortedTable::Row> LiveRows::First(std::string_view key) { return by_age_.First(by_age_.Find(key), ""); }

bool LiveRows::HasDifferentRows(std::string_view key) {
  SortedTable::Partition* contents = by_content_.FindUnlessEmpty(key);
  const auto first = contents != nullptr ? by_content_.First(*contents, "") : std::nullopt;
  if (!first) return false;
  const std::string past_its_copies = first->sort_key.substr(0, first->sort_key.size() - KeyedStore::kSequenceBytes) +
                                      std::string(KeyedStore::kSequenceBytes + 1, '\xFF');
  return by_content_.First(*contents, past_its_copies).has_value();
}

}  // namespace millrace
