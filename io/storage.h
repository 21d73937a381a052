#pragma once

#include <string>
#include <string_view>

#include "io/file.h"

// Where durable files go: a local or shared disk, or S3.
namespace millrace {

class Settings;

namespace s3 {
struct Credentials;
struct Options;
}  // namespace s3

// The prefix of the storage settings, which hold for a whole process and are never stored with a job.
inline constexpr std::string_view kStoragePrefix = "s3.";

// Serves both kinds of path that StoragePath gives.
FileSystem& Storage();
// Takes the `s3.*` settings, for the whole process. Until then S3 goes by the environment alone.
void ConfigureStorage(const Settings& settings);

// How Storage() reaches S3, and its credentials at this moment.
s3::Options StorageOptions();
s3::Credentials StorageCredentials();
// As Storage(), but for S3 with another endpoint or other keys.
std::shared_ptr<FileSystem> StorageWith(const s3::Options& options);

// As LocalPath, but an s3://, s3a:// or s3p:// URI is taken too, and becomes s3://BUCKET/KEY.
std::string StoragePath(std::string_view path_or_uri);

}  // namespace millrace
