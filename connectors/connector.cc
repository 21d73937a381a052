#include "connectors/connector.h"

#include <fmt/format.h>

#include "connectors/datagen/datagen_source.h"
#include "connectors/description.h"
#include "connectors/filesystem/file_sink.h"
#include "connectors/filesystem/file_source.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/kafka/sink/exactly_once.h"
#include "connectors/kafka/sink/kafka_sink.h"
#include "connectors/kafka/source/kafka_source.h"
#include "connectors/print/print_sink.h"
#include "connectors/program/program_source.h"
#include "connectors/socket/socket_source.h"
#include "connectors/unpublished_output.h"
#include "core/error.h"

// Each connector overloads Open for its table, and Prepare if it has something to check or fix at submission.
namespace millrace {
namespace {

using connectors::Role;

const TableDefinition& TableOf(const auto& use) { return use.table; }
const TableDefinition& TableOf(const TableLookup& lookup) { return lookup.scan.table; }

template <typename Use>
std::string PrepareTable(const Use& use, Role role, const ConnectorContext& context) {
  const auto prepare = [&](const auto& table) -> std::string {
    if constexpr (requires { Prepare(table, use, context); }) return Prepare(table, use, context);
    return {};
  };
  const connectors::Description description = connectors::DescribeTable(TableOf(use), role, &context.lease);
  try {
    return std::visit(prepare, description.connector);
  } catch (const Error& error) {
    throw error.Within(fmt::format("table {}", TableOf(use).name));
  }
}

template <typename Result, typename Use>
std::unique_ptr<Result> OpenTable(const Use& use, Role role, const ConnectorContext& context, ConnectorState state) {
  const auto open = [&](const auto& table) -> std::unique_ptr<Result> {
    if constexpr (requires { Open(table, use, context, state); }) return Open(table, use, context, state);
    throw Error(Fault::kInternal, "the connector does not play a role that its description claims");
  };
  const connectors::Description description = connectors::DescribeTable(TableOf(use), role, &context.lease);
  try {
    return std::visit(open, description.connector);
  } catch (const Error& error) {
    throw error.Within(fmt::format("table {}", TableOf(use).name));
  }
}

}  // namespace

std::string PrepareSource(const TableScan& scan, const ConnectorContext& context) {
  return PrepareTable(scan, Role::kSource, context);
}

std::string PrepareSink(const TableWrite& write, const ConnectorContext& context) {
  return PrepareTable(write, Role::kSink, context);
}

void PrepareLookup(const TableLookup& lookup, const ConnectorContext& context) {
  PrepareTable(lookup, Role::kSource, context);
}

std::string SettleSinkState(const TableWrite& write, const ConnectorContext& context, const std::string& snapshot) {
  const connectors::Description description = connectors::DescribeTable(write.table, Role::kSink, &context.lease);
  const auto* kafka = std::get_if<connectors::KafkaTable>(&description.connector);
  if (kafka != nullptr) return Settle(*kafka, context, snapshot);
  const bool writes_files = std::holds_alternative<connectors::FileTable>(description.connector);
  return writes_files ? connectors::SettleFiles(snapshot) : snapshot;
}

void PublishLeftoverOutput(const TableWrite& write, const ConnectorContext& context, ConnectorState state) {
  const connectors::Description description = connectors::DescribeTable(write.table, Role::kSink, &context.lease);
  const auto* kafka = std::get_if<connectors::KafkaTable>(&description.connector);
  if (kafka != nullptr) connectors::kafka::DrainLogs(*kafka, context, state);
  // A file sink publishes all that its state holds as it opens.
  if (const auto* files = std::get_if<connectors::FileTable>(&description.connector))
    Open(*files, write, context, state);
}

std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context) {
  return OpenTable<LookupReader>(lookup, Role::kSource, context, {});
}

std::unique_ptr<SourceReader> OpenSource(const TableScan& scan, const ConnectorContext& context, ConnectorState state) {
  return OpenTable<SourceReader>(scan, Role::kSource, context, state);
}

std::unique_ptr<SinkWriter> OpenSink(const TableWrite& write, const ConnectorContext& context, ConnectorState state) {
  return OpenTable<SinkWriter>(write, Role::kSink, context, state);
}

}  // namespace millrace
