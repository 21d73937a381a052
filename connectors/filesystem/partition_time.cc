#include "connectors/filesystem/partition_time.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "connectors/filesystem/paths.h"
#include "core/error.h"
#include "functions/patterns/date_parser.h"

namespace millrace::connectors {

PartitionTime PartitionTime::Read(Options& options, const std::vector<Field>& partition_fields) {
  constexpr std::string_view kKind = "partition.time-extractor.kind";
  if (options.Choice(kKind, {"default", "custom"}) == "custom" && options.role() == Role::kSink) {
    RefuseValue(kKind, "custom", "Millrace does not load Java classes");
  }
  PartitionTime time;
  for (const Field& field : partition_fields) time.columns_.push_back(field.name);
  time.pattern_ = options.Text("partition.time-extractor.timestamp-pattern")
                      .value_or(partition_fields.empty() ? "" : "$" + partition_fields[0].name);
  std::sort(time.columns_.begin(), time.columns_.end(), [](auto& a, auto& b) { return a.size() > b.size(); });
  time.formatter_ = options.Text("partition.time-extractor.timestamp-formatter");
  if (time.formatter_) const functions::ModernDatePattern checked(*time.formatter_);
  time.zone_ = TimeZone::Named(options.Text("sink.partition-commit.watermark-time-zone").value_or("UTC"));
  return time;
}

int64_t PartitionTime::Of(const std::string& folder) const {
  std::string text = pattern_;
  for (const std::string& column : columns_) {
    absl::StrReplaceAll({{"$" + column, FindPartitionText(folder + "/", column).value_or("")}}, &text);
  }
  const functions::ModernDatePattern formatter(formatter_.value_or("y-M-d[ H:m[:s]]"));
  if (const auto time = ParseWithPattern(formatter, text)) return zone_.ToUtc(time->local.seconds) * 1000;
  throw Error(Fault::kData, fmt::format("the partition {} gives '{}', which is not a time", folder, Sample(text)),
              "check 'partition.time-extractor.timestamp-pattern' and '.timestamp-formatter'");
}

}  // namespace millrace::connectors
