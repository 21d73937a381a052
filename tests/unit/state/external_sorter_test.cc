#include "state/external_sorter.h"

#include <gtest/gtest.h>

#include <random>

#include "io/directories.h"
#include "io/file.h"
#include "state/keyed_store.h"

namespace millrace {
namespace {

void ExpectStableSort(size_t records_per_buffer, size_t buffers) {
  const TemporaryDirectory folder;
  MemoryBudget budget(1);
  KeyedStore store(folder.path() + "/store", KeyGroups(1), Subtask(), budget, {});
  const std::string padding(store.buffer_bytes() / records_per_buffer, 'x');
  std::vector<std::pair<std::string, int>> expected;
  std::vector<std::pair<std::string, int>> drained;
  {
    ExternalSorter sorter(store);
    std::mt19937 random(3);
    for (int record = 0; std::cmp_less(record, records_per_buffer * buffers); ++record) {
      expected.emplace_back(std::to_string(random() % 40), record);
      sorter.Add(expected.back().first, std::to_string(record) + padding);
    }
    EXPECT_EQ(LocalFileSystem().List(store.directory()).size(), 1U);
    sorter.Drain([&](std::string_view key, std::string_view value) {
      drained.emplace_back(key, std::stoi(std::string(value)));
    });
  }
  std::ranges::sort(expected);
  EXPECT_EQ(drained, expected);
  EXPECT_TRUE(LocalFileSystem().List(store.directory()).empty());
}

TEST(ExternalSorter, SortsStablyThroughTwoLevelsOfRunsAndLeavesNoFile) { ExpectStableSort(40, 35); }
TEST(ExternalSorter, SortsRecordsOfWhichFewFitInItsBuffer) { ExpectStableSort(2, 11); }

}  // namespace
}  // namespace millrace
