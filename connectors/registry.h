#pragma once

#include <memory>
#include <string_view>

#include "connectors/options/options.h"
#include "connectors/table_sink.h"
#include "connectors/table_source.h"

// The connectors that a table can name. docs/contributing/adding-a-connector.md walks through a new one.
namespace millrace::connectors {

// What a connector's folder declares. Both functions throw Error for an option that is missing or wrong.
struct Connector {
  std::string_view name;  // The value of the option `connector`.
  // Null for a role that the connector does not play.
  std::unique_ptr<TableSource> (*source)(const TableDefinition&, Options&) = nullptr;
  std::unique_ptr<TableSink> (*sink)(const TableDefinition&, Options&) = nullptr;
  // Whether a part of it runs in the job manager for as long as a job does.
  bool has_coordinator = false;
  bool has_committer = false;
};

// For Connector::source and Connector::sink, from a class that reads its options as it is constructed.
template <typename Source>
std::unique_ptr<TableSource> MakeSource(const TableDefinition& table, Options& options) {
  return std::make_unique<Source>(table, options);
}
template <typename Sink>
std::unique_ptr<TableSink> MakeSink(const TableDefinition& table, Options& options) {
  return std::make_unique<Sink>(table, options);
}

// For the connector of a later layer, which this one cannot name. Call it as the program starts. A hidden one is not
// among the choices that an error lists.
void AddHiddenConnector(Connector connector);

// Matches the name in any letter case. Throws a BadOption if there is none.
Connector FindConnector(const std::string& given);

}  // namespace millrace::connectors
