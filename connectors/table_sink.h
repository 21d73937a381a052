#pragma once

#include <memory>
#include <string>

#include "connectors/sink_committer.h"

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

  // For a connector that declares `has_committer`.
  virtual std::unique_ptr<SinkCommitter> OpenCommitter(const TableWrite&, const ConnectorContext&) const {
    return nullptr;
  }
  // As SettleSinkState.
  virtual std::string Settle(const ConnectorContext&, const std::string& snapshot) const { return snapshot; }
  // As PublishLeftoverOutput, for a sink whose writers publish. That of a committer is left to its Recover.
  virtual void PublishLeftovers(const ConnectorContext&, ConnectorState) const {}
};

}  // namespace millrace::connectors
