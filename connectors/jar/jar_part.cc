#include "connectors/jar/jar_part.h"

#include <fmt/format.h>

#include "connectors/jar/jar_state.pb.h"
#include "connectors/support/stored_state.h"

namespace millrace::connectors {
namespace {

void AppendPlaces(std::span<const uint32_t> places, Buffer& out) {
  out.AppendVarint(places.size());
  for (const uint32_t place : places) out.AppendVarint(place);
}

// A job manager stores an empty snapshot for a connector that has not run yet.
std::vector<std::string> ContentsOf(std::string_view identifier, ConnectorState state) {
  std::vector<std::string> contents;
  for (const std::string& bytes : state) {
    if (bytes.empty()) continue;
    const pb::ConnectorSnapshot snapshot = LoadSnapshot(bytes);
    if (const std::string misfit = JarMisfit(identifier, snapshot); !misfit.empty()) {
      throw Error(Fault::kEnvironment, "its saved state does not fit: " + misfit);
    }
    if (pb::JarConnectorState saved; LoadOwnState(snapshot, saved)) contents.push_back(saved.content());
  }
  return contents;
}

functions::HostedInstance NewInstance(functions::TaskHelpers& helpers, const JarPart::Opening& opening) {
  functions::TaskHelpers::Link& link = helpers.LinkTo(functions::Language::kJava);
  const bool is_format = opening.kind == JarPart::Kind::kDecoder || opening.kind == JarPart::Kind::kEncoder;
  return {link, ++link.last_instance,
          fmt::format("the {} '{}'", is_format ? "format" : "connector", Sample(opening.identifier))};
}

}  // namespace

void AppendJarTable(std::string_view identifier, const TableDefinition& table, const OptionMap& options, Buffer& out) {
  out.AppendSized(identifier);
  out.AppendSized(table.name);
  for (const Field& column : table.columns) {
    if (!column.type.HoldsVariant() && !column.type.HoldsBitmap()) continue;
    throw Error(Fault::kUnsupported, fmt::format("a connector or a format from a jar cannot hold column {} of type {}",
                                                 QuoteIdentifier(column.name), column.type.ToString()));
  }
  functions::AppendWireType(Type::Row(table.columns), out);
  AppendPlaces(table.primary_key, out);
  AppendPlaces(table.partition_key, out);
  out.AppendVarint(options.size());
  for (const auto& [key, value] : options) {
    out.AppendSized(key);
    out.AppendSized(value);
  }
}

void AppendJarRows(const ChangeBatch& batch, Buffer& out) {
  out.AppendVarint(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) out.AppendFixed(batch.kind(row));
  for (const ColumnPtr& column : batch.columns) column->Serialize(out);
}

ChangeBatch ReadJarRows(ByteReader& in, std::span<const Type> types) {
  const std::string_view kinds = in.ReadSized();
  ChangeBatch batch{.rows = kinds.size()};
  if (kinds.find_first_not_of('\0') != std::string_view::npos) {
    for (const char kind : kinds) batch.kinds.push_back(static_cast<RowKind>(kind));
  }
  for (const Type& type : types) {
    Column column(type);
    functions::ReadWireColumn(in, batch.rows, column);
    batch.columns.push_back(Share(std::move(column)));
  }
  return batch;
}

JarPart::JarPart(functions::TaskHelpers& helpers, const Opening& opening)
    : identifier_(opening.identifier), instance_(NewInstance(helpers, opening)) {
  const std::vector<std::string> contents = ContentsOf(identifier_, opening.state);
  Buffer& request = instance_.Begin(functions::Request::kOpenPart);
  request.AppendFixed(opening.kind);
  request.AppendVarint(helpers.subtask().index);
  request.AppendVarint(helpers.subtask().count);
  AppendJarTable(identifier_, opening.table, opening.options, request);
  for (const std::vector<Field>* fields : {&opening.columns, &opening.metadata, &opening.keys}) {
    functions::AppendWireType(Type::Row(*fields), request);
  }
  AppendPlaces(opening.target_columns, request);
  request.AppendVarint(contents.size());
  for (const std::string& content : contents) request.AppendSized(content);
  Call();
}

Buffer& JarPart::Begin(Step step) const {
  Buffer& request = instance_.Begin(functions::Request::kEvaluate);
  request.AppendFixed(step);
  return request;
}

std::string JarPart::Store(std::string_view content) const {
  pb::JarConnectorState state;
  state.set_connector(identifier_);
  state.set_content(content);
  return StoreOwnState(state);
}

std::string JarMisfit(std::string_view identifier, const pb::ConnectorSnapshot& snapshot) {
  if (snapshot.state_case() == pb::ConnectorSnapshot::STATE_NOT_SET) return "";
  pb::JarConnectorState saved;
  if (!LoadOwnState(snapshot, saved)) return OfAnotherConnector(snapshot);
  return saved.connector() == identifier ? "" : fmt::format("it is of the connector '{}'", Sample(saved.connector()));
}

}  // namespace millrace::connectors
