// The tables of operators that keep rows of their input. Rows that are written are given to the operator itself.

#include <algorithm>

#include "savepoints/tables/operator_tables.h"
#include "savepoints/tables/table_rows.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "taskmanager/operators/changelog/change_events.h"
#include "taskmanager/operators/over/frames.h"
#include "taskmanager/operators/rank/leaders.h"

namespace millrace::savepoints {
namespace {

// What it takes to write the one table of such an operator.
struct Feeding {
  std::vector<uint32_t> columns;  // Of the input, for each column of the table but `copies`.
  std::vector<uint32_t> key;      // Of the table.
  std::vector<TableRef> tables;   // Those whose partitions are the keys.
};

class FeedingWriter final : public StateWriter {
 public:
  FeedingWriter(Feeding feeding, OpenState& state)
      : feeding_(std::move(feeding)), state_(state), operator_(state.MakeOperator()) {}

  void Erase(size_t, const ChangeBatch& rows) override {
    for (const TableRef table : feeding_.tables) state_.ErasePartitions(table, KeysAt(rows, feeding_.key));
  }

  void Write(size_t, const ChangeBatch& all) override {
    Repeat(all, *all.columns.back(), [&](const ChangeBatch& rows) {
      ChangeBatch input{.rows = rows.rows};
      for (const Type& type : state_.context().inputs[0]) input.columns.push_back(Absent(type, rows.rows));
      for (size_t i = 0; i < feeding_.columns.size(); ++i) input.columns[feeding_.columns[i]] = rows.columns[i];
      operator_->Process(0, input, nowhere_);
      operator_->Flush(nowhere_);
      state_.store().YieldIfDue();
    });
  }

 private:
  // The mark of a change event that truncates is read without a look at its NULLs.
  static ColumnPtr Absent(const Type& type, size_t rows) {
    if (type.kind() != TypeKind::kBoolean) return NullColumn(type, rows);
    Column marks(type);
    std::fill_n(marks.Extend<uint8_t>(rows), rows, 0);
    return Share(std::move(marks));
  }

  const Feeding feeding_;
  OpenState& state_;
  NoOutput nowhere_;
  const std::unique_ptr<Operator> operator_;
};

// `read` adds a row by calling the function that it is given, with the row in the value encoding.
using AddRow = absl::FunctionRef<void(std::string_view)>;
using ReadRows = std::function<void(OpenState&, const WantedKey&, AddRow)>;

StateTable RowsTable(std::string suffix, std::vector<Field> fields, std::optional<std::vector<uint32_t>> key,
                     ReadRows read, bool has_copies = false) {
  const size_t width = fields.size();
  if (has_copies) fields.push_back(kCopiesField);
  StateTable table{std::move(suffix), fields, std::move(key)};
  table.read = [fields, width, has_copies, read = std::move(read)](OpenState& state, const WantedKey& key,
                                                                   Output& out) {
    RowCollector rows(fields, out);
    read(state, key, [&](std::string_view row) {
      rows.Values(row, width);
      if (has_copies) rows.Number(1);
      rows.EndRow();
    });
    rows.Finish();
  };
  return table;
}

OperatorTables FedTables(std::string kind, const Layout& layout, const Feeding& feeding, ReadRows read) {
  StateTable table = RowsTable("", FieldsAt(layout.inputs[0], feeding.columns), feeding.key, std::move(read), true);
  table.is_writable = true;
  return {std::move(kind), {table}, [feeding](OpenState& state) {
            return std::make_unique<FeedingWriter>(feeding, state);
          }};
}

// For a table whose values are rows. Those of a queue lie in a partition for each key group.
ReadRows ValuesOfTable(TableRef table, bool is_queue = false) {
  return [=](OpenState& state, const WantedKey& key, AddRow add) {
    state.Scan(table, is_queue ? std::nullopt : key, [&](const StoredKey&, std::string_view row) { add(row); });
  };
}

template <typename Value>
void ScanEntries(OpenState& state, pb::TableRole role, const WantedKey& key,
                 absl::FunctionRef<void(const Value&)> visit) {
  const ObjectCodec<Value> codec;
  EntryTable table(state.store(), state.store().TakeSpec(role), codec);
  state.ScanKeys({role}, key, [&](const EncodedRows& keys) {
    std::vector<Entry*> entries;
    table.Probe(keys, entries);
    for (Entry* entry : entries) visit(entry->As<Value>());
  });
}

// For a table whose partition keys are all that it has to tell.
StateTable KeysTable(std::vector<Field> fields) {
  StateTable table{.fields = fields, .key = ColumnRange(fields.size())};
  table.read = [fields](OpenState& state, const WantedKey& key, Output& out) {
    RowCollector rows(fields, out);
    state.Scan({pb::TABLE_ROWS}, key,
               [&](const StoredKey& stored, auto) { rows.Keys(stored.partition, fields.size()).EndRow(); });
    rows.Finish();
  };
  return table;
}

// How many rows of each partition have been let through, as by a deduplication that keeps the first.
StateTable PassedRowsTable(std::vector<Field> fields) {
  const size_t width = fields.size();
  fields.push_back({"row_count", Type::BigInt()});
  StateTable table{.fields = fields, .key = ColumnRange(width)};
  table.read = [fields, width](OpenState& state, const WantedKey& key, Output& out) {
    RowCollector rows(fields, out);
    const ObjectCodec<FrameState> codec;
    EntryTable frames(state.store(), state.store().TakeSpec(pb::TABLE_FRAMES), codec);
    state.ScanKeys({pb::TABLE_FRAMES}, key, [&](const EncodedRows& keys) {
      std::vector<Entry*> entries;
      frames.Probe(keys, entries);
      for (size_t i = 0; i < entries.size(); ++i)
        rows.Keys(keys[i], width).Number(entries[i]->As<FrameState>().rows.end()).EndRow();
    });
    rows.Finish();
  };
  return table;
}

void AddWaitingRows(const pb::RowOrder& order, const Layout& layout, OperatorTables& tables) {
  if (order.clock() != pb::RowOrder::EVENT_TIME && order.clock() != pb::RowOrder::AT_END) return;
  tables.tables.push_back(RowsTable("waiting", layout.inputs[0], FromProto(order.partition()),
                                    ValuesOfTable({pb::TABLE_WAITING_ROWS}, /*is_queue=*/true)));
}

// The start of a partition's entry in a MATCH_RECOGNIZE. Each part of a row is one column's value.
struct RowsOfRuns {
  size_t HeapBytes() const { return rows.HeapBytes(); }
  void VisitLists(ListVisitor visit) { rows.VisitLists(visit); }
  void Save(Buffer& out) const { rows.Save(out); }
  void Load(ByteReader& in) { rows.Load(in); }

