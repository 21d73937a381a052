#pragma once

#include <memory>
#include <optional>

#include "connectors/registry.h"

namespace millrace::connectors {

// A table with its options read and checked, for one role. The members of the other role are empty.
struct Description {
  std::unique_ptr<TableSource> source;
  SourceTraits source_traits;  // With the options that every table has.
  std::unique_ptr<TableSink> sink;
  SinkTraits sink_traits;
};

// Throws Error, with the table's name in the message.
// Secrets are looked up only with a lease, which says that this process is about to use the table.
Description DescribeTable(const TableDefinition& table, Role role, std::optional<TaskLease> lease = std::nullopt);

// Reads no other option than `connector`.
Connector ConnectorOf(const TableDefinition& table);

// The error, as one about the table.
Error AboutTable(const TableDefinition& table, const Error& error);

}  // namespace millrace::connectors
