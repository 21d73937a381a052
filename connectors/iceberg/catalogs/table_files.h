#pragma once

#include <functional>

#include "core/settings/settings.h"
#include "io/file.h"

namespace millrace::connectors::iceberg {

// Files by the locations that Iceberg's metadata has. A script chooses the catalog, which may name any, so each is
// checked against the process's confinement. Used by one thread.
class TableFiles final : public FileSystem {
 public:
  explicit TableFiles(const OptionMap& properties) { Configure(properties); }

  // Takes Iceberg's properties for S3. Without any, S3 is reached as the process's settings say.
  void Configure(const OptionMap& properties);
  // For clearing up: a failure is only logged.
  void Discard(const std::string& location);

  std::optional<FileInfo> Stat(const std::string& location) override;
  std::vector<FileInfo> List(const std::string& location) override;
  std::unique_ptr<FileReader> Open(const std::string& location, uint64_t offset) override;
  std::string ReadAt(const std::string& location, uint64_t offset, size_t bytes) override;
  std::unique_ptr<FileWriter> Create(const std::string& location) override;
  // Unlike other file systems, it leaves the file as readable as its folder.
  bool CreateIfAbsent(const std::string& location, std::string_view content) override;
  void Rename(const std::string& from, const std::string& to) override;
  void Remove(const std::string& location) override;

  std::function<void()> before_use;  // It may renew the credentials.

 private:
  FileSystem& store();

  OptionMap own_properties_;
  std::shared_ptr<FileSystem> own_store_;
};

}  // namespace millrace::connectors::iceberg
