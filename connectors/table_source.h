#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/lookup.h"
#include "connectors/source_coordinator.h"
#include "connectors/source_position.h"

namespace millrace::pb {
class ConnectorSnapshot;
}

namespace millrace::connectors {

// A table whose options have been read and checked for reading it. Making one reaches no outside system. What it opens
// outlives it, and so copies what it needs.
class TableSource {
 public:
  virtual ~TableSource() = default;

  virtual SourceTraits Traits() const = 0;

  // As PrepareSource.
  virtual std::string Prepare(const TableScan&, const ConnectorContext&) const { return {}; }
  virtual std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                                   ConnectorState state) const = 0;
  // For a connector that declares `has_coordinator`.
  virtual std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan&, const ConnectorContext&, ConnectorState,
                                                             const SendToReader&) const {
    return nullptr;
  }
  // As CommitPosition.
  virtual void CommitPosition(const ConnectorContext&, ConnectorState) const {}

  // Why the table, which may have been edited, can use nothing of a saved snapshot. Empty if it can go on from there.
  virtual std::string Misfit(const TableScan& scan, const pb::ConnectorSnapshot& snapshot) const = 0;
  // As FitPosition, for snapshots that have no Misfit, of a source whose position has parts that an edit can add or
  // drop. Nothing stands for a position that is kept whole.
  virtual std::optional<PositionFit> FitParts(const TableScan&, const ConnectorContext&,
                                              std::vector<std::string>& /*snapshots*/) const {
    return std::nullopt;
  }

  // For a table whose traits say that it looks up.
  virtual void PrepareLookup(const TableLookup&, const ConnectorContext&) const {}
  virtual std::unique_ptr<LookupReader> OpenLookup(const TableLookup&, const ConnectorContext&) const {
    return nullptr;
  }
};

}  // namespace millrace::connectors
