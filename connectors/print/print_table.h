#pragma once

#include <string>

#include "connectors/options/options.h"
#include "connectors/table.h"

namespace millrace::connectors {

struct PrintTable {
  static PrintTable Read(const TableDefinition&, Options& options) {
    return {.identifier = options.Text("print-identifier").value_or(""),
            .standard_error = options.Bool("standard-error")};
  }
  void Describe(SinkTraits& traits) const { traits.accepts = ChangelogMode::kRetract; }

  std::string identifier;
  bool standard_error = false;
};

struct BlackholeTable {
  static BlackholeTable Read(const TableDefinition&, Options&) { return {}; }
  void Describe(SinkTraits& traits) const { traits.accepts = ChangelogMode::kRetract; }
};

}  // namespace millrace::connectors
