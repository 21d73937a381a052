#include "connectors/support/late_row_options.h"

namespace millrace::connectors {

std::optional<OptionMap> ReadLateRowsTopic(Options& options, const OptionMap& values) {
  constexpr std::string_view kProperties = "properties.";
  constexpr std::string_view kServers = "properties.bootstrap.servers";
  const std::optional<std::string> topic = options.Text("late-rows.topic");
  OptionMap sink;
  for (const auto& [name, value] : options.WithPrefix("late-rows.properties.")) {
    sink[std::string(kProperties) + name] = value;
  }
  if (!topic) {
    if (!sink.empty()) RejectMissingOption("late-rows.topic");
    return std::nullopt;
  }

  // A login is not offered to other brokers than its own.
  if (!sink.contains(kServers)) {
    for (const auto& [key, value] : values) {
      if (key.starts_with(kProperties)) sink.emplace(key, value);
    }
  }
  if (!sink.contains(kServers)) RejectMissingOption("late-rows.properties.bootstrap.servers");
  sink.insert({{"connector", "kafka"},
               {"topic", *topic},
               {"format", "json"},
               {"json.encode.decimal-as-plain-number", "true"},
               {"json.map-null-key.mode", "LITERAL"}});
  return sink;
}

}  // namespace millrace::connectors
