#pragma once

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/table_sink.h"
#include "connectors/table_source.h"

// Each Prepare checks the login, the table and its columns.
namespace millrace::connectors {

class JdbcTableSource final : public TableSource {
 public:
  JdbcTableSource(const TableDefinition& table, Options& options) : table_(JdbcTable::Read(table, options)) {}

  SourceTraits Traits() const override;
  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override;
  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override;
  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override;
  void PrepareLookup(const TableLookup& lookup, const ConnectorContext& context) const override;
  std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context) const override;

 private:
  const JdbcTable table_;
};

class JdbcTableSink final : public TableSink {
 public:
  JdbcTableSink(const TableDefinition& table, Options& options) : table_(JdbcTable::Read(table, options)) {}

  SinkTraits Traits() const override;
  std::string Prepare(const TableWrite& write, const ConnectorContext& context) const override;
  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override;

 private:
  const JdbcTable table_;
};

}  // namespace millrace::connectors
