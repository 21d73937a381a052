#include "io/storage.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "core/error.h"
#include "core/process/installation.h"
#include "io/s3/object_store.h"

namespace millrace {
namespace {

constexpr std::string_view kObjectScheme = "s3://";
constexpr size_t kLongestKey = 1024;

std::unique_ptr<FileSystem> MakeObjectStore(const s3::Options& options) {
  const auto make = reinterpret_cast<decltype(&MillraceNewObjectStore)>(ModuleSymbol("aws", "MillraceNewObjectStore"));
  return std::unique_ptr<FileSystem>(make(options));
}

// Sends each call to the store that its path names.
class RoutedFiles final : public FileSystem {
 public:
  void Configure(s3::Options options) {
    const std::lock_guard lock(mutex_);
    options_ = std::move(options);
    objects_ = nullptr;
  }
  s3::Options options() {
    const std::lock_guard lock(mutex_);
    return options_ ? *options_ : s3::Options::From(Settings());
  }

  std::optional<FileInfo> Stat(const std::string& path) override { return For(path)->Stat(path); }
  std::vector<FileInfo> List(const std::string& directory) override { return For(directory)->List(directory); }
  std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) override {
    return For(path)->Open(path, offset);
  }
  std::string ReadAt(const std::string& path, uint64_t offset, size_t bytes) override {
    return For(path)->ReadAt(path, offset, bytes);
  }
  std::unique_ptr<FileWriter> Create(const std::string& path) override { return For(path)->Create(path); }
  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    return For(path)->CreateIfAbsent(path, content);
  }
  void Rename(const std::string& from, const std::string& to) override { For(from)->Rename(from, to); }
  void Remove(const std::string& path) override { For(path)->Remove(path); }
  bool Adopt(const std::string& local_path, const std::string& path) override {
    return For(path)->Adopt(local_path, path);
  }

 private:
  std::shared_ptr<FileSystem> For(std::string_view path) {
    if (!path.starts_with(kObjectScheme)) return {std::shared_ptr<void>(), &LocalFileSystem()};
    const std::lock_guard lock(mutex_);
    if (!objects_) objects_ = MakeObjectStore(options_ ? *options_ : s3::Options::From(Settings()));
    return objects_;
  }

  std::mutex mutex_;
  std::optional<s3::Options> options_;
  std::shared_ptr<FileSystem> objects_;  // Made for the first path that needs it.
};

RoutedFiles& Routed() {
  // Never destroyed, since at exit the module's own statics go first.
  static auto* const files = new RoutedFiles();
  return *files;
}

std::string ObjectPath(std::string_view bucket_and_key) {
  const std::string_view bucket = bucket_and_key.substr(0, bucket_and_key.find('/'));
  if (bucket.empty() || bucket.starts_with('.') ||
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string_view::npos) {
    // The message does not quote the path, since some tools put access keys there.
    throw Error(Fault::kQuery,
                "an s3:// path must begin with a bucket's name, of small letters, digits, dots and dashes");
  }
  std::string key = std::filesystem::path(bucket_and_key.substr(bucket.size())).lexically_normal();
  while (key.ends_with('/')) key.pop_back();
  if (key.size() > kLongestKey) throw Error(Fault::kQuery, fmt::format("an S3 key has at most {} bytes", kLongestKey));
  return fmt::format("{}{}{}", kObjectScheme, bucket, key);
}

}  // namespace

FileSystem& Storage() { return Routed(); }

void ConfigureStorage(const Settings& settings) {
  const auto is_ours = [](const auto& entry) { return entry.first.starts_with(kStoragePrefix); };
  if (std::ranges::any_of(settings.entries(), is_ours)) Routed().Configure(s3::Options::From(settings));
}

s3::Options StorageOptions() { return Routed().options(); }

s3::Credentials StorageCredentials() {
  s3::Credentials found;
  reinterpret_cast<decltype(&MillraceFindAwsCredentials)>(ModuleSymbol("aws", "MillraceFindAwsCredentials"))(
      StorageOptions(), found);
  return found;
}

std::shared_ptr<FileSystem> StorageWith(const s3::Options& options) {
  auto files = std::make_shared<RoutedFiles>();
  files->Configure(options);
  return files;
}

std::string StoragePath(std::string_view path_or_uri) {
  for (const std::string_view scheme : {"s3://", "s3a://", "s3p://"}) {
    if (path_or_uri.starts_with(scheme)) return ObjectPath(path_or_uri.substr(scheme.size()));
  }
  return LocalPath(path_or_uri);
}

}  // namespace millrace