  RowLog rows;
};

}  // namespace

OperatorTables TablesOf(const pb::TopNSpec& spec, const Layout& layout) {
  Feeding feeding{ColumnRange(layout.inputs[0].size()), FromProto(spec.partition()), {{pb::TABLE_LEADERS}}};
  if (spec.input_retracts()) feeding.tables.push_back({pb::TABLE_RESERVE});
  const auto read = [has_reserve = spec.input_retracts()](OpenState& state, const WantedKey& key, AddRow add) {
    ScanEntries<Leaders>(state, pb::TABLE_LEADERS, key, [&](const Leaders& leaders) {
      for (size_t position = 0; position < leaders.size(); ++position) add(leaders[position].row);
    });
    if (has_reserve) ValuesOfTable({pb::TABLE_RESERVE})(state, key, add);
  };
  return FedTables("top_n", layout, feeding, read);
}

std::vector<uint32_t> KeptColumnsOf(const pb::NormalizeSpec& spec, size_t input_width) {
  if (!spec.has_events()) return ColumnRange(input_width);
  std::vector<uint32_t> columns = FromProto(spec.events().stored());
  for (const uint32_t key : spec.keys()) {
    if (std::ranges::count(columns, key) == 0) columns.push_back(key);
  }
  return columns;
}

OperatorTables TablesOf(const pb::NormalizeSpec& spec, const Layout& layout) {
  Feeding feeding{.columns = KeptColumnsOf(spec, layout.inputs[0].size()), .tables = {{pb::TABLE_ROWS}}};
  for (const uint32_t key : spec.keys())
    feeding.key.push_back(std::ranges::find(feeding.columns, key) - feeding.columns.begin());
  if (!spec.has_events()) return FedTables("upserts", layout, feeding, ValuesOfTable({pb::TABLE_ROWS}));

  // A column of the key that is not stored follows those that are.
  const std::vector<Type> types = TypesOf(FieldsAt(layout.inputs[0], feeding.columns));
  const size_t stored = spec.events().stored_size();
  const auto read = [types, stored, key_columns = feeding.key](OpenState& state, const WantedKey& key, AddRow add) {
    state.Scan({pb::TABLE_ROWS}, key, [&](const StoredKey& entry, std::string_view value) {
      const std::optional<std::string_view> row = RowOfEventsEntry(value);
      if (!row) return;
      std::vector<Column> columns = MakeColumns(types);
      ByteReader values(*row);
      for (Column& column : std::span(columns).first(stored)) DecodeValue(values, column);
      ByteReader keys(entry.partition);
      for (const uint32_t column : key_columns) DecodeKeyColumn({&keys, 1}, columns[column]);
      Buffer whole;
      for (const Column& column : columns) EncodeValue(column, 0, whole);
      add(whole.view());
    });
  };
  return FedTables("upserts", layout, feeding, read);
}

// The operator lists a key's rows from the newest on, and shows the last that it is given.
OperatorTables TablesOf(const pb::MaterializeSpec& spec, const Layout& layout) {
  const Feeding feeding{
      ColumnRange(layout.inputs[0].size()), FromProto(spec.keys()), {{pb::TABLE_ROWS}, {pb::TABLE_ROWS_BY_CONTENT}}};
  const auto read = [](OpenState& state, const WantedKey& key, AddRow add) {
    std::string partition;
    std::vector<std::string> rows;
    const auto add_oldest_first = [&] {
      for (; !rows.empty(); rows.pop_back()) add(rows.back());
    };
    state.Scan({pb::TABLE_ROWS}, key, [&](const StoredKey& stored, std::string_view row) {
      if (std::exchange(partition, stored.partition) != stored.partition) add_oldest_first();
      rows.emplace_back(row);
    });
    add_oldest_first();
  };
  return FedTables("materialize", layout, feeding, read);
}

OperatorTables TablesOf(const pb::ResolveConflictsSpec& spec, const Layout& layout) {
  const std::vector<uint32_t> keys = FromProto(spec.keys());
  if (!spec.input_retracts() && !spec.fails()) return {"conflicts", {KeysTable(FieldsAt(layout.inputs[0], keys))}};
  return {"conflicts", {RowsTable("", layout.inputs[0], keys, ValuesOfTable({pb::TABLE_ROWS}))}};
}

OperatorTables TablesOf(const pb::OverSpec& spec, const Layout& layout) {
  const std::vector<uint32_t> partition = FromProto(spec.order().partition());
  if (spec.order().clock() == pb::RowOrder::NONE) {
    return {"over", {RowsTable("", layout.output, partition, ValuesOfTable({pb::TABLE_ROWS}))}};
  }
  const auto read = [](OpenState& state, const WantedKey& key, AddRow add) {
    ScanEntries<FrameState>(state, pb::TABLE_FRAMES, key, [&](const FrameState& frame) {
      for (uint64_t row = frame.rows.begin(); row < frame.rows.end(); ++row)
        add(frame.rows.Part(row, RowParts::kWhole));
    });
  };
  OperatorTables tables{"over", {RowsTable("", layout.inputs[0], partition, read)}};
  if (spec.has_first_rows() && spec.calls().empty())
    tables = {"first_rows", {PassedRowsTable(FieldsAt(layout.inputs[0], partition))}};
  if (!spec.calls().empty()) tables.tables.push_back(FramesTable(spec, layout));
  AddWaitingRows(spec.order(), layout, tables);
  return tables;
}

OperatorTables TablesOf(const pb::MatchSpec& spec, const Layout& layout) {
  const auto read = [width = layout.inputs[0].size()](OpenState& state, const WantedKey& key, AddRow add) {
    ScanEntries<RowsOfRuns>(state, pb::TABLE_PATTERN_RUNS, key, [&](const RowsOfRuns& runs) {
      for (uint64_t row = runs.rows.begin(); row < runs.rows.end(); ++row) {
        std::string whole;
        for (size_t column = 0; column < width; ++column) whole += runs.rows.Part(row, column);
        add(whole);
      }
    });
  };
  OperatorTables tables{"match", {RowsTable("", layout.inputs[0], FromProto(spec.order().partition()), read)}};
  AddWaitingRows(spec.order(), layout, tables);
  return tables;
}

OperatorTables TablesOf(const pb::TimeSortSpec& spec, const Layout& layout) {
  OperatorTables tables{"sort"};
  AddWaitingRows(spec.order(), layout, tables);
  return tables;
}

OperatorTables TablesOf(const pb::SortSpec&, const Layout& layout) {
  return {"sort", {RowsTable("", layout.inputs[0], std::nullopt, ValuesOfTable({pb::TABLE_ROWS}))}};
}

// The keys of which a sink knows where in its files their rows are.
OperatorTables TablesOf(const pb::SinkSpec& spec, const Layout& layout) {
  return {"sink", {KeysTable(FieldsAt(layout.inputs[0], FromProto(spec.table().primary_key())))}};
}

}  // namespace millrace::savepoints
