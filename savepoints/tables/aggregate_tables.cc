// The tables of GROUP BY. With `SELECT shop, COUNT(*) AS orders, COUNT(DISTINCT buyer) AS buyers … GROUP BY shop`:
//   aggregate_1          (shop, row_count, orders, buyers)
//   aggregate_1_buyers   (shop, buyer, copies)

#include <fmt/format.h>

#include <algorithm>

#include "core/data/batch_size.h"
#include "functions/display.h"
#include "proto/aggregate_calls.h"
#include "savepoints/tables/call_columns.h"
#include "savepoints/tables/operator_tables.h"
#include "savepoints/tables/table_rows.h"
#include "taskmanager/operators/aggregate/distinct_values.h"
#include "taskmanager/operators/aggregate/group_layout.h"
#include "taskmanager/operators/aggregate/retracting_extreme.h"

namespace millrace::savepoints {
namespace {

// The calls of an operator, and where each keeps its values.
struct GroupShape {
  struct Call {
    CallColumns columns;
    std::optional<int> candidates;  // The nth table of each role.
    std::optional<int> distinct;
    size_t place_in_distinct = 0;
  };

  GroupShape(std::vector<Field> key_fields, const Repeated<pb::AggregateCall>& all, std::span<const Field> results,
             bool input_retracts)
      : keys(std::move(key_fields)), retracts(input_retracts), sharing(GroupDistinctCalls(all)) {
    for (int extremes = 0; const pb::AggregateCall& call : all) {
      calls.push_back({CallColumns(call, retracts, results[calls.size()].name)});
      if (!IsUserFunction(call) && KeepsCandidates(call, retracts)) calls.back().candidates = extremes++;
      if (calls.back().columns.form() == CallColumns::Form::kValues) with_values.push_back(calls.size() - 1);
    }
    for (size_t table = 0; table < sharing.size(); ++table) {
      for (size_t place = 0; const int call : sharing[table]) {
        calls[call].distinct = table;
        calls[call].place_in_distinct = place++;
      }
    }
  }

