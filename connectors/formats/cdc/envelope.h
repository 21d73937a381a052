#pragma once

#include <span>
#include <string_view>

#include "connectors/formats/format.h"
#include "core/data/column.h"

// What the dialects of change events call things.
namespace millrace::connectors::cdc {

enum class Action : uint8_t { kInsert, kSnapshot, kUpdate, kDelete, kTruncate, kSkip };

struct Operation {
  std::string_view name;
  Action action;
};

struct Envelope {
  static const Envelope& Of(CdcOptions::Dialect dialect);

  // The fields of the events that are written for rows of these columns.
  std::vector<Field> EventFields(const std::vector<Field>& columns) const;

  std::string_view old_image;
  std::string_view new_image;
  std::string_view operation;
  // The first insert and the first delete are the ones that are written.
  std::span<const Operation> operations;
  // The old image of an update holds only the fields that changed, and a deleted row stands as the new image.
  bool sends_differences = false;
  bool sends_lists = false;  // Each image is an array of rows.
};

// The field of an event that a metadata key is read from.
Field MetadataSource(CdcOptions::Dialect dialect, const Field& key);
// The key's value for each event, from that field.
ColumnPtr ReadMetadata(CdcOptions::Dialect dialect, const Field& key, const ColumnPtr& source);

// The fields of an event that say where it comes from. The events that a job writes lack the first.
std::vector<Field> OriginFields(CdcOptions::Dialect dialect, bool is_avro);
// The kPositionMark of each event, from those fields. Each may also be of the type that metadata reads it as.
ColumnPtr ReadPositions(CdcOptions::Dialect dialect, std::span<const ColumnPtr> origin);

}  // namespace millrace::connectors::cdc
