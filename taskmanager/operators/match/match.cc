// MATCH_RECOGNIZE. A pattern is a sequence of variables, so a partial match is a start and a count for each. The
// partitions of a batch advance side by side, a row each, so that conditions are computed as columns.

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "core/error.h"
#include "state/keyed_store.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/match/formula.h"
#include "taskmanager/operators/match/redundant_runs.h"
#include "taskmanager/operators/ordered/ordered_operator.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

using Spec = pb::MatchSpec;

constexpr size_t kLeastRunsToThinOut = 8;

struct MatchState {
  static constexpr uint64_t kHasTimer = 1;
  static constexpr uint64_t kHasAccumulators = 2;

  size_t HeapBytes() const {
    return rows.HeapBytes() + runs.capacity() * 2 * sizeof(MatchRun) + accumulators.HeapBytes();
  }
  void VisitLists(ListVisitor visit) { rows.VisitLists(visit); }

  void Save(Buffer& out) const {
    rows.Save(out);
    out.AppendVarint((has_timer ? kHasTimer : 0) | (accumulators.empty() ? 0 : kHasAccumulators));
    if (!accumulators.empty()) accumulators.Save(out);
    for (const MatchRun& run : runs) {
      out.AppendVarint(run.start);
      out.AppendFixed(run.start_time);
      out.AppendVarint(run.is_complete);
      out.AppendVarint(run.counts.size());
      for (const uint64_t count : run.counts) out.AppendVarint(count);
    }
  }

  void Load(ByteReader& in) {
    rows.Load(in);
    const uint64_t flags = in.ReadVarint();
    has_timer = (flags & kHasTimer) != 0;
    if ((flags & kHasAccumulators) != 0) accumulators.Load(in);
    while (!in.AtEnd()) {
      MatchRun& run = runs.emplace_back(MatchRun{in.ReadVarint(), in.ReadFixed<int64_t>()});
      run.is_complete = in.ReadVarint() != 0;
      for (uint64_t left = in.ReadVarint(); left > 0; --left) run.counts.push_back(in.ReadVarint());
    }
  }

  RowLog rows;
  std::vector<MatchRun> runs;  // By their start. A complete one waits for those before it to fail.
  RangeAccumulators accumulators;
  bool has_timer = false;
};

class Match final : public OrderedOperator {
 public:
  Match(const Spec& spec, const OperatorContext& context)
      : OrderedOperator(spec.order(), context),
        spec_(spec),
        measures_(spec.pattern_size(), spec.measures(), context.inputs[0], context.eval),
        states_(context.store, context.store.TakeSpec(pb::TABLE_PATTERN_RUNS), codec_) {
    for (const Spec::Variable& variable : spec.pattern())
      conditions_.emplace_back(conditions_.size(), variable.condition(), context.inputs[0], context.eval);
    if (spec.within_millis() > 0 && clock_ != pb::RowOrder::AT_END) {
      timers_.emplace(context.store, context.store.TakeSpec(pb::TABLE_TIMERS));
    }
  }

  WallTime NextWakeUp() const override {
    return timers_ && clock_ == pb::RowOrder::ARRIVAL ? WallTime(timers_->earliest()) : WallTime::Never();
  }
  void WakeUp(WallTime now, Output& out) override { Settle(Watermark(now.millis()), out); }

 private:
  // A run with the new row given to one variable, and where to find whether the row suits it.
  struct Trial {
    MatchRun run;
    uint32_t result = 0;
    bool has_room = true;
    bool is_first = false;  // First among the trials of its run, which are in the order of their variables.
  };