  std::vector<Field> keys;
  bool retracts;
  std::vector<std::vector<int>> sharing;
  std::vector<Call> calls;
  std::vector<size_t> with_values;  // The calls that have a table of values, in the order of those tables.
};

GroupLayout LayoutOfGroups(const GroupShape& shape, KeyedStore& store) {
  GroupLayout layout;
  for (const GroupShape::Call& each : shape.calls) {
    const pb::AggregateCall& call = each.columns.call();
    const std::vector<Type> types = FromProto(call.arg_types());
    if (IsUserFunction(call)) {
      layout.Add(MakeOpaqueFunction());
    } else if (each.candidates) {
      layout.Add(MakeRetractingExtreme(SignatureOf(call).retraction, types[0], store,
                                       store.TakeSpec(pb::TABLE_EXTREME_CANDIDATES)));
    } else {
      layout.Add(MakeAggregateFunction(call.function(), types, shape.retracts));
    }
  }
  return layout;
}

ColumnPtr ResultsOfCall(const GroupShape& shape, const GroupLayout& layout, size_t call,
                        std::span<Entry* const> groups) {
  Column results(shape.calls[call].columns.fields()[0].type);
  layout.function(call).AppendResults(layout.Of(call, ValuesOf(groups)), results);
  return Share(std::move(results));
}

ChangeBatch RowsOfGroups(const GroupShape& shape, const GroupLayout& layout, std::span<Entry* const> groups,
                         bool has_row_count) {
  ChangeBatch rows{DecodeGroupKeys(groups, TypesOf(shape.keys)), groups.size()};
  Column counts(Type::BigInt());
  for (Entry* group : groups) counts.Append<int64_t>(GroupLayout::RowCount(*group));
  if (has_row_count) rows.columns.push_back(Share(std::move(counts)));

  const std::vector<std::byte*> values = ValuesOf(groups);
  for (size_t call = 0; call < shape.calls.size(); ++call) {
    rows.columns.push_back(ResultsOfCall(shape, layout, call, groups));
    if (shape.calls[call].columns.fields().size() == 1) continue;
    Column saved(Type::Bytes());
    for (size_t row = 0; row < groups.size(); ++row) {
      layout.function(call).Save(layout.Of(call, values)[row], saved.mutable_data());
      saved.FinishBytes();
    }
    std::ranges::move(shape.calls[call].columns.PartsOf(saved), std::back_inserter(rows.columns));
  }
  return rows;
}

StateTable GroupsTable(const GroupShape& shape, bool has_row_count) {
  StateTable table{.fields = shape.keys, .key = ColumnRange(shape.keys.size())};
  if (has_row_count) table.fields.push_back({"row_count", Type::BigInt()});
  for (const GroupShape::Call& call : shape.calls) table.fields = Joined(table.fields, call.columns.fields());
  table.read = [shape, has_row_count](OpenState& state, const WantedKey& key, Output& out) {
    const GroupLayout layout = LayoutOfGroups(shape, state.store());
    EntryTable groups(state.store(), state.store().TakeSpec(pb::TABLE_GROUPS), layout);
    state.ScanKeys({pb::TABLE_GROUPS}, key, [&](const EncodedRows& keys) {
      std::vector<Entry*> entries;
      groups.Probe(keys, entries);
      std::vector<Entry*> piece;
      size_t bytes = 0;
      for (Entry* entry : entries) {
        if (!entry->exists()) continue;
        piece.push_back(entry);
        for (size_t call = 0; call < shape.calls.size(); ++call) bytes += layout.ResultBytes(call, *entry);
        if (bytes < kBatchBytes) continue;
        out.Emit(RowsOfGroups(shape, layout, std::exchange(piece, {}), has_row_count));
        bytes = 0;
      }
      out.Emit(RowsOfGroups(shape, layout, piece, has_row_count));
    });
  };
  return table;
}

void ReadDistinctValues(const GroupShape::Call& call, size_t columns, OpenState& state, const WantedKey& key,
                        RowCollector& rows) {
  state.Scan({pb::TABLE_DISTINCT_VALUES, *call.distinct}, std::nullopt, [&](const StoredKey& stored, auto counts) {
    if (key && !stored.partition.starts_with(*key)) return;
    ByteReader in(counts);
    for (size_t place = 0; place < call.place_in_distinct; ++place) in.ReadVarint();
    if (const uint64_t copies = in.ReadVarint(); copies > 0)
      rows.Keys(stored.partition, columns).Number(copies).EndRow();
  });
}

StateTable ValuesTable(const GroupShape& shape, size_t index, std::span<const Field> input) {
  const GroupShape::Call& call = shape.calls[index];
  const pb::AggregateCall& spec = call.columns.call();
  StateTable table{
      .suffix = call.columns.fields()[0].name, .fields = shape.keys, .key = ColumnRange(shape.keys.size())};
  for (int arg = 0; arg < spec.arg_types_size(); ++arg) {
    // After a local phase the input has partial results, and no arguments.
    const bool is_named =
        arg < spec.args_size() && spec.args(arg) < input.size() && !input[spec.args(arg)].name.starts_with('$');
    table.fields.push_back({is_named ? input[spec.args(arg)].name : "value", FromProto(spec.arg_types(arg))});
  }
  table.fields.push_back(kCopiesField);
  if (!call.distinct && !call.candidates) return table;

  table.read = [call, fields = table.fields, keys = shape.keys.size()](OpenState& state, const WantedKey& key,
                                                                       Output& out) {
    RowCollector rows(fields, out);
    if (call.distinct) {
      ReadDistinctValues(call, fields.size() - 1, state, key, rows);
    } else {
      const SortOrder order{SignatureOf(call.columns.call()).retraction == Retraction::kGreatest, /*nulls_last=*/true};
      state.Scan({pb::TABLE_EXTREME_CANDIDATES, *call.candidates}, key, [&](const StoredKey& stored, auto copies) {
        rows.Keys(stored.partition, keys).Keys(stored.sort, 1, order).Number(ByteReader(copies).ReadVarint()).EndRow();
      });
    }
    rows.Finish();
  };
  return table;
}

// A call's values are given to its function one by one, as the operator would have given them.
class GroupWriter final : public StateWriter {
 public:
  GroupWriter(GroupShape shape, Millis ttl, OpenState& state)
      : shape_(std::move(shape)),
        key_columns_(ColumnRange(shape_.keys.size())),
        state_(state),
        layout_(LayoutOfGroups(shape_, state.store())),
        groups_(state.store(), state.store().TakeSpec(pb::TABLE_GROUPS), layout_),
        erased_(shape_.calls.size()) {
    for (const std::vector<int>& sharing : shape_.sharing) {
      Repeated<pb::AggregateCall> alike;
      for (const int call : sharing) {
        pb::AggregateCall& added = *alike.Add() = shape_.calls[call].columns.call();
        for (uint32_t column = shape_.keys.size(); uint32_t& arg : *added.mutable_args()) arg = column++;
      }
      distinct_.push_back(std::make_unique<DistinctValues>(alike, shape_.retracts, state.store(), ttl));
    }
  }

