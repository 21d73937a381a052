#pragma once

#include "connectors/formats/avro/binary.h"
#include "connectors/formats/avro/resolution.h"
#include "connectors/formats/row_builder.h"

namespace millrace::connectors::avro {

// Reads the record at the front of the input as the next row. Throws Malformed.
void ReadRecord(const Step& record, Input& in, RowBuilder& out);

// Reads bytes that hold one record and nothing else. Throws kData.
void ReadMessage(const Step& record, std::string_view message, RowBuilder& out);

Error NotAvro(const Malformed& malformed, std::string_view bytes);

}  // namespace millrace::connectors::avro
