#pragma once

#include <optional>

#include "connectors/formats/cdc/envelope.h"
#include "connectors/formats/codec.h"

namespace millrace::connectors::cdc {

// Gives the kContentMark of rows. It reads their events again, since a query may read only some of their columns, and a
// table may declare only some.
class RowContents {
 public:
  RowContents(const CdcOptions& options, const Format& format, Type key);

  // Takes the messages of the next calls of Of.
  void Read(std::span<const Message> messages);
  // The digest of a row in an event's old or new image. Absent if the image cannot be read.
  std::optional<uint64_t> Of(uint32_t message, uint32_t event, bool is_old, uint32_t row) const;

 private:
  uint64_t ContentOf(const Column& rows, uint32_t row) const;

  const Envelope& envelope_;
  const Type key_;  // A ROW of its columns.
  std::unique_ptr<Decoder> decoder_;
  Decoded images_;
};

}  // namespace millrace::connectors::cdc