  void Erase(size_t table, const ChangeBatch& rows) override {
    if (table > 0) return Forget(shape_.with_values[table - 1], rows);
    std::vector<uint32_t> deleted;
    for (uint32_t row = 0; row < rows.rows; ++row) {
      if (RowCountAt(rows, row) == 0) deleted.push_back(row);
    }
    for (size_t call = 0; call < shape_.calls.size(); ++call) Forget(call, rows.Gather(deleted));
  }

  void FinishErasing() override {
    for (size_t call = 0; call < shape_.calls.size(); ++call) EraseDistinctValues(call);
  }

  void Write(size_t table, const ChangeBatch& rows) override {
    if (table == 0) return WriteGroups(rows);
    Repeat(rows, *rows.columns.back(), [&](const ChangeBatch& values) {
      AddValues(shape_.with_values[table - 1], values);
      state_.store().YieldIfDue();
    });
  }

  void Settle(size_t table, const ChangeBatch& rows) override {
    const std::vector<Entry*> groups = Probe(rows);
    for (size_t row = 0; table > 0 && row < rows.rows; ++row) {
      if (GroupLayout::RowCount(*groups[row]) > 0 || CopiesAt(*rows.columns.back(), row) == 0) continue;
      throw Error(Fault::kData, fmt::format("the row {} is of no group", DisplayRow(rows, row)),
                  "write the group to the operator's main table too");
    }
  }

 private:
  std::vector<Entry*> Probe(const ChangeBatch& rows) {
    std::vector<Entry*> groups;
    groups_.Probe(KeysAt(rows, key_columns_), groups);
    return groups;
  }

  int64_t RowCountAt(const ChangeBatch& rows, size_t row) const {
    const Column& counts = *rows.columns[shape_.keys.size()];
    if (counts.IsNull(row) ? shape_.retracts : counts.Get<int64_t>(row) < 0) {
      throw Error(Fault::kData, fmt::format("the group {} has no row_count", DisplayRow(rows, row)),
                  "give the number of its rows, by which it ends when the last is retracted");
    }
    return counts.IsNull(row) ? 1 : counts.Get<int64_t>(row);
  }

  // Takes all values of the rows' groups from the call.
  void Forget(size_t call, const ChangeBatch& rows) {
    const GroupShape::Call& each = shape_.calls[call];
    if (each.columns.IsSummary()) return;
    std::vector<Entry*> groups = Probe(rows);
    std::erase_if(groups, [](const Entry* group) { return !group->exists(); });
    if (each.columns.form() == CallColumns::Form::kValues) {
      std::vector<ColumnPtr> args;
      for (const Type& type : FromProto(each.columns.call().arg_types()))
        args.push_back(NullColumn(type, groups.size()));
      layout_.function(call).Update(layout_.Of(call, ValuesOf(groups)), std::vector(groups.size(), Step::kReset), args,
                                    nullptr);
    }
    for (Entry* group : groups) {
      groups_.Put(*group);
      if (each.distinct) erased_[call].Add(group->group(), group->key());
    }
    if (erased_[call].IsFull()) EraseDistinctValues(call);
  }

