#pragma once

#include <string>
#include <string_view>

#include "io/file.h"

namespace google::protobuf {
class MessageLite;
}

// A small file that holds one message: 8 bytes that name the format, its version (4 bytes), the message, and XXH3 of
// all that (8 bytes).
namespace millrace {

struct RecordFormat {
  std::string_view magic;
  uint32_t version = 1;
  std::string_view description;  // For messages.
};

std::string EncodeRecord(const RecordFormat& format, const google::protobuf::MessageLite& message);

// Returns the version of the file. Throws kEnvironment, with the path, if the file is damaged or of a later version.
uint32_t ReadRecord(FileSystem& files, const std::string& path, const RecordFormat& format,
                    google::protobuf::MessageLite& message);

}  // namespace millrace
