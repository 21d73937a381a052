#include "taskmanager/task/stored_watermarks.h"

#include <algorithm>
#include <map>

#include "connectors/support/stored_state.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {

std::string WatermarkRuleOf(const pb::SourceSpec& spec, const TimeZone& zone) {
  pb::Expr expr = spec.watermark().expr();
  std::string names;
  for (pb::Expr::Part& part : *expr.mutable_parts()) {
    if (!part.has_column()) continue;
    const int column = static_cast<int>(part.column());
    const bool is_physical = column < spec.columns_size();
    names += (is_physical ? spec.columns(column) : spec.metadata(column - spec.columns_size())).name() + '\0';
    part.set_column(0);
  }
  return zone.name() + '\0' + names + expr.SerializeAsString();
}

void StoreWatermarks(const SourceReader& reader, const std::string& rule, std::span<const Watermark> watermarks,
                     std::string& snapshot, const WatermarkJumps& jumps) {
  pb::ConnectorSnapshot addition;
  addition.mutable_watermarks()->set_rule(rule);
  for (uint32_t split = 0; split < watermarks.size(); ++split) {
    // The reader itself knows which splits have finished, and an edit may let one go on.
    if (watermarks[split] == kFinalWatermark) continue;
    pb::SplitWatermarks::Split& stored = *addition.mutable_watermarks()->add_splits();
    stored.set_name(reader.IdentityOf(split).name);
    stored.set_watermark(watermarks[split].millis());
    if (jumps.contains(split)) stored.set_jump(jumps.at(split));
  }
  // Two messages, one after the other, are read as one.
  snapshot += addition.SerializeAsString();
}

std::vector<Watermark> LoadWatermarks(const SourceReader& reader, const std::string& rule, ConnectorState state) {
  std::map<std::string, Watermark> stored;  // The least, where several have one name.
  std::optional<Watermark> least;
  for (const std::string& snapshot : state) {
    const pb::SplitWatermarks watermarks = connectors::LoadSnapshot(snapshot).watermarks();
    if (watermarks.rule() != rule) continue;
    for (const pb::SplitWatermarks::Split& split : watermarks.splits()) {
      Watermark& watermark = stored.try_emplace(split.name(), kFinalWatermark).first->second;
      watermark = std::min(watermark, Watermark(split.watermark()));
      least = std::min(least.value_or(watermark), watermark);
    }
  }
  std::vector<Watermark> restored(reader.Splits().size(), kNoWatermark);
  for (uint32_t split = 0; split < restored.size(); ++split) {
    const SplitIdentity identity = reader.IdentityOf(split);
    if (const auto found = stored.find(identity.name); found != stored.end()) {
      restored[split] = found->second;
    } else if (identity.is_share) {
      restored[split] = least.value_or(kNoWatermark);
    }
  }
  return restored;
}

WatermarkJumps LoadJumps(const SourceReader& reader, const std::string& rule, ConnectorState state) {
  std::map<std::string, std::string> by_name;
  for (const std::string& snapshot : state) {
    const pb::SplitWatermarks watermarks = connectors::LoadSnapshot(snapshot).watermarks();
    for (const pb::SplitWatermarks::Split& split : watermarks.splits()) {
      if (watermarks.rule() == rule && !split.jump().empty()) by_name[split.name()] = split.jump();
    }
  }
  WatermarkJumps jumps;
  for (uint32_t split = 0, count = reader.Splits().size(); !by_name.empty() && split < count; ++split) {
    const auto found = by_name.find(reader.IdentityOf(split).name);
    if (found != by_name.end()) jumps[split] = found->second;
  }
  return jumps;
}

}  // namespace millrace
