#include "connectors/iceberg/catalogs/table_files.h"

#include <filesystem>

#include "core/error.h"
#include "core/log.h"
#include "io/confinement.h"
#include "io/s3/options.h"
#include "io/storage.h"

namespace millrace::connectors::iceberg {
namespace {

std::string AllowedPath(const std::string& location, PathUse use) {
  std::string path = StoragePath(location);
  CheckAllowed(path, use);
  return path;
}

}  // namespace

void TableFiles::Configure(const OptionMap& properties) {
  OptionMap own;
  for (const char* key : {"s3.endpoint", "s3.access-key-id", "s3.secret-access-key", "s3.session-token",
                          "s3.path-style-access", "s3.region", "client.region"}) {
    if (properties.contains(key)) own[key] = properties.at(key);
  }
  if (own == own_properties_) return;
  own_properties_ = own;
  s3::Options options = StorageOptions();
  const std::string usual_endpoint = options.endpoint;
  if (own.contains("s3.path-style-access"))
    options.is_path_style = ParseBoolOption("s3.path-style-access", own["s3.path-style-access"]);
  if (own.contains("s3.endpoint")) options.SetEndpoint(own["s3.endpoint"]);
  for (const char* key : {"s3.region", "client.region"}) {
    if (own.contains(key)) options.region = own[key];
  }
  if (own.contains("s3.access-key-id")) {
    if (own["s3.secret-access-key"].empty())
      throw Error(Fault::kQuery, "'s3.access-key-id' needs 's3.secret-access-key'");
    options.keys = {own["s3.access-key-id"], own["s3.secret-access-key"], own["s3.session-token"]};
  } else if (options.endpoint != usual_endpoint && CurrentConfinement().HasLists()) {
    throw Error(Fault::kEnvironment,
                "this process does not sign requests for an 's3.endpoint' that a script has chosen",
                "give the catalog 's3.access-key-id' and 's3.secret-access-key' too");
  }
  own_store_ = StorageWith(options);
}

FileSystem& TableFiles::store() {
  if (before_use) before_use();
  return own_store_ != nullptr ? *own_store_ : Storage();
}

void TableFiles::Discard(const std::string& location) try {
  // Remove would take all that lies below a location that is a folder.
  if (const std::optional<FileInfo> found = Stat(location); found && !found->is_directory) Remove(location);
} catch (const Error& error) {
  log::Warning("{}", error.what());
}

std::optional<FileInfo> TableFiles::Stat(const std::string& location) {
  return store().Stat(AllowedPath(location, PathUse::kRead));
}
std::vector<FileInfo> TableFiles::List(const std::string& location) {
  return store().List(AllowedPath(location, PathUse::kRead));
}

std::unique_ptr<FileReader> TableFiles::Open(const std::string& location, uint64_t offset) {
  return store().Open(AllowedPath(location, PathUse::kRead), offset);
}

std::string TableFiles::ReadAt(const std::string& location, uint64_t offset, size_t bytes) {
  return store().ReadAt(AllowedPath(location, PathUse::kRead), offset, bytes);
}

std::unique_ptr<FileWriter> TableFiles::Create(const std::string& location) {
  return store().Create(AllowedPath(location, PathUse::kWrite));
}

bool TableFiles::CreateIfAbsent(const std::string& location, std::string_view content) {
  namespace fs = std::filesystem;
  const std::string path = AllowedPath(location, PathUse::kWrite);
  if (!store().CreateIfAbsent(path, content)) return false;
  if (!path.starts_with('/')) return true;
  std::error_code ignored;
  const fs::perms readers =
      fs::status(FolderOf(path), ignored).permissions() & (fs::perms::group_read | fs::perms::others_read);
  fs::permissions(path, readers, fs::perm_options::add, ignored);
  return true;
}

void TableFiles::Rename(const std::string& from, const std::string& to) {
  store().Rename(AllowedPath(from, PathUse::kWrite), AllowedPath(to, PathUse::kWrite));
}

void TableFiles::Remove(const std::string& location) { store().Remove(AllowedPath(location, PathUse::kWrite)); }

}  // namespace millrace::connectors::iceberg
