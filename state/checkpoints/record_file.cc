#include "state/checkpoints/record_file.h"

#include <fmt/format.h>
#include <google/protobuf/message_lite.h>

#include "core/data/buffer.h"
#include "core/error.h"
#include "core/ids.h"

namespace millrace {

std::string EncodeRecord(const RecordFormat& format, const google::protobuf::MessageLite& message) {
  Buffer record;
  record.Append(format.magic);
  record.AppendFixed(format.version);
  record.Append(message.SerializeAsString());
  record.AppendFixed(HashBytes(record.view()));
  return std::string(record.view());
}

uint32_t ReadRecord(FileSystem& files, const std::string& path, const RecordFormat& format,
                    google::protobuf::MessageLite& message) {
  const auto damaged = [&] {
    return Error(Fault::kEnvironment, fmt::format("the {} {} is damaged", format.description, path),
                 "restore the file from a backup");
  };
  const std::string record = files.ReadAll(path);
  if (record.size() < format.magic.size() + sizeof(uint32_t) + sizeof(uint64_t)) throw damaged();
  ByteReader whole(record);
  const std::string_view checked = whole.Read(record.size() - sizeof(uint64_t));
  ByteReader in(checked);
  if (whole.ReadFixed<uint64_t>() != HashBytes(checked) || in.Read(format.magic.size()) != format.magic) {
    throw damaged();
  }
  const auto version = in.ReadFixed<uint32_t>();
  if (version > format.version) {
    throw Error(Fault::kEnvironment,
                fmt::format("the {} {} has version {}, and this Millrace reads up to version {}", format.description,
                            path, version, format.version),
                "run the release that wrote it, or a later one");
  }
  if (!message.ParseFromArray(in.rest().data(), static_cast<int>(in.rest().size()))) throw damaged();
  return version;
}

}  // namespace millrace
