// HOP and CUMULATE windows of many steps, beside a model that computes each window from all its rows.

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <random>
#include <set>

#include "tests/unit/taskmanager/harness.h"

namespace millrace {
namespace {

struct Visit {
  int page = 0;
  std::optional<int> user;
  int price = 0;
  int64_t time = 0;

  std::string Change(std::string_view kind) const {
    return fmt::format("{}[{}, {}, {}, {}] ", kind, page, user ? std::to_string(*user) : "null", price, time);
  }
};

struct SlidingShape {
  bool cumulates = false;
  int64_t step = 0;
  int64_t size = 0;
  bool retracts = false;

  std::string Script() const {
    const std::string columns = "page INT, person INT, price INT" + kEventTime;
    return (retracts ? Changes("visits", columns) : Appends("visits", columns)) +
           fmt::format(
               "SELECT window_end, page, SUM(price), COUNT(DISTINCT person), COUNT(DISTINCT person) FILTER (WHERE {}), "
               "SUM(DISTINCT price) FROM {}(TABLE visits, DESCRIPTOR(ts), INTERVAL '{}' SECOND, INTERVAL '{}' SECOND) "
               "GROUP BY window_start, window_end, page",
               retracts ? "TRUE" : "price > 5", cumulates ? "CUMULATE" : "HOP", step / 1000, size / 1000);
  }

  void AddResults(int64_t end, std::span<const Visit> visits, std::multiset<std::string>& results) const {
    if ((cumulates ? end : end - size) % step != 0) return;
    const int64_t start = cumulates ? (end - 1) / size * size : end - size;
    struct Totals {
      int sum = 0;
      std::set<int> users;
      std::set<int> filtered_users;
      std::set<int> prices;
    };
    std::map<int, Totals> pages;
    for (const Visit& visit : visits) {
      if (visit.time < start || visit.time >= end) continue;
      Totals& totals = pages[visit.page];
      totals.sum += visit.price;
      totals.prices.insert(visit.price);
      if (visit.user) totals.users.insert(*visit.user);
      if (visit.user && (retracts || visit.price > 5)) totals.filtered_users.insert(*visit.user);
    }
    for (const auto& [page, totals] : pages) {
      results.insert(fmt::format("{}, {}, {}, {}, {}, {}", end, page, totals.sum, totals.users.size(),
                                 totals.filtered_users.size(),
                                 std::reduce(totals.prices.begin(), totals.prices.end())));
    }
  }
};

std::multiset<std::string> InsertedRows(const std::string& changes) {
  std::multiset<std::string> rows;
  for (size_t at = 0; (at = changes.find("+I[", at)) != std::string::npos; at += 3) {
    rows.insert(changes.substr(at + 3, changes.find(']', at) - at - 3));
  }
  return rows;
}

class SlidingWindows : public OperatorTest {
 protected:
  // A third of the rows are behind the watermark, and count only in the windows that are still open.
  static void Compare(const SlidingShape& shape) {
    std::mt19937 random(shape.size);
    Harness job = Job(shape.Script());
    std::vector<Visit> visits;
    size_t compared = 0;
    // Each step is far slower if its state goes through the database.
    const int64_t end = GetParam() == StateBetweenSteps::kCached ? 160'000 : 108'000;
    for (int64_t now = 100'000; now < end;) {
      std::string changes;
      // Distinct counts are carried along only in busy windows.
      const bool is_busy = now < 118'000 || now > 145'000;
      for (size_t rows = is_busy ? 500 : random() % 4; rows > 0; --rows) {
        Visit visit{static_cast<int>(random() % 2), std::nullopt, static_cast<int>(random() % 10), now};
        if (random() % 8 != 0) visit.user = static_cast<int>(random() % (now < 110'000 || now > 150'000 ? 600 : 20));
        visit.time += random() % 3 == 0 ? -static_cast<int64_t>(random() % 20'000) : random() % 3000;
        changes += visits.emplace_back(visit).Change("+I");
        if (!shape.retracts || random() % 3 != 0) continue;
        const auto gone =
            visits.end() - 1 - static_cast<std::ptrdiff_t>(random() % std::min<size_t>(visits.size(), 60));
        changes += gone->Change("-D");
        visits.erase(gone);
      }
      if (now == 100'000) job.AdvanceWatermark(now - 1);
      if (!changes.empty()) job.Feed("visits", changes.substr(0, changes.size() - 1));
      std::multiset<std::string> expected;
      for (size_t seconds = 1 + random() % 2; seconds > 0; --seconds) {
        now += 1000;
        shape.AddResults(now, visits, expected);
      }
      ASSERT_EQ(InsertedRows(job.AdvanceWatermark(now - 1)), expected) << "at " << now;
      compared += expected.size();
    }
    EXPECT_GT(compared, 5);
  }
};
INSTANTIATE_OPERATOR_TESTS(SlidingWindows);

TEST_P(SlidingWindows, AShortHop) { Compare({.step = 1000, .size = 4000}); }
TEST_P(SlidingWindows, ALongHop) { Compare({.step = 1000, .size = 37'000}); }
TEST_P(SlidingWindows, ALongHopOverRetractions) { Compare({.step = 2000, .size = 26'000, .retracts = true}); }
TEST_P(SlidingWindows, ACumulatingWindow) { Compare({.cumulates = true, .step = 1000, .size = 30'000}); }
TEST_P(SlidingWindows, ACumulatingWindowOverRetractions) {
  Compare({.cumulates = true, .step = 1000, .size = 10'000, .retracts = true});
}

}  // namespace
}  // namespace millrace
