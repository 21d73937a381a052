#pragma once

#include "connectors/formats/codec.h"

namespace millrace::connectors {

// A message is one record, with no header. An absent one gives no row.
std::unique_ptr<Decoder> MakeDecoder(const AvroOptions& options, const Format& format, const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const AvroOptions& options, const Format& format);

// A message is a zero byte, the id of its schema in a registry, and a record.
std::unique_ptr<Decoder> MakeDecoder(const ConfluentOptions& options, const Format& format,
                                     const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const ConfluentOptions& options, const Format& format);

}  // namespace millrace::connectors
