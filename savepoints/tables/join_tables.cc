// The tables of joins: one for each side.

#include <fmt/format.h>

#include <array>
#include <deque>

#include "core/data/batch_size.h"
#include "functions/display.h"
#include "savepoints/tables/operator_tables.h"
#include "savepoints/tables/table_rows.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/event_time.h"
#include "taskmanager/operators/join/join_side.h"
#include "taskmanager/operators/join/row_pairs.h"
#include "taskmanager/operators/timeline.h"
#include "taskmanager/operators/window/window_clock.h"

namespace millrace::savepoints {
namespace {

constexpr std::array kSideNames{"left", "right"};
constexpr std::array kSideRoles{pb::TABLE_LEFT_ROWS, pb::TABLE_RIGHT_ROWS};

const auto& SideOf(const auto& spec, size_t port) { return port == 0 ? spec.left() : spec.right(); }

// Whether the output depends on a row of that side having a match.
bool IsPreserved(const pb::JoinSpec& spec, size_t port) {
  if (port == 0) return spec.kind() != pb::JoinSpec::INNER && spec.kind() != pb::JoinSpec::RIGHT;
  return spec.kind() == pb::JoinSpec::RIGHT || spec.kind() == pb::JoinSpec::FULL;
}

bool IsCounted(const pb::JoinSpec& spec, size_t port) {
  return IsPreserved(spec, port) || SideOf(spec, port).retracts();
}

// A join stores no row whose key can match nothing.
ChangeBatch WithMatchableKeys(const auto& spec, size_t port, const ChangeBatch& rows) {
  const auto& keys = SideOf(spec, port).keys();
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < rows.rows; ++row) {
    bool can_match = true;
    for (int key = 0; key < keys.size(); ++key) {
      const bool matches_null = key < spec.null_matches_null_size() && spec.null_matches_null(key);
      can_match &= matches_null || !rows.columns[keys[key]]->IsNull(row);
    }
    if (can_match) kept.push_back(row);
  }
  return rows.Gather(kept);
}

EncodedRows EncodeFirst(const ChangeBatch& rows, size_t width) {
  EncodedRows values;
  EncodeValues(std::span(rows.columns).first(width), rows.rows, values);
  return values;
}

StateTable RegularSide(const pb::JoinSpec& spec, size_t port, const std::vector<Field>& input) {
  StateTable table{kSideNames[port], Joined(input, std::array{kCopiesField, Field{"matches", Type::BigInt()}}),
                   FromProto(SideOf(spec, port).keys())};
  table.is_writable = true;
  table.read = [spec, port, fields = table.fields](OpenState& state, const WantedKey& key, Output& out) {
    const size_t width = fields.size() - 2;
    RowCollector rows(fields, out);
    state.Scan({kSideRoles[port]}, key, [&](const StoredKey& stored, std::string_view value) {
      ByteReader in(value);
      if (!IsCounted(spec, port)) {
        while (!in.AtEnd()) rows.Values(in.ReadSized(), width).Number(1).Nulls(1).EndRow();
        return;
      }
      rows.Values(stored.sort, width).Number(in.ReadVarint());
      (IsPreserved(spec, port) ? rows.Number(in.ReadVarint()) : rows.Nulls(1)).EndRow();
    });
    rows.Finish();
  };
  return table;
}

class JoinWriter final : public StateWriter {
 public:
  JoinWriter(const pb::JoinSpec& spec, OpenState& state) : spec_(spec), state_(state) {
    for (const size_t port : {0, 1}) sides_.emplace_back(state.store(), kSideRoles[port], IsCounted(spec, port));
  }

  void Erase(size_t port, const ChangeBatch& rows) override {
    state_.ErasePartitions({kSideRoles[port]}, KeysOf(port, rows));
  }

  void Write(size_t port, const ChangeBatch& all) override {
    const size_t width = state_.context().inputs[port].size();
    const ChangeBatch matchable = WithMatchableKeys(spec_, port, all);
    Repeat(matchable, *matchable.columns[width], [&](const ChangeBatch& rows) {
      const Column& given = *rows.columns[width + 1];
      std::vector<uint64_t> matches(rows.rows);
      for (size_t row = 0; row < rows.rows; ++row)
        matches[row] = given.IsNull(row) ? 0 : Capped(given.Get<int64_t>(row));
      sides_[port].Apply(rows, KeysOf(port, rows), EncodeFirst(rows, width), ColumnRange(rows.rows), matches);
      state_.store().YieldIfDue();
    });
  }

