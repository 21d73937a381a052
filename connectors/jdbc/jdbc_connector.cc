#include "connectors/jdbc/jdbc.h"
#include "connectors/registry.h"

namespace millrace::connectors {

SourceTraits JdbcTableSource::Traits() const {
  SourceTraits traits;
  traits.bounded = true;
  traits.looks_up = true;
  traits.filter_columns = table_.filter_columns;
  traits.watermark_on_event = true;
  return traits;
}

SinkTraits JdbcTableSink::Traits() const {
  SinkTraits traits;
  traits.accepts = table_.has_key ? ChangelogMode::kUpsert : ChangelogMode::kAppend;
  return traits;
}

Connector JdbcConnector() {
  return {.name = "jdbc", .source = MakeSource<JdbcTableSource>, .sink = MakeSink<JdbcTableSink>};
}

}  // namespace millrace::connectors
