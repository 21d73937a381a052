#pragma once

#include <functional>

#include "connectors/formats/avro/binary.h"
#include "connectors/formats/file_codec.h"

// Avro's object container files: a header with the writer's schema, and then blocks of records.
namespace millrace::connectors::avro {

std::unique_ptr<FileDecoder> MakeContainerDecoder(const AvroOptions& options, const Projection& projection,
                                                  InputFile file, FilePosition from);
// Throws kData if the file has no valid header.
Schema ReadContainerSchema(InputFile file);
std::unique_ptr<FileEncoder> MakeContainerEncoder(const AvroOptions& options, const Format& format);

// For files whose records are not rows of a table. `read` takes one record from the front of the input. Throws kData.
void ForEachRecord(InputFile file, size_t max_block_bytes, const std::function<void(const Node&, Input&)>& read);
// A whole file of records that have been encoded. The metadata must have 'avro.schema'.
std::string MakeContainer(OptionMap metadata, std::span<const std::string> records);

}  // namespace millrace::connectors::avro
