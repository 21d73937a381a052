#pragma once

#include <memory>
#include <string>

#include "connectors/connector.h"

namespace millrace::connectors {

// A table whose options have been read and checked for writing it. Making one reaches no outside system. What it opens
// outlives it, and so copies what it needs.
class TableSink {
 public:
  virtual ~TableSink() = default;

  virtual SinkTraits Traits() const = 0;

  // As PrepareSink.
  virtual std::string Prepare(const TableWrite&, const ConnectorContext&) const { return {}; }
  virtual std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                                 ConnectorState state) const = 0;

  // The rest is for two-phase output, which a checkpoint holds first and which is published afterwards.

  // As SettleSinkState.
  virtual std::string Settle(const ConnectorContext&, const std::string& snapshot) const { return snapshot; }
  // As PublishLeftoverOutput.
  virtual void PublishLeftovers(const TableWrite&, const ConnectorContext&, ConnectorState) const {}
};

}  // namespace millrace::connectors
