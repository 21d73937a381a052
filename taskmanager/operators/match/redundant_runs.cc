#include "taskmanager/operators/match/redundant_runs.h"

#include <algorithm>
#include <set>

namespace millrace {
namespace {

// All that decides which further rows an incomplete run takes, and when it completes or runs out of time.
std::vector<uint64_t> FutureOf(const pb::MatchSpec& spec, const MatchRun& run) {
  const int current = static_cast<int>(run.counts.size()) - 1;
  const pb::MatchSpec::Variable& variable = spec.pattern(current);
  const uint64_t count = variable.has_max() ? run.counts.back() : std::min(run.counts.back(), variable.min());
  std::vector<uint64_t> future{run.counts.size(), count, static_cast<uint64_t>(run.start_time)};
  for (int index = current; index < spec.pattern_size(); ++index) {
    for (const pb::MatchSpec::Reference& reference : spec.pattern(index).condition().references()) {
      const auto [begin, end] = run.RowsOf(reference);
      const bool reads_from_start = reference.has_aggregate() || reference.has_from_first();
      future.push_back(reads_from_start ? begin : std::min(end - begin, reference.from_last() + 1));
      future.push_back(end);
    }
  }
  return future;
}

}  // namespace

// A run stands for a later one of the same start in any case, since one start has one match. It stands for those of
// other starts only if its match would skip them, and if no complete run before it can skip it and spare them.
void DropRedundantRuns(const pb::MatchSpec& spec, std::vector<MatchRun>& runs) {
  bool covers_other_starts = spec.skip() == pb::MatchSpec::PAST_LAST_ROW;
  std::set<std::vector<uint64_t>> covered;
  std::set<std::vector<uint64_t>> of_this_start;
  std::vector<MatchRun> kept;
  uint64_t start = 0;
  for (MatchRun& run : runs) {
    if (std::exchange(start, run.start) != run.start) of_this_start.clear();
    if (run.is_complete) {
      covers_other_starts = false;
    } else {
      std::vector<uint64_t> future = FutureOf(spec, run);
      if (covered.contains(future) || of_this_start.contains(future)) continue;
      (covers_other_starts ? covered : of_this_start).insert(std::move(future));
    }
    kept.push_back(std::move(run));
  }
  runs = std::move(kept);
}

}  // namespace millrace
