#pragma once

#include <optional>
#include <string>

#include "connectors/options/options.h"
#include "connectors/table.h"

namespace millrace::connectors {

// Rows from a C++ program: a source in its process, or values that travel with the job.
struct ProgramTable {
  static ProgramTable Read(const TableDefinition&, Options& options) {
    return {.source = options.Text("source"),
            .bounded = options.Bool("bounded", true),
            .rows = options.Text("rows").value_or("")};
  }

  std::optional<std::string> source;  // A key of the process registry.
  bool bounded = true;
  std::string rows;  // Base64 of ROW values in the value encoding.
};

}  // namespace millrace::connectors
