#pragma once

#include "connectors/formats/format.h"

namespace millrace::connectors {

AvroOptions ReadAvroOptions(Options& options, const Format& format);
// `records` are the columns of a message, which for change events are those of the envelope.
// With `in_union`, the schema that a sink makes of them is ["null", record].
ConfluentOptions ReadConfluentOptions(Options& options, const Format& format, std::span<const Field> records,
                                      bool in_union);

}  // namespace millrace::connectors
