#include "taskmanager/operators/join/retrying_lookup.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace millrace {
namespace {

constexpr Millis kLeaseCheckInterval = 20ms;

// The rows whose key has found nothing. A key with a NULL never will.
std::vector<uint32_t> FindMisses(const ChangeBatch& keys, const LookupMatches& matches) {
  std::vector<uint32_t> misses;
  for (uint32_t row = 0; row < keys.rows; ++row) {
    const bool has_null = std::ranges::any_of(keys.columns, [&](const ColumnPtr& key) { return key->IsNull(row); });
    if (matches.ranges[row].begin == matches.ranges[row].end && !has_null) misses.push_back(row);
  }
  return misses;
}

// `more` has the matches of `rows`.
void AddMatches(const LookupMatches& more, RowList rows, LookupMatches& matches) {
  const auto first = static_cast<uint32_t>(matches.found.rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    matches.ranges[rows[i]] = {first + more.ranges[i].begin, first + more.ranges[i].end};
  }
  for (size_t i = 0; i < matches.found.columns.size(); ++i) {
    Column both(matches.found.columns[i]->type());
    both.AppendRange(*matches.found.columns[i], 0, first);
    both.AppendRange(*more.found.columns[i], 0, more.found.rows);
    matches.found.columns[i] = Share(std::move(both));
  }
  matches.found.rows += more.found.rows;
}

class RetryingLookup final : public LookupReader {
 public:
  RetryingLookup(std::unique_ptr<LookupReader> reader, uint32_t retries, Millis pause, TaskLease lease)
      : reader_(std::move(reader)), retries_(retries), pause_(pause), lease_(std::move(lease)) {}

  LookupMatches Find(const ChangeBatch& keys) override {
    LookupMatches matches = reader_->Find(keys);
    for (uint32_t retry = 0; retry < retries_; ++retry) {
      const std::vector<uint32_t> misses = FindMisses(keys, matches);
      if (misses.empty()) break;
      Pause();
      AddMatches(reader_->Find(keys.Gather(misses)), misses, matches);
    }
    return matches;
  }

 private:
  void Pause() const {
    const SteadyTime end = SteadyTime::Now() + pause_;
    lease_.Require();
    for (SteadyTime now = SteadyTime::Now(); now < end; now = SteadyTime::Now()) {
      std::this_thread::sleep_for(std::min(end - now, kLeaseCheckInterval));
      lease_.Require();
    }
  }

  const std::unique_ptr<LookupReader> reader_;
  const uint32_t retries_;
  const Millis pause_;
  const TaskLease lease_;
};

}  // namespace

std::unique_ptr<LookupReader> RetryMisses(std::unique_ptr<LookupReader> reader, uint32_t retries, Millis pause,
                                          TaskLease lease) {
  return std::make_unique<RetryingLookup>(std::move(reader), retries, pause, std::move(lease));
}

}  // namespace millrace
