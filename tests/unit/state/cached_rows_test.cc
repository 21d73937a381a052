// CachedRows beside a map that says what they must hold.

#include "state/tables/cached_rows.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

namespace millrace {
namespace {

struct ModelRow {
  std::string value;
  bool is_changed = false;
};
using RowModel = std::map<std::string, ModelRow>;

void ExpectRowsFrom(const std::string& from, size_t count, const CachedRows& rows, const RowModel& model) {
  auto expected = model.lower_bound(from);
  const bool reached_end = rows.Scan(from, [&](const CachedRow& row) {
    if (expected == model.end()) throw std::logic_error("there is a row too many");
    EXPECT_EQ(row.key, expected->first);
    EXPECT_EQ(row.value, expected++->second.value);
    return --count > 0;
  });
  EXPECT_TRUE(!reached_end || expected == model.end());
}

void ExpectChanges(CachedRows& rows, RowModel& model) {
  std::vector<std::string> expected;
  for (auto& [key, row] : model) {
    if (std::exchange(row.is_changed, false)) expected.push_back(key);
  }
  std::vector<std::string> taken;
  rows.TakeChanges([&](const CachedRow& row) { taken.emplace_back(row.key); });
  EXPECT_EQ(taken, expected);
}

// Keys share long beginnings, are each other's prefixes and hold zeros. Some rows are larger than a page.
TEST(CachedRows, HoldWhatAMapHolds) {
  std::mt19937 random(7);
  const auto some_key = [&] {
    std::string key(random() % 3 * 9, 'k');
    for (size_t length = random() % 7; length > 0; --length) key.push_back("\0a\xFF"[random() % 3]);
    return key;
  };
  CachedRows rows;
  RowModel model;
  for (int step = 0; step < 12'000 && !HasFailure(); ++step) {
    const std::string key = some_key();
    const auto known = model.find(key);
    ASSERT_EQ(rows.Find(key).has_value(), known != model.end());
    const bool is_growing = step / 2000 % 2 == 0;
    if (random() % 10 < (is_growing ? 8 : 1)) {
      const std::string value(random() % 40 == 0 ? random() % 9000 : random() % 3 * 20, static_cast<char>(step));
      const auto former = rows.Put({key, value, WallTime(step % 2 * 1'000'000), true});
      ASSERT_EQ(former && former->is_changed, known != model.end() && known->second.is_changed);
      model[key] = {value, true};
    } else if (const auto next = model.lower_bound(key); next != model.end()) {
      ASSERT_TRUE(rows.Erase(next->first));
      model.erase(next);
    }
    ASSERT_EQ(rows.empty(), model.empty());
    ExpectRowsFrom(some_key(), step % 500 == 0 ? SIZE_MAX : 3, rows, model);
    if (step % 300 == 0) ExpectChanges(rows, model);
  }
  for (const auto& [key, row] : model) rows.Erase(key);
  EXPECT_EQ(rows.HeapBytes(), 0);
}

TEST(CachedRows, AQueueTakesMemoryForItsLiveRowsOnly) {
  constexpr int kLive = 1000;
  CachedRows rows;
  const std::string value(40, 'v');
  for (int number = 0; number < 30 * kLive; ++number) {
    rows.Put({.key = fmt::format("{:08}", number), .value = value});
    if (number >= kLive) rows.Erase(fmt::format("{:08}", number - kLive));
  }
  EXPECT_EQ(rows.FirstKey(), "00029000");
  EXPECT_LT(rows.HeapBytes(), 2 * kLive * (8 + value.size()));
}

TEST(CachedRows, ARowThatReplacesAStoredOneMayBeStored) {
  CachedRows rows;
  rows.Put({.key = "a", .value = "1", .is_changed = true});
  EXPECT_FALSE(rows.Find("a")->may_be_stored);
  rows.TakeChanges([](const CachedRow&) {});
  rows.Put({.key = "a", .value = "longer", .is_changed = true});
  EXPECT_TRUE(rows.Erase("a")->may_be_stored);
}

}  // namespace
}  // namespace millrace
