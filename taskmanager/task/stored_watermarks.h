#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/connector.h"

// The watermark of each split of a source, which is stored with the split's position.
namespace millrace {

namespace pb {
class SourceSpec;
}

// All that the source's watermarks are computed by. Reading other columns does not change it.
std::string WatermarkRuleOf(const pb::SourceSpec& spec, const TimeZone& zone);

// By split, the row that has taken its watermark far ahead of the clock: where it is from, and what it holds.
using WatermarkJumps = std::map<uint32_t, std::string>;

// Adds the watermarks of the reader's first splits to the snapshot that it has just taken.
void StoreWatermarks(const SourceReader& reader, const std::string& rule, std::span<const Watermark> watermarks,
                     std::string& snapshot, const WatermarkJumps& jumps = {});

// Gives each split its stored watermark, unless another WATERMARK rule made it. The reader was opened from the state.
std::vector<Watermark> LoadWatermarks(const SourceReader& reader, const std::string& rule, ConnectorState state);

WatermarkJumps LoadJumps(const SourceReader& reader, const std::string& rule, ConnectorState state);

}  // namespace millrace