  // Counts the matches of the rows with these keys anew, on both sides.
  void Settle(size_t port, const ChangeBatch& rows) override {
    const EncodedRows keys = KeysOf(port, rows);
    absl::flat_hash_set<std::string_view> done;
    for (size_t row = 0; row < rows.rows; ++row) {
      if (!done.insert(keys[row]).second) continue;
      for (const size_t side : {0, 1}) {
        if (IsPreserved(spec_, side)) Recount(side, keys[row]);
      }
      state_.store().YieldIfDue();
    }
  }

 private:
  EncodedRows KeysOf(size_t port, const ChangeBatch& rows) const {
    return KeysAt(rows, FromProto(SideOf(spec_, port).keys()));
  }

  // A semi or anti join without a condition knows only whether a row has a match.
  uint64_t Capped(uint64_t matches) const {
    const bool asks_for_any =
        (spec_.kind() == pb::JoinSpec::SEMI || spec_.kind() == pb::JoinSpec::ANTI) && !spec_.has_condition();
    return asks_for_any ? std::min<uint64_t>(matches, 1) : matches;
  }

  void Recount(size_t port, std::string_view key) {
    std::vector<std::pair<std::string, uint64_t>> stored;
    sides_[port].Scan(key, [&](const JoinSide::Row& row) {
      stored.emplace_back(row.bytes, row.matches);
      return true;
    });
    std::optional<uint64_t> matches;
    for (const auto& [row, before] : stored) {
      if (!matches || spec_.has_condition()) matches = Capped(CountMatches(port, key, row));
      if (*matches != before) sides_[port].AddMatches(key, row, static_cast<int64_t>(*matches - before));
    }
  }

  uint64_t CountMatches(size_t port, std::string_view key, std::string_view row) {
    if (!pairs_) pairs_.emplace(state_.context(), spec_.has_condition() ? FromProto(spec_.condition()) : nullptr);
    std::vector<uint64_t> copies;
    uint64_t matches = 0;
    const auto test = [&](uint32_t) {
      for (const uint32_t pair : pairs_->Test().passed) matches += copies[pair];
      copies.clear();
    };
    EncodedRows keys;
    keys.Add(key);
    const auto add = [&](uint32_t, const JoinSide::Row& other) {
      pairs_->Add(port == 0 ? row : other.bytes, port == 0 ? other.bytes : row);
      copies.push_back(other.copies);
      return !pairs_->IsFull();
    };
    sides_[1 - port].Probe(keys, ColumnRange(1), add, test);
    test(0);
    return matches;
  }

  const pb::JoinSpec spec_;
  OpenState& state_;
  std::deque<JoinSide> sides_;
  std::optional<RowPairs> pairs_;
};

// A stored row of an interval join begins with a byte that says whether it has had a partner.
StateTable IntervalSide(const pb::IntervalJoinSpec& spec, size_t port, const std::vector<Field>& input) {
  const std::array more{kCopiesField, Field{"is_matched", Type::Boolean()}, Field{"kept_at", Type::TimestampLtz(3)}};
  StateTable table{kSideNames[port], Joined(input, more), FromProto(SideOf(spec, port).keys())};
  table.is_writable = true;
  table.read = [port, has_time = spec.left().has_time(), width = input.size(), fields = table.fields](
                   OpenState& state, const WantedKey& key, Output& out) {
    RowCollector rows(fields, out);
    state.Scan({kSideRoles[port]}, key, [&](const StoredKey& stored, std::string_view value) {
      rows.Values(value.substr(1), width).Number(1).Flag(value[0] != 0);
      (has_time ? rows.Nulls(1) : rows.Time(TimeOfKey(stored.sort))).EndRow();
    });
    rows.Finish();
  };
  return table;
}

class IntervalJoinWriter final : public StateWriter {
 public:
  IntervalJoinWriter(const pb::IntervalJoinSpec& spec, OpenState& state) : spec_(spec), state_(state) {
    for (const size_t port : {0, 1}) {
      rows_.emplace_back(state.store(), state.store().TakeSpec(kSideRoles[port]));
      timers_.emplace_back(state.store(),
                           state.store().TakeSpec(port == 0 ? pb::TABLE_TIMERS : pb::TABLE_RIGHT_TIMERS));
    }
  }

  // A timer that finds no row does nothing.
  void Erase(size_t port, const ChangeBatch& rows) override {
    state_.ErasePartitions({kSideRoles[port]}, KeysAt(rows, FromProto(SideOf(spec_, port).keys())));
  }

  void Write(size_t port, const ChangeBatch& all) override {
    const ChangeBatch matchable = WithMatchableKeys(spec_, port, all);
    const size_t width = state_.context().inputs[port].size();
    Repeat(matchable, *matchable.columns[width], [&](const ChangeBatch& rows) { Add(port, rows, width); });
  }