  // A stored value has a count for each call that shares its table.
  void EraseDistinctValues(size_t index) {
    const GroupShape::Call& call = shape_.calls[index];
    const std::vector<Type> key_types = TypesOf(shape_.keys);
    erased_[index].Drain([&](KeyGroup group, const PendingKeys::Keys& keys) {
      state_.Rewrite({pb::TABLE_DISTINCT_VALUES, *call.distinct}, group,
                     [&](const StoredKey& key, std::string& counts) {
                       if (!keys.contains(KeyPrefix(key.partition, key_types))) return true;
                       Buffer rest;
                       size_t place = 0;
                       for (ByteReader in(counts); !in.AtEnd(); ++place) {
                         const uint64_t count = in.ReadVarint();
                         rest.AppendVarint(place == call.place_in_distinct ? 0 : count);
                       }
                       counts = rest.view();
                       return counts.find_first_not_of('\0') != std::string::npos;
                     });
    });
  }

  void AddValues(size_t index, const ChangeBatch& values) {
    const GroupShape::Call& call = shape_.calls[index];
    const std::vector<Entry*> groups = Probe(values);
    std::vector steps(values.rows, Step::kAdd);
    if (call.distinct) {
      distinct_[*call.distinct]->Probe(values, groups);
      distinct_[*call.distinct]->Filter(call.place_in_distinct, steps);
    }
    const auto args = std::span(values.columns).subspan(shape_.keys.size(), call.columns.call().arg_types_size());
    layout_.function(index).Update(layout_.Of(index, ValuesOf(groups)), steps, args, nullptr);
    for (Entry* group : groups) groups_.Put(*group);
  }

  void WriteGroups(const ChangeBatch& all) {
    // Of the rows of one group the last counts, also if it deletes the group.
    const std::vector<Entry*> probed = Probe(all);
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < all.rows; ++row) probed[row]->mark = row;
    for (uint32_t row = 0; row < all.rows; ++row) {
      if (probed[row]->mark != row) continue;
      probed[row]->mark = kNoRow;
      if (RowCountAt(all, row) > 0) {
        kept.push_back(row);
      } else {
        groups_.Erase(*probed[row]);
      }
    }

    const ChangeBatch rows = all.Gather(kept);
    const std::vector<Entry*> groups = Probe(rows);
    size_t column = shape_.keys.size() + 1;
    for (size_t call = 0; call < shape_.calls.size(); ++call) {
      const CallColumns& columns = shape_.calls[call].columns;
      if (columns.IsSummary()) {
        Load(call, *columns.Saved(std::span(rows.columns).subspan(column), rows.rows), groups);
      }
      if (!columns.IsSummary() || columns.form() == CallColumns::Form::kAverage)
        RequireUnchanged(call, rows, column, groups);
      column += columns.fields().size();
    }
    for (size_t row = 0; row < rows.rows; ++row) {
      GroupLayout::RowCount(*groups[row]) = RowCountAt(rows, row);
      groups_.Put(*groups[row]);
    }
  }

  void Load(size_t call, const Column& saved, std::span<Entry* const> groups) {
    const std::vector<std::byte*> values = ValuesOf(groups);
    const AggregateFunction& function = layout_.function(call);
    for (size_t row = 0; row < groups.size(); ++row) {
      std::byte* accumulator = layout_.Of(call, values)[row];
      if (function.owns_memory()) function.Destroy(accumulator);
      function.Create(accumulator);
      ByteReader in(saved.GetBytes(row));
      function.Load(in, accumulator);
    }
  }

