#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/file.h"
#include "io/s3/module/client.h"

namespace millrace::s3 {

// Nothing if there is no object of exactly that name.
std::optional<FileInfo> FindObject(Client& client, const std::string& path);
// Reads in ranges, each of which can be tried again. Throws if the object is missing, or is replaced meanwhile.
std::unique_ptr<FileReader> OpenObject(std::shared_ptr<Client> client, std::string path, uint64_t offset);
// As FileSystem::ReadAt.
std::string ReadRange(Client& client, const std::string& path, uint64_t offset, size_t bytes);
// Holds one part in memory. The object appears, whole, when the writer is closed.
std::unique_ptr<FileWriter> CreateObject(std::shared_ptr<Client> client, std::string path);

}  // namespace millrace::s3
