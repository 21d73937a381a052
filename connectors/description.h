#pragma once

#include <variant>

#include "connectors/datagen/datagen_table.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/jdbc/jdbc_table.h"
#include "connectors/kafka/kafka_table.h"
#include "connectors/print/print_table.h"
#include "connectors/program/program_table.h"
#include "connectors/socket/socket_table.h"
#include "connectors/table.h"

namespace millrace::connectors {

// A table with its options read and checked. Each alternative has a `Read` that parses it, and a `Describe` for each
// role that it can play. Readers and writers take it from here.
struct Description {
  std::variant<BlackholeTable, DatagenTable, FileTable, JdbcTable, KafkaTable, PrintTable, ProgramTable, SocketTable>
      connector;
  SourceTraits source;  // Filled for the role that was asked for.
  SinkTraits sink;
};

// Throws Error, with the table's name in the message.
// Secrets are looked up only with a lease, which says that this process is about to use the table.
Description DescribeTable(const TableDefinition& table, Role role, const TaskLease* lease = nullptr);

}  // namespace millrace::connectors
