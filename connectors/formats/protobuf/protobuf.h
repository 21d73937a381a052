#pragma once

#include "connectors/formats/codec.h"

namespace millrace::connectors {

// Loads the message type that the options name, and checks that it holds the columns.
ProtobufOptions ReadProtobufOptions(Options& options, const Format& format);

// A message is one of the type, with no header. An absent one gives no row.
std::unique_ptr<Decoder> MakeDecoder(const ProtobufOptions& options, const Format& format,
                                     const Projection& projection);
std::unique_ptr<Encoder> MakeEncoder(const ProtobufOptions& options, const Format& format);

}  // namespace millrace::connectors
