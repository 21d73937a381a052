#include "connectors/options/legacy_options.h"

#include <fmt/format.h>

#include "connectors/options/options.h"

namespace millrace::connectors {
namespace {

struct Renaming {
  std::string_view from;
  std::string_view to;  // Empty if the option says nothing any more.
};

// A name that ends with a dot stands for all that begin with it. The first match counts.
constexpr Renaming kRenamings[] = {
    {"connector.type", "connector"},
    {"connector.version", ""},
    {"connector.property-version", ""},
    {"update-mode", ""},
    {"connector.startup-mode", "scan.startup.mode"},
    {"connector.startup-timestamp-millis", "scan.startup.timestamp-millis"},
    {"connector.specific-offsets", "scan.startup.specific-offsets"},
    {"connector.sink-partitioner", "sink.partitioner"},
    {"connector.sink-partitioner-class", "sink.partitioner"},
    {"connector.table", "table-name"},
    {"connector.read.", "scan."},
    {"connector.write.flush.", "sink.buffer-flush."},
    {"connector.write.", "sink."},
    {"connector.", ""},
    {"format.type", "format"},
    {"format.property-version", ""},
    {"format.derive-schema", ""},
    {"format.json-schema", ""},
    {"format.schema", ""},
    {"format.line-delimiter", ""},
};

std::string Renamed(std::string_view key, std::string_view format) {
  for (const auto& [from, to] : kRenamings) {
    if (from.ends_with('.') ? key.starts_with(from) : key == from) return std::string(to).append(key, from.size());
  }
  if (key.starts_with("format.fields.")) return "";  // These options repeat the columns.
  if (key == "format.avro-schema") return "avro.schema";
  if (key.starts_with("format.")) return std::string(format).append(key, key.find('.'));
  return std::string(key);
}

// Takes PREFIX.0.FIRST and PREFIX.0.SECOND, then the same for 1, and so on.
std::vector<std::pair<std::string, std::string>> TakePairs(OptionMap& options, std::string_view prefix,
                                                           std::string_view first, std::string_view second) {
  std::vector<std::pair<std::string, std::string>> pairs;
  while (const auto head = options.extract(fmt::format("{}.{}.{}", prefix, pairs.size(), first))) {
    const std::string key = fmt::format("{}.{}.{}", prefix, pairs.size(), second);
    const auto tail = options.extract(key);
    if (!tail) RejectMissingOption(key);
    pairs.emplace_back(head.mapped(), tail.mapped());
  }
  return pairs;
}

}  // namespace

OptionMap WithModernNames(const OptionMap& options) {
  OptionMap old = options;
  if (const auto connector = old.find("connector"); connector != old.end()) {
    if (connector->second == "kafka-0.10" || connector->second == "kafka-0.11") connector->second = "kafka";
    return old;
  }
  if (!old.contains("connector.type")) return old;

  OptionMap modern;
  for (const auto& [name, value] : TakePairs(old, "connector.properties", "key", "value")) {
    modern["properties." + name] = value;
  }
  for (const auto& [partition, offset] : TakePairs(old, "connector.specific-offsets", "partition", "offset")) {
    modern["scan.startup.specific-offsets"] += fmt::format("partition:{},offset:{};", partition, offset);
  }
  if (const auto found = old.find("format.record-class"); found != old.end()) {
    RefuseValue(found->first, found->second, "give the class's schema as 'format.avro-schema'");
  }
  if (const auto found = old.find("format.line-delimiter");
      found != old.end() && found->second.find_first_not_of("\r\n\\rn") != std::string::npos) {
    RefuseValue(found->first, found->second, "records end with line breaks");
  }
  if (const auto found = old.find("format.comment-prefix"); found != old.end()) {
    if (found->second != "#") RefuseValue(found->first, found->second, "comments begin with #");
    modern["csv.allow-comments"] = "true";
    old.erase(found);
  }
  const std::string format = old.contains("format.type") ? old["format.type"] : "format";
  for (const auto& [key, value] : old) {
    if (const std::string name = Renamed(key, format); !name.empty()) modern[name] = value;
  }
  return modern;
}

}  // namespace millrace::connectors