  void Consume(const ChangeBatch& batch, Output& out) override {
    EncodedRows keys;
    EncodeKeys(batch.Select(partition_), batch.rows, keys);
    states_.Probe(keys, entries_);
    std::vector<std::vector<uint32_t>> rounds;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      uint32_t& round = entries_[row]->mark;
      round = round == kNoRow ? 0 : round + 1;
      if (round == rounds.size()) rounds.emplace_back();
      rounds[round].push_back(row);
    }
    for (const std::vector<uint32_t>& rows : rounds) Step(batch, rows);
    for (const uint32_t row : rounds[0]) Store(*entries_[row]);
    EmitMatches(out);
  }

  // The rows are of different partitions.
  void Step(const ChangeBatch& batch, RowList rows) {
    std::vector<std::vector<Trial>> trials;
    for (const uint32_t row : rows) {
      auto& state = entries_[row]->As<MatchState>();
      const int64_t time = spec_.within_millis() > 0 ? TimeOf(batch, row) : 0;
      Expire(state, time, row);
      state.runs.push_back({state.rows.end(), time});
      parts_.Clear();
      for (const ColumnPtr& column : batch.columns) {
        value_.Clear();
        EncodeValue(*column, row, value_);
        parts_.AppendSized(value_.view());
      }
      state.rows.Add(parts_.view());
      state.accumulators.BeginStep(context_.store.generation());
      trials.push_back(Propose(state));
    }
    std::vector<ChangeBatch> results;
    for (Formula& condition : conditions_) results.push_back(condition.Evaluate());
    for (size_t i = 0; i < rows.size(); ++i) {
      auto& state = entries_[rows[i]]->As<MatchState>();
      const size_t earlier_runs = state.runs.size() - 1;
      state.runs = Survivors(trials[i], results);
      // A search that finds nothing is not repeated before the runs have doubled.
      const bool have_doubled = std::bit_width(state.runs.size()) > std::bit_width(earlier_runs);
      if (have_doubled && state.runs.size() >= kLeastRunsToThinOut) DropRedundantRuns(spec_, state.runs);
      ConcludeMatch(state, rows[i]);
    }
  }

  std::vector<Trial> Propose(MatchState& state) {
    std::vector<Trial> trials;
    for (const MatchRun& run : state.runs) {
      const size_t first = trials.size();
      if (run.is_complete) trials.push_back({run});
      for (size_t index = std::max<size_t>(run.counts.size(), 1) - 1; !run.is_complete && index < conditions_.size();
           ++index) {
        const Spec::Variable& variable = spec_.pattern(static_cast<int>(index));
        const uint64_t count = index < run.counts.size() ? run.counts[index] : 0;
        const bool has_room = !variable.has_max() || count < variable.max();
        if (has_room || variable.greedy()) {
          Trial& trial = trials.emplace_back(Trial{.run = run, .has_room = has_room});
          trial.run.counts.resize(index + 1);
          ++trial.run.counts[index];
          trial.result = conditions_[index].Add(trial.run, state.rows, &state.accumulators);
        }
        if (count < variable.min()) break;
      }
      if (first < trials.size()) trials[first].is_first = true;
    }
    return trials;
  }

  std::vector<MatchRun> Survivors(std::span<Trial> trials, std::span<const ChangeBatch> results) const {
    std::vector<MatchRun> runs;
    bool is_blocked = false;
    for (Trial& trial : trials) {
      MatchRun& run = trial.run;
      is_blocked &= !trial.is_first;
      if (!run.is_complete) {
        const Column& suits = *results[run.counts.size() - 1].columns[0];
        if (is_blocked || suits.IsNull(trial.result) || suits.Get<uint8_t>(trial.result) == 0) continue;
        is_blocked = spec_.pattern(static_cast<int>(run.counts.size() - 1)).greedy();
        if (!trial.has_room) continue;
        run.is_complete = IsComplete(run);
      }
      // Of the runs from one start, the first to complete is the match.
      if (!runs.empty() && runs.back().start == run.start && runs.back().is_complete) continue;
      while (run.is_complete && !runs.empty() && runs.back().start == run.start) runs.pop_back();
      runs.push_back(std::move(run));
    }
    return runs;
  }

  bool IsComplete(const MatchRun& run) const {
    for (size_t index = run.counts.size() - 1; index < conditions_.size(); ++index) {
      if ((index < run.counts.size() ? run.counts[index] : 0) < spec_.pattern(static_cast<int>(index)).min())
        return false;
    }
    return true;
  }

  void Expire(MatchState& state, int64_t now, uint32_t cause) {
    if (spec_.within_millis() == 0) return;
    std::erase_if(state.runs, [&](const MatchRun& run) {
      return !run.is_complete && run.start_time + spec_.within_millis() <= now;
    });
    ConcludeMatch(state, cause);
  }

  void ConcludeMatch(MatchState& state, uint32_t cause) {
    auto first = state.runs.begin();
    while (first != state.runs.end() && first->is_complete) {
      measures_.Add(*first, state.rows);
      causes_.push_back(cause);
      first = std::ranges::lower_bound(first, state.runs.end(), ResumeAt(*first), {}, &MatchRun::start);
    }
    state.runs.erase(state.runs.begin(), first);
    state.rows.ForgetBefore(state.runs.empty() ? state.rows.end() : state.runs[0].start);
  }

  uint64_t ResumeAt(const MatchRun& match) const {
    if (spec_.skip() == Spec::TO_NEXT_ROW) return match.start + 1;
    if (spec_.skip() == Spec::PAST_LAST_ROW) return match.end();
    const uint64_t first = match.FirstOf(spec_.skip_variable());
    const uint64_t end = match.FirstOf(spec_.skip_variable() + 1);
    const uint64_t resume = spec_.skip() == Spec::TO_FIRST ? first : end - 1;
    if (first < end && resume > match.start) return resume;
    throw Error(Fault::kData,
                fmt::format("AFTER MATCH cannot skip to {}, which took {}",
                            spec_.pattern(static_cast<int>(spec_.skip_variable())).name(),
                            first == end ? "no row of a match" : "the first row of a match"),
                "skip to a later variable that always takes a row, or PAST LAST ROW");
  }

  void Store(Entry& entry) {
    auto& state = entry.As<MatchState>();
    entry.mark = kNoRow;
    if (state.runs.empty()) return states_.Erase(entry);
    if (timers_ && !std::exchange(state.has_timer, true)) {
      timers_->Put(entry.group(), state.runs[0].start_time + spec_.within_millis(), entry.key());
    }
    states_.Put(entry);
  }

  void Settle(Watermark now, Output& out) override {
    if (!timers_) return;
    for (auto due = timers_->TakeDue(now.millis()); !due.empty(); due = timers_->TakeDue(now.millis())) {
      states_.Probe(KeysOf(due), entries_);
      for (Entry* entry : entries_) {
        entry->As<MatchState>().has_timer = false;
        Expire(entry->As<MatchState>(), now.millis(), 0);
        Store(*entry);
      }
      EmitMatches(out);
    }
  }

  // In batch mode, time runs out for every run at the end.
  void Finish(Output& out) override {
    if (clock_ != pb::RowOrder::AT_END || spec_.within_millis() == 0) return;
    states_.Scan([&](std::span<Entry* const> entries) {
      for (Entry* entry : entries) Expire(entry->As<MatchState>(), kFinalWatermark.millis(), 0);
      EmitMatches(out);
    });
  }

  // In the order of the rows that decided them.
  void EmitMatches(Output& out) {
    std::vector<uint32_t> order(causes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return causes_[a] < causes_[b]; });
    causes_.clear();
    out.Emit(measures_.Evaluate().Gather(order));
  }

  const Spec spec_;
  std::vector<Formula> conditions_;
  Formula measures_;
  ObjectCodec<MatchState> codec_;
  EntryTable states_;
  std::optional<TimeQueue> timers_;
  std::vector<Entry*> entries_;
  std::vector<uint32_t> causes_;
  Buffer value_;
  Buffer parts_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const Spec& spec, const OperatorContext& context) {
  return std::make_unique<Match>(spec, context);
}

const OperatorRegistration<Spec> kMatchRegistration(MakeOperator);

}  // namespace millrace
