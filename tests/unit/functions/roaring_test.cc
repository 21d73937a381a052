#include "functions/bitmaps/roaring.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace millrace::functions::bitmaps {
namespace {

std::string BytesOf(const Ranges& ranges) {
  Buffer bytes;
  AppendRoaring(ranges, bytes);
  return std::string(bytes.view());
}

// Depending on the bounds, its containers are arrays, bitsets or runs.
Ranges RandomRanges(std::mt19937& random, size_t count, uint64_t longest_gap, uint64_t longest_range) {
  Ranges ranges;
  uint64_t end = 0;
  while (ranges.size() < count) {
    const uint64_t begin = end + 1 + random() % longest_gap;
    end = begin + 1 + random() % longest_range;
    ranges.push_back({begin, end});
  }
  return ranges;
}

TEST(Roaring, ReadsWhatItWrites) {
  std::mt19937 random(1);
  for (const Ranges& ranges : {Ranges(), Ranges{{0, uint64_t{1} << 32}}, RandomRanges(random, 500, 5000, 1),
                               RandomRanges(random, 30'000, 3, 2), RandomRanges(random, 10, 100, 1000),
                               RandomRanges(random, 50, 100'000, 100'000)}) {
    EXPECT_EQ(ParseRoaring(BytesOf(ranges)), ranges);
  }
}

TEST(Roaring, RefusesBytesThatAreCutShortOrGoOn) {
  const std::string bytes = BytesOf({{1, 2}, {7, 8}, {70'000, 70'100}});
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(ParseRoaring(bytes.substr(0, size))) << size;
  EXPECT_FALSE(ParseRoaring(bytes + "x"));
}

TEST(Roaring, RefusesMembersThatAreOutOfOrder) {
  std::string bytes = BytesOf({{1, 2}, {7, 8}});
  std::swap(bytes[bytes.size() - 2], bytes[bytes.size() - 4]);
  EXPECT_FALSE(ParseRoaring(bytes));
}

TEST(Roaring, CutsTheTextOfAHugeBitmapShort) {
  Buffer text;
  AppendBitmapText(BytesOf({{0, uint64_t{1} << 32}}), text);
  EXPECT_TRUE(text.view().starts_with("{0,1,2,") && text.view().ends_with(",...}"));
}

}  // namespace
}  // namespace millrace::functions::bitmaps
