#include "taskmanager/task/stored_watermarks.h"

#include <gmock/gmock.h>

namespace millrace {
namespace {

using testing::ElementsAre;

class Reader final : public SourceReader {
 public:
  explicit Reader(std::vector<SplitIdentity> splits) : splits_(std::move(splits)) {}

  SourceBatch Poll(size_t, Millis) override { return {}; }
  std::vector<SplitStatus> Splits() const override { return std::vector<SplitStatus>(splits_.size()); }
  SplitIdentity IdentityOf(uint32_t split) const override { return splits_[split]; }
  std::string Snapshot(CheckpointId) override { return {}; }

 private:
  std::vector<SplitIdentity> splits_;
};

std::string Stored(const SplitIdentity& split, Watermark watermark) {
  std::string snapshot;
  StoreWatermarks(Reader({split}), "rule", {&watermark, 1}, snapshot);
  return snapshot;
}

TEST(StoredWatermarks, APartitionGetsItsOwnUnderTheSameRule) {
  const std::vector state{Stored({"a", false}, Watermark(5)), Stored({"b", false}, Watermark(25)),
                          Stored({"ended", false}, kFinalWatermark)};
  const Reader reader({{"b", false}, {"new", false}, {"ended", false}, {"a", false}});
  EXPECT_THAT(LoadWatermarks(reader, "rule", state),
              ElementsAre(Watermark(25), kNoWatermark, kNoWatermark, Watermark(5)));
  EXPECT_THAT(LoadWatermarks(reader, "another rule", state), testing::Each(kNoWatermark));
}

TEST(StoredWatermarks, AShareThatWasDealtAnewGetsTheLeast) {
  const std::vector state{Stored({"0 of 2"}, Watermark(25)), Stored({"1 of 2"}, Watermark(5))};
  EXPECT_THAT(LoadWatermarks(Reader({{"0 of 2"}}), "rule", state), ElementsAre(Watermark(25)));
  EXPECT_THAT(LoadWatermarks(Reader({{"0 of 3"}}), "rule", state), ElementsAre(Watermark(5)));
  EXPECT_THAT(LoadWatermarks(Reader({SplitIdentity()}), "rule",
                             std::vector{Stored({}, Watermark(25)), Stored({}, Watermark(5))}),
              ElementsAre(Watermark(5)));
}

}  // namespace
}  // namespace millrace