  void RequireUnchanged(size_t call, const ChangeBatch& rows, size_t column, std::span<Entry* const> groups) const {
    const CallColumns& columns = shape_.calls[call].columns;
    const bool is_users = columns.form() == CallColumns::Form::kUserFunction;
    const Column& given = *rows.columns[column];
    ColumnPtr results;
    for (size_t row = 0; row < rows.rows; ++row) {
      if (is_users && GroupLayout::RowCount(*groups[row]) == 0) {
        throw Error(Fault::kUnsupported,
                    fmt::format("a new group cannot be made for the user's function {}", columns.call().identity()));
      }
      if (given.IsNull(row)) continue;
      if (!results) results = ResultsOfCall(shape_, layout_, call, groups);
      if (SameValue(given, row, *results, row)) continue;
      const std::string& name = columns.fields()[0].name;
      throw Error(Fault::kData,
                  fmt::format("the column {} cannot be set, as the row {} does", name, DisplayRow(rows, row)),
                  is_users ? "leave it NULL"
                  : columns.IsSummary()
                      ? fmt::format("leave it NULL, and set {0}_sum and {0}_count", name)
                      : fmt::format("leave it NULL, and write its values to the table that ends with _{}", name));
    }
  }

  const GroupShape shape_;
  const std::vector<uint32_t> key_columns_;
  OpenState& state_;
  const GroupLayout layout_;
  EntryTable groups_;
  std::vector<std::unique_ptr<DistinctValues>> distinct_;
  std::vector<PendingKeys> erased_;  // For each call, the groups whose distinct values are still to be erased.
};

}  // namespace

OperatorTables TablesOf(const pb::GroupAggregateSpec& spec, const Layout& layout) {
  const std::span<const Field> output = layout.output;
  const GroupShape shape({output.begin(), output.begin() + spec.keys_size()}, spec.calls(),
                         output.subspan(spec.keys_size()), spec.input_retracts());
  const bool has_arguments = spec.phase() != pb::GroupAggregateSpec::GLOBAL;
  OperatorTables tables{"aggregate", {GroupsTable(shape, /*has_row_count=*/true)}};
  for (const size_t call : shape.with_values) {
    tables.tables.push_back(ValuesTable(shape, call, has_arguments ? layout.inputs[0] : std::span<const Field>()));
  }
  for (StateTable& table : tables.tables) table.is_writable = true;
  tables.open_writer = [shape, ttl = Millis(spec.ttl_millis())](OpenState& state) {
    return std::make_unique<GroupWriter>(shape, ttl, state);
  };
  return tables;
}

// Its rows are hashed by their values too.
OperatorTables TablesOf(const pb::MarkDistinctSpec& spec, const Layout& layout) {
  std::vector<Field> names;
  for (int call = 1; call <= spec.calls_size(); ++call) names.push_back({std::to_string(call)});
  const GroupShape shape(FieldsAt(layout.inputs[0], FromProto(spec.keys())), spec.calls(), names, false);
  OperatorTables tables{"distinct"};
  for (size_t call = 0; call < shape.calls.size(); ++call) {
    tables.tables.push_back(ValuesTable(shape, call, layout.inputs[0]));
    tables.tables.back().key.reset();
  }
  return tables;
}

StateTable FramesTable(const pb::OverSpec& spec, const Layout& layout) {
  std::vector<Field> results;
  for (size_t column = layout.inputs[0].size(); const pb::OverSpec::Function& function : spec.functions()) {
    if (function.kind() == pb::OverSpec::Function::AGGREGATE) results.push_back(layout.output[column]);
    ++column;
  }
  const GroupShape shape(FieldsAt(layout.inputs[0], FromProto(spec.order().partition())), spec.calls(), results,
                         RetractsFromFrames(spec));
  StateTable table = GroupsTable(shape, /*has_row_count=*/false);
  table.suffix = "frames";
  return table;
}

}  // namespace millrace::savepoints
