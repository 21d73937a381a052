#pragma once

#include "connectors/iceberg/catalogs/table.h"
#include "connectors/iceberg/read/steps.h"
#include "connectors/iceberg/table_definition.h"
#include "connectors/iceberg/write/content_writer.h"
#include "connectors/table_sink.h"
#include "connectors/table_source.h"

// spec/ has Iceberg's formats, catalogs/ finds and commits tables, and read/ and write/ hold the source and the sink.
// Each method below is defined beside the part that it concerns.
namespace millrace::connectors::iceberg {

// The options of a table. It holds secrets.
struct IcebergTable {
  static IcebergTable Read(const TableDefinition& definition, Options& options);
  std::string Origin() const { return fmt::format("{} of {}", read.Origin(), name.ToString()); }

  CatalogOptions catalog;
  TableName name;
  ReadOptions read;
  WriteOptions write;
  std::optional<uint32_t> write_parallelism;
  bool may_create = false;  // Whether it was declared outside its catalog, and so is made if it does not exist.
  OptionMap properties;     // For that case.
};

// For when a job is submitted: loads the table, which it makes if it may, and calls `prepare`.
std::string AtSubmission(const IcebergTable& definition, const TableDefinition& declared,
                         const ConnectorContext& context, const std::function<std::string(Table&)>& prepare);

std::vector<pb::IcebergSinkState> LoadSinkStates(ConnectorState state);
std::vector<Field> KeyFields(const TableDefinition& table);

class IcebergSource final : public TableSource {
 public:
  IcebergSource(const TableDefinition& table, Options& options);

  SourceTraits Traits() const override { return traits_; }
  // Fixes the snapshot at which the job starts.
  std::string Prepare(const TableScan& scan, const ConnectorContext& context) const override;
  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override;
  std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const override;

 private:
  const IcebergTable definition_;
  SourceTraits traits_;
};

class IcebergSink final : public TableSink {
 public:
  IcebergSink(const TableDefinition& table, Options& options);

  SinkTraits Traits() const override { return traits_; }
  // Checks the columns, and that files can be written.
  std::string Prepare(const TableWrite& write, const ConnectorContext& context) const override;
  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState state) const override;
  std::unique_ptr<SinkCommitter> OpenCommitter(const TableWrite& write, const ConnectorContext& context) const override;
  std::string Settle(const ConnectorContext& context, const std::string& snapshot) const override;

 private:
  const IcebergTable definition_;
  SinkTraits traits_;
};

}  // namespace millrace::connectors::iceberg
