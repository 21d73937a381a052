#pragma once

#include "connectors/formats/codec.h"

namespace millrace::connectors {

std::unique_ptr<Decoder> MakeDecoder(const CdcOptions& options, const Format& format, const Projection& projection);
// As in Flink, an update is written as a delete and an insert.
std::unique_ptr<Encoder> MakeEncoder(const CdcOptions& options, const Format& format);

}  // namespace millrace::connectors