 private:
  void Add(size_t port, const ChangeBatch& rows, size_t width) {
    const pb::IntervalJoinSpec::Side& side = SideOf(spec_, port);
    const EncodedRows keys = KeysAt(rows, FromProto(side.keys()));
    const EncodedRows values = EncodeFirst(rows, width);
    const Column& matched = *rows.columns[width + 1];
    const Column& times = *rows.columns[side.has_time() ? side.time() : width + 2];
    const WindowClock clock(spec_.window().local(), state_.context().eval.zone);
    for (size_t row = 0; row < rows.rows; ++row) {
      if (times.IsNull(row)) throw Error(Fault::kData, fmt::format("the row {} has no time", DisplayRow(rows, row)));
      const int64_t time = MillisAt(times, row);
      const char flag = static_cast<char>(!matched.IsNull(row) && matched.Get<uint8_t>(row) != 0);
      rows_[port].Put(rows_[port].Find(keys[row]), NextKeyAt(time, state_.store()).view(),
                      flag + std::string(values[row]));
      const int64_t expiry =
          spec_.has_window() ? clock.Deadline(time) : time + (port == 0 ? spec_.upper() : -spec_.lower()) + 1;
      timers_[port].Put(state_.GroupOf(keys[row]), expiry, keys[row]);
    }
    state_.store().YieldIfDue();
  }

  const pb::IntervalJoinSpec spec_;
  OpenState& state_;
  std::deque<SortedTable> rows_;
  std::deque<TimeQueue> timers_;
};

}  // namespace

OperatorTables TablesOf(const pb::JoinSpec& spec, const Layout& layout) {
  return {"join",
          {RegularSide(spec, 0, layout.inputs[0]), RegularSide(spec, 1, layout.inputs[1])},
          [spec](OpenState& state) { return std::make_unique<JoinWriter>(spec, state); }};
}

OperatorTables TablesOf(const pb::IntervalJoinSpec& spec, const Layout& layout) {
  return {spec.has_window() ? "window_join" : "interval_join",
          {IntervalSide(spec, 0, layout.inputs[0]), IntervalSide(spec, 1, layout.inputs[1])},
          [spec](OpenState& state) { return std::make_unique<IntervalJoinWriter>(spec, state); }};
}

OperatorTables TablesOf(const pb::TemporalJoinSpec& spec, const Layout& layout) {
  StateTable waiting{"waiting", layout.inputs[0], FromProto(spec.left().keys())};
  waiting.fields.push_back({"op", Type::String()});
  waiting.read = [fields = waiting.fields](OpenState& state, const WantedKey&, Output& out) {
    RowCollector rows(fields, out);
    state.Scan({pb::TABLE_LEFT_ROWS}, std::nullopt, [&](const StoredKey&, std::string_view value) {
      ByteReader in(value);
      const auto kind = in.ReadFixed<RowKind>();
      in.ReadSized();
      rows.Values(in.rest(), fields.size() - 1).Text(ShortName(kind)).EndRow();
    });
    rows.Finish();
  };

  // A deletion is a version without a row, and is left out.
  StateTable versions{"versions", layout.inputs[1], FromProto(spec.right().keys())};
  versions.read = [fields = versions.fields](OpenState& state, const WantedKey& key, Output& out) {
    RowCollector rows(fields, out);
    state.Scan({pb::TABLE_RIGHT_ROWS}, key, [&](const StoredKey&, std::string_view value) {
      if (!value.empty()) rows.Values(value.substr(1), fields.size()).EndRow();
    });
    rows.Finish();
  };
  return {"temporal_join", {waiting, versions}};
}

// An entry is a queue of runs: a number of copies, and the rows that were emitted for each.
OperatorTables TablesOf(const pb::LookupJoinSpec& spec, const Layout& layout) {
  StateTable table{.fields = layout.output, .key = FromProto(spec.memory().keys())};
  table.fields.push_back(kCopiesField);
  table.read = [fields = table.fields](OpenState& state, const WantedKey& key, Output& out) {
    RowCollector rows(fields, out);
    state.Scan({pb::TABLE_ROWS}, key, [&](const StoredKey&, std::string_view queue) {
      for (ByteReader runs(queue); !runs.AtEnd();) {
        const uint64_t copies = runs.ReadVarint();
        for (ByteReader in(runs.ReadSized()); !in.AtEnd();)
          rows.Values(in.ReadSized(), fields.size() - 1).Number(copies).EndRow();
      }
    });
    rows.Finish();
  };
  return {"lookup_join", {table}};
}

}  // namespace millrace::savepoints
