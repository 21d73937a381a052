#pragma once

#include <string>
#include <vector>

#include "core/data/change_batch.h"
#include "core/time/clock.h"
#include "proto/checkpoint.pb.h"

// The tables that a checkpoint's manifest holds by itself: where the sources stand, and which other tables there are.
namespace millrace::savepoints {

struct ManifestTable {
  std::string name;
  std::vector<Field> fields;
  ChangeBatch (*read)(const pb::Manifest&, std::span<const Field> fields);
};

const std::vector<ManifestTable>& ManifestTables();

// The one of them that can be written.
inline constexpr std::string_view kOffsetsTable = "offsets";

// Moves the sources to the offsets in these rows of that table. Throws kData for a partition that no source has.
void MoveOffsets(const ChangeBatch& rows, pb::Manifest& manifest);

// Lowers every watermark that is later, of sources and of operators.
void CapWatermarks(Watermark cap, pb::Manifest& manifest);

}  // namespace millrace::savepoints
