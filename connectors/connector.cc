#include "connectors/connector.h"

#include "connectors/description.h"
#include "core/check.h"

// Each function finds the table's connector, and calls its TableSource or its TableSink.
namespace millrace {
namespace {

using connectors::Role;
using connectors::TableSink;
using connectors::TableSource;

template <typename Call>
auto WithSource(const TableScan& scan, const ConnectorContext& context, const Call& call) {
  const connectors::Description description = connectors::DescribeTable(scan.table, Role::kSource, context.lease);
  try {
    return call(*description.source);
  } catch (const Error& error) {
    throw connectors::AboutTable(scan.table, error);
  }
}

template <typename Call>
auto WithSink(const TableWrite& write, const ConnectorContext& context, const Call& call) {
  const connectors::Description description = connectors::DescribeTable(write.table, Role::kSink, context.lease);
  try {
    return call(*description.sink);
  } catch (const Error& error) {
    throw connectors::AboutTable(write.table, error);
  }
}

}  // namespace

std::string PrepareSource(const TableScan& scan, const ConnectorContext& context) {
  return WithSource(scan, context, [&](const TableSource& source) { return source.Prepare(scan, context); });
}

std::unique_ptr<SourceReader> OpenSource(const TableScan& scan, const ConnectorContext& context, ConnectorState state) {
  return WithSource(scan, context, [&](const TableSource& source) { return source.OpenReader(scan, context, state); });
}

bool HasCoordinator(const TableScan& scan) { return connectors::ConnectorOf(scan.table).has_coordinator; }

std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan& scan, const ConnectorContext& context,
                                                   ConnectorState state, const SendToReader& send) {
  auto coordinator = WithSource(
      scan, context, [&](const TableSource& source) { return source.OpenCoordinator(scan, context, state, send); });
  CHECK(coordinator != nullptr, "the connector declares a coordinator, and opens none");
  return coordinator;
}

void CommitPosition(const TableScan& scan, const ConnectorContext& context, ConnectorState state) {
  WithSource(scan, context, [&](const TableSource& source) { source.CommitPosition(context, state); });
}

void PrepareLookup(const TableLookup& lookup, const ConnectorContext& context) {
  WithSource(lookup.scan, context, [&](const TableSource& source) { source.PrepareLookup(lookup, context); });
}

std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context) {
  auto reader =
      WithSource(lookup.scan, context, [&](const TableSource& source) { return source.OpenLookup(lookup, context); });
  CHECK(reader != nullptr, "the connector's traits say that it looks up, and it does not");
  return reader;
}

std::string PrepareSink(const TableWrite& write, const ConnectorContext& context) {
  return WithSink(write, context, [&](const TableSink& sink) { return sink.Prepare(write, context); });
}

std::unique_ptr<SinkWriter> OpenSink(const TableWrite& write, const ConnectorContext& context, ConnectorState state) {
  return WithSink(write, context, [&](const TableSink& sink) { return sink.OpenWriter(write, context, state); });
}

std::string SettleSinkState(const TableWrite& write, const ConnectorContext& context, const std::string& snapshot) {
  return WithSink(write, context, [&](const TableSink& sink) { return sink.Settle(context, snapshot); });
}

void PublishLeftoverOutput(const TableWrite& write, const ConnectorContext& context, ConnectorState state) {
  if (HasCommitter(write)) {
    OpenCommitter(write, context)->Recover(state);
  } else {
    WithSink(write, context, [&](const TableSink& sink) { sink.PublishLeftovers(context, state); });
  }
}

bool HasCommitter(const TableWrite& write) { return connectors::ConnectorOf(write.table).has_committer; }

std::unique_ptr<SinkCommitter> OpenCommitter(const TableWrite& write, const ConnectorContext& context) {
  auto committer = WithSink(write, context, [&](const TableSink& sink) { return sink.OpenCommitter(write, context); });
  CHECK(committer != nullptr, "the connector declares a committer, and opens none");
  return committer;
}

}  // namespace millrace
