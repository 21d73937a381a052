#include "state/schema/version_1_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/ids.h"

namespace millrace {
namespace {

uint32_t Version1Id(const pb::TableDescription& table) {
  std::string text =
      fmt::format("{}\n{}\n{}", table.name(), table.ttl_millis(), fmt::join(table.version_1_shape(), "\n"));
  for (const pb::StateColumn& column : table.columns()) {
    text += fmt::format("\n{} {}", column.name(), Version1Encoding(FromProto(column.type())));
  }
  return static_cast<uint32_t>(HashBytes(text));
}

}  // namespace

std::string Version1Encoding(const Type& type) {
  if (type.IsString()) return "STRING";
  if (type.IsBinary()) return "BYTES";
  if (!type.IsNested()) return type.Nullable().ToString();
  std::vector<std::string> children;
  for (const Field& child : type.children()) children.push_back(Version1Encoding(child.type));
  return fmt::format("{}<{}>", type.layout() == Layout::kList ? "LIST" : "ROW", fmt::join(children, ", "));
}

void UpgradeVersion1Tables(TableDescriptions& stored, const TableDescriptions& wanted) {
  if (stored.empty() || stored[0].has_id()) return;
  for (pb::TableDescription& table : stored) table.set_id(Version1Id(table));
  MatchByName(stored, wanted);
}

}  // namespace millrace
