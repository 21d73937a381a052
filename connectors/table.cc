#include "connectors/table.h"

#include <fmt/format.h>

#include "connectors/alignment_options.h"
#include "connectors/description.h"
#include "connectors/jar/jar_table.h"
#include "connectors/options/legacy_options.h"
#include "connectors/security/secrets.h"
#include "connectors/support/late_row_options.h"
#include "core/error.h"
#include "core/error_codes.h"

namespace millrace {
namespace connectors {
namespace {

void ReadWatermarkOptions(Options& options, SourceTraits& traits) {
  constexpr std::string_view kStrategy = "scan.watermark.emit.strategy";
  if (options.Text(kStrategy)) {
    traits.watermark_on_event = options.Choice(kStrategy, {"on-periodic", "on-event"}) == "on-event";
  }
  traits.idle_timeout = options.Duration("scan.watermark.idle-timeout");
  AlignmentOptions::Read(options);  // The source's tasks read them again, and use them.
}

Description DescribeForRole(const Connector& connector, const TableDefinition& table, Options& options) {
  Description description;
  if (options.role() == Role::kSource) {
    if (connector.source == nullptr) {
      throw Error(Fault::kQuery, fmt::format("the {} connector can only be written to", connector.name))
          .About(ErrorCode::kTableIsWriteOnly);
    }
    description.source = connector.source(table, options);
    description.source_traits = description.source->Traits();
  } else {
    if (connector.sink == nullptr) {
      throw Error(Fault::kQuery, fmt::format("the {} connector can only be read", connector.name));
    }
    description.sink = connector.sink(table, options);
    description.sink_traits = description.sink->Traits();
  }
  return description;
}

}  // namespace

Description DescribeTable(const TableDefinition& table, Role role, std::optional<TaskLease> lease) try {
  const bool is_from_jar = table.from_jars.contains("connector");
  const OptionMap values = is_from_jar ? table.options : WithModernNames(table.options);
  CheckSecretNames(values);
  Options options(values, role, std::move(lease));
  options.TakeFormatsFrom(table.from_jars);
  const Connector connector = is_from_jar ? JarConnector(table) : FindConnector(options.Required("connector"));
  Description description = DescribeForRole(connector, table, options);
  ReadWatermarkOptions(options, description.source_traits);
  description.source_traits.late_rows = ReadLateRowsTopic(options, values);
  // A connector that has set its own parallelism can work at no other.
  std::optional<uint32_t>& parallelism =
      role == Role::kSource ? description.source_traits.parallelism : description.sink_traits.parallelism;
  const std::optional<uint32_t> asked = options.Parallelism();
  if (asked && parallelism && asked != parallelism) {
    options.Warn(role == Role::kSource ? "scan.parallelism" : "sink.parallelism",
                 fmt::format("table {} needs a parallelism of {}, not {}", table.name, *parallelism, *asked));
  }
  if (!parallelism) parallelism = asked;
  description.source_traits.warnings = options.Finish();
  for (Warning& warning : description.source_traits.warnings) warning.table = table.name;
  description.sink_traits.warnings = description.source_traits.warnings;
  return description;
} catch (const Error& error) {
  throw AboutTable(table, error);
}

Connector ConnectorOf(const TableDefinition& table) {
  if (table.from_jars.contains("connector")) return JarConnector(table);
  const OptionMap values = WithModernNames(table.options);
  return FindConnector(Options(values, Role::kSource).Required("connector"));
}

Error AboutTable(const TableDefinition& table, const Error& error) {
  ErrorDetails details = error.Within(fmt::format("table {}", table.name)).details();
  details.table = table.name;
  return Error(std::move(details));
}

}  // namespace connectors

SourceTraits DescribeSource(const TableDefinition& table) {
  return connectors::DescribeTable(table, connectors::Role::kSource).source_traits;
}

SinkTraits DescribeSink(const TableDefinition& table) {
  return connectors::DescribeTable(table, connectors::Role::kSink).sink_traits;
}

}  // namespace millrace
