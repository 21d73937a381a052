#include "core/data/paged_list.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "core/data/content_index.h"

namespace millrace {
namespace {

// Keeps only the bytes of what was written, so a change that is not written is lost, and a stale view is freed.
class ForgetfulPages final : public PageStore {
 public:
  PageId Add(std::shared_ptr<ListPage> page) override {
    const PageId id{.number = next_number_++};
    Write(id, std::move(page));
    return id;
  }
  std::shared_ptr<ListPage> Read(PageId id) override { return std::make_shared<ListPage>(pages.at(id.number)); }
  void Write(PageId id, std::shared_ptr<ListPage> page) override { pages.insert_or_assign(id.number, *page); }
  void Remove(PageId id) override { EXPECT_EQ(pages.erase(id.number), 1U); }
  size_t HeapBytes() const override { return 0; }

  std::map<uint64_t, ListPage> pages;

 private:
  uint64_t next_number_ = 0;
};

using WeightedItems = std::vector<std::pair<std::string, int64_t>>;

void ExpectSameItems(const PagedList& list, const WeightedItems& model) {
  WeightedItems items;
  list.ForEach(0, list.size(), [&](std::string_view item, int64_t weight) { items.emplace_back(item, weight); });
  ASSERT_TRUE(items == model);
  int64_t weight = 0;
  for (size_t position = 0; position < model.size(); weight += model[position++].second) {
    if (position % 37 != 0) continue;
    ASSERT_EQ(list.WeightBefore(position), weight);
    ASSERT_TRUE(model[position].second == 0 || list.FindByWeight(weight) == position);
  }
  ASSERT_EQ(list.TotalWeight(), weight);
  ASSERT_EQ(list.FindByWeight(weight), list.size());
}

TEST(PagedList, AgreesWithAVectorAsItGrowsThreeLevelsHighAndShrinksAgain) {
  const auto store = std::make_shared<ForgetfulPages>();
  PagedList list;
  WeightedItems model;
  std::mt19937 random(5);
  uint8_t greatest_height = 0;
  for (int step = 0; step < 6000 || !model.empty(); ++step) {
    const size_t width = random() % 50 == 0 ? 20'000 : random() % 1500;
    const std::string item = std::to_string(100'000 + random() % 900'000) + std::string(width, 'x');
    const size_t position = list.PartitionPoint([&](std::string_view each) { return each < item; });
    ASSERT_EQ(position, std::ranges::lower_bound(model, item, {}, &WeightedItems::value_type::first) - model.begin());
    const auto at = model.begin() + static_cast<ptrdiff_t>(position);
    const auto weight = static_cast<int64_t>(random() % 3 * (random() % 200));
    if (step < 6000 && random() % 8 < 6) {
      list.Insert(position, item, weight);
      model.emplace(at, item, weight);
    } else if (position < model.size() && random() % 2 == 0) {
      list.Replace(position, item, weight);
      *at = {item, weight};
    } else {
      const size_t count = std::min<size_t>(model.size() - position, step < 6000 ? 1 : random() % 60);
      list.Erase(position, position + count);
      model.erase(at, at + static_cast<ptrdiff_t>(count));
    }
    if (step % 500 != 499) continue;
    ASSERT_NO_FATAL_FAILURE(ExpectSameItems(list, model)) << "step " << step;
    if (!list.is_paged() || step < 3000) continue;
    list.StoreIn(store);
    for (const auto& [number, page] : store->pages) greatest_height = std::max(greatest_height, page.height());
    Buffer saved;
    list.Save(saved);
    ByteReader in(saved.view());
    list = PagedList();
    list.Load(in);
    list.StoreIn(store);
  }
  EXPECT_EQ(greatest_height, 1) << "below the root";
  EXPECT_TRUE(list.empty());
  EXPECT_TRUE(store->pages.empty());
}

TEST(ContentIndex, GivesTheLeastTagOfEqualRowsFirst) {
  ContentIndex index;
  for (int row = 0; row < 3000; ++row) index.Add(std::to_string(row % 1000), std::to_string(9999 - row));
  const auto any = [](std::string_view) { return true; };
  EXPECT_EQ(index.Take("7", [](std::string_view tag) { return tag != "7992"; }), "8992");
  EXPECT_EQ(index.Take("7", any), "7992");
  EXPECT_EQ(index.Take("7", any), "9992");
  EXPECT_EQ(index.Take("7", any), std::nullopt);
}

}  // namespace
}  // namespace millrace
