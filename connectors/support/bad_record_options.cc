#include "connectors/support/bad_record_options.h"

#include "core/error.h"

namespace millrace::connectors {

BadRecordOptions BadRecordOptions::Read(Options& options, const OptionMap& own_properties) {
  constexpr std::string_view kMode = "bad-records.mode";
  constexpr std::string_view kTopic = "bad-records.topic";
  const std::string_view mode = options.Choice(kMode, {"fail", "skip", "dead-letter"});
  OptionMap properties = options.WithPrefix("bad-records.properties.");
  if (mode != "dead-letter") {
    if (options.Text(kTopic)) RejectOption(kTopic, "needs 'bad-records.mode' = 'dead-letter'");
    return {.mode = mode == "skip" ? Mode::kSkip : Mode::kFail};
  }
  if (const std::optional<std::string> key = options.FindTrue(".ignore-parse-errors")) {
    RejectOption(*key, "would keep bad records from the dead-letter topic", "remove it");
  }
  // A login is not offered to other brokers than its own.
  if (!properties.contains("bootstrap.servers")) properties.insert(own_properties.begin(), own_properties.end());
  if (!properties.contains("bootstrap.servers")) options.Required("bad-records.properties.bootstrap.servers");
  OptionMap prefixed;
  for (const auto& [name, value] : properties) prefixed["properties." + name] = value;
  Options for_producer = options.Nested(prefixed, Role::kSink);
  return {Mode::kDeadLetter, options.Required(kTopic), KafkaProperties::Read(for_producer)};
}

}  // namespace millrace::connectors
