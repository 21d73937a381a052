// The connector that TestTables puts in the place of every other.

#include <algorithm>
#include <map>

#include "client/testing/test_tables.h"
#include "connectors/registry.h"
#include "savepoints/tables/table_rows.h"

namespace millrace {
namespace {

class TestReader final : public SourceReader {
 public:
  explicit TestReader(const ChangeBatch& rows) : rows_(rows) {}

  SourceBatch Poll(size_t max_rows, Millis) override {
    size_t end = std::min(next_ + max_rows, rows_.rows);
    // The halves of an update stay together.
    if (end > 0 && end < rows_.rows && rows_.kind(end - 1) == RowKind::kUpdateBefore) ++end;
    return {.changes = rows_.Slice(std::exchange(next_, end), end), .finished = end == rows_.rows};
  }

  std::vector<SplitStatus> Splits() const override { return {{}}; }
  std::string Snapshot(CheckpointId) override { return {}; }

 private:
  const ChangeBatch& rows_;
  size_t next_ = 0;
};

class TestLookup final : public LookupReader {
 public:
  TestLookup(const ChangeBatch& rows, size_t key_count) : rows_(rows) {
    EncodedRows keys;
    EncodeKeys(std::span(rows.columns).last(key_count), rows.rows, keys);
    for (uint32_t row = 0; row < rows.rows; ++row) rows_by_key_[std::string(keys[row])].push_back(row);
    rows_.columns.resize(rows.columns.size() - key_count);
  }

  LookupMatches Find(const ChangeBatch& keys) override {
    const EncodedRows encoded = savepoints::KeysAt(keys, savepoints::ColumnRange(keys.columns.size()));
    LookupMatches matches;
    std::vector<uint32_t> found;
    for (size_t row = 0; row < keys.rows; ++row) {
      const auto begin = static_cast<uint32_t>(found.size());
      const auto rows = rows_by_key_.find(encoded[row]);
      const bool has_null = std::ranges::any_of(keys.columns, [&](const ColumnPtr& key) { return key->IsNull(row); });
      if (rows != rows_by_key_.end() && !has_null) found.insert(found.end(), rows->second.begin(), rows->second.end());
      matches.ranges.push_back({begin, static_cast<uint32_t>(found.size())});
    }
    matches.found = rows_.Gather(found);
    return matches;
  }

 private:
  ChangeBatch rows_;
  std::map<std::string, std::vector<uint32_t>, std::less<>> rows_by_key_;
};

class TestWriter final : public SinkWriter {
 public:
  TestWriter(TestTables& tables, std::string table) : tables_(tables), table_(std::move(table)) {}

  void Write(const ChangeBatch& batch) override { tables_.Write(table_, batch); }
  std::string Snapshot(CheckpointId) override { return {}; }

 private:
  TestTables& tables_;
  const std::string table_;
};

class TestSource final : public connectors::TableSource {
 public:
  TestSource(const TableDefinition&, connectors::Options&) : tables_(TestTables::Current()) {}

  SourceTraits Traits() const override { return {.bounded = true, .looks_up = true}; }

  std::unique_ptr<SourceReader> OpenReader(const TableScan&, const ConnectorContext& context,
                                           ConnectorState) const override {
    return std::make_unique<TestReader>(tables_.InputOf(context.operator_id));
  }

  std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context) const override {
    return std::make_unique<TestLookup>(tables_.InputOf(context.operator_id), lookup.keys.size());
  }

  std::string Misfit(const TableScan&, const pb::ConnectorSnapshot&) const override {
    return "a test starts from no state";
  }

 private:
  const TestTables& tables_;
};

class TestSink final : public connectors::TableSink {
 public:
  TestSink(const TableDefinition&, connectors::Options&) : tables_(TestTables::Current()) {}

  SinkTraits Traits() const override { return {.accepts = ChangelogMode::kRetract}; }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext&,
                                         ConnectorState) const override {
    return std::make_unique<TestWriter>(tables_, write.table.name);
  }

 private:
  TestTables& tables_;
};

struct TestConnectorRegistration {
  TestConnectorRegistration() {
    connectors::AddHiddenConnector(
        {.name = "test-table", .source = connectors::MakeSource<TestSource>, .sink = connectors::MakeSink<TestSink>});
  }
};

const TestConnectorRegistration kTestConnectorRegistration;

}  // namespace
}  // namespace millrace
