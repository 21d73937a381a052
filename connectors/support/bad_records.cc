#include "connectors/support/bad_records.h"

#include <fmt/format.h>

#include "connectors/kafka/sink/producer.h"
#include "core/log.h"

namespace millrace::connectors {
namespace {

using Mode = BadRecordOptions::Mode;

std::unique_ptr<kafka::Producer> Connect(const BadRecordOptions& options, const ConnectorContext& context,
                                         Fault unanswered) try {
  const kafka::Destination destination{.properties = options.properties, .topics = {options.topic}};
  // A record is often bad because it is large, and the broker has the last word on that.
  return std::make_unique<kafka::Producer>(destination, context, kafka::RequestDeadline(unanswered),
                                           OptionMap{{"message.max.bytes", "1000000000"}});
} catch (const Error& error) {
  throw error.Within("dead letters");
}

std::string PlaceOf(const BadRecord& record) {
  if (!record.partition) return fmt::format("{}: {} {}", record.source, record.unit, record.position);
  return fmt::format("topic {}, partition {}, offset {}", record.source, *record.partition, record.position);
}

}  // namespace

void BadRecords::Check(const BadRecordOptions& options, const ConnectorContext& context) {
  if (options.mode != Mode::kDeadLetter) return;
  Connect(options, context, Fault::kEnvironment)->CheckLeaders(kafka::RequestDeadline(Fault::kEnvironment));
}

BadRecords::BadRecords(BadRecordOptions options, ConnectorContext context)
    : options_(std::move(options)), context_(std::move(context)) {}

BadRecords::~BadRecords() = default;

void BadRecords::Handle(const BadRecord& record, const Error& reason) {
  if (options_.mode == Mode::kFail) throw reason.Within(PlaceOf(record));
  if (!std::exchange(has_warned_, true)) {
    const std::string description = reason.Within(PlaceOf(record)).what();
    if (context_.on_first_bad_record) context_.on_first_bad_record(description);
    log::Warning("{}; this and later bad records are counted and {}", description,
                 options_.mode == Mode::kSkip ? "skipped" : "sent to topic " + options_.topic);
  }
  if (options_.mode == Mode::kDeadLetter) Send(record, reason);
}

void BadRecords::Send(const BadRecord& record, const Error& reason) {
  if (producer_ == nullptr) producer_ = Connect(options_, context_, Fault::kTransient);
  Buffer headers;
  headers.Append(record.headers);
  kafka::AppendHeader("millrace.source", record.source, headers);
  if (record.partition) kafka::AppendHeader("millrace.partition", std::to_string(*record.partition), headers);
  kafka::AppendHeader(fmt::format("millrace.{}", record.unit), std::to_string(record.position), headers);
  kafka::AppendHeader("millrace.reason", reason.what(), headers);
  const kafka::Record letter{
      .topic = options_.topic, .key = record.key, .value = record.value, .headers = headers.view()};
  producer_->Send({&letter, 1});
}

void BadRecords::Flush() {
  if (producer_ != nullptr) producer_->Flush();
}

}  // namespace millrace::connectors
