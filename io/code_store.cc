#include "io/code_store.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "core/error.h"
#include "core/ids.h"
#include "io/directories.h"
#include "io/storage.h"

namespace millrace {
namespace {

constexpr size_t kMostFilesOfFolder = 10'000;
constexpr size_t kDeepestFolder = 50;

struct CodeIndex {
  std::mutex mutex;
  std::weak_ptr<const ScratchDirectory> folder;
  // By their digests, and by the paths, sizes and times of the files that they were read from.
  std::map<std::string, std::weak_ptr<const StoredCode>, std::less<>> copies;
  size_t size_after_pruning = 0;
};

CodeIndex& TheCodeIndex() {
  static auto* const index = new CodeIndex();
  return *index;
}

// Returns the copy that is known by the key from now on, which may be an earlier one.
std::shared_ptr<const StoredCode> AddToIndex(const std::string& key, const std::shared_ptr<const StoredCode>& copy) {
  CodeIndex& index = TheCodeIndex();
  const std::lock_guard lock(index.mutex);
  if (index.copies.size() > 2 * index.size_after_pruning) {
    std::erase_if(index.copies, [](const auto& entry) { return entry.second.expired(); });
    index.size_after_pruning = index.copies.size();
  }
  std::weak_ptr<const StoredCode>& known = index.copies[key];
  if (std::shared_ptr<const StoredCode> earlier = known.lock()) return earlier;
  known = copy;
  return copy;
}

std::shared_ptr<const StoredCode> FindInIndex(std::string_view key) {
  CodeIndex& index = TheCodeIndex();
  const std::lock_guard lock(index.mutex);
  const auto known = index.copies.find(key);
  return known != index.copies.end() ? known->second.lock() : nullptr;
}

// Each file comes with its path below the folder.
void ListCode(const std::string& folder, const std::string& prefix, std::map<std::string, FileInfo>& files) {
  if (static_cast<size_t>(std::ranges::count(prefix, '/')) > kDeepestFolder) {
    throw Error(Fault::kQuery, fmt::format("its folders are nested more than {} deep", kDeepestFolder));
  }
  for (const FileInfo& entry : Storage().List(folder)) {
    const std::string name(FileName(entry.path));
    if (name.starts_with('.') || name == "__pycache__") continue;
    if (entry.is_directory) {
      ListCode(entry.path, prefix + name + "/", files);
    } else {
      files[prefix + name] = entry;
    }
    if (files.size() > kMostFilesOfFolder) {
      throw Error(Fault::kQuery, fmt::format("it holds more than {} files", kMostFilesOfFolder), "pack it as a zip");
    }
  }
}

}  // namespace

StoredCode::StoredCode() {
  CodeIndex& index = TheCodeIndex();
  const std::lock_guard lock(index.mutex);
  folder_ = index.folder.lock();
  if (!folder_) folder_ = std::make_shared<const ScratchDirectory>();
  index.folder = folder_;
  path_ = folder_->path() + "/" + RandomId();
}

StoredCode::~StoredCode() { unlink(path_.c_str()); }

void StoredCode::CheckSize(uint64_t bytes) {
  if (bytes > kMaxBytes) throw Error(Fault::kQuery, fmt::format("it is larger than {} GiB", kMaxBytes >> 30));
}

bool StoredCode::IsDigest(std::string_view text) {
  return text.size() == size_t{2} * SHA256_DIGEST_LENGTH &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::shared_ptr<const StoredCode> StoredCode::Find(std::string_view digest) {
  return IsDigest(digest) ? FindInIndex(digest) : nullptr;
}

std::shared_ptr<const StoredCode> StoredCode::CopyOf(const FileInfo& file) {
  CheckSize(file.size);
  // A reproducible build gives every file one time, but cannot choose that of its last change of status.
  struct stat local{};
  if (file.path.starts_with('/')) stat(file.path.c_str(), &local);
  const std::string origin = fmt::format("{} {} {}.{} {}", file.size, file.modified.millis(), local.st_ctim.tv_sec,
                                         local.st_ctim.tv_nsec, file.path);
  if (std::shared_ptr<const StoredCode> known = FindInIndex(origin)) return known;
  Writer writer;
  // A device or a pipe has no size, and so reads as empty.
  if (file.size > 0) {
    const std::unique_ptr<FileReader> reader = Storage().Open(file.path, 0);
    std::string piece(std::min<uint64_t>(file.size, 1 << 20), 0);
    while (const size_t count = reader->Read(piece.data(), piece.size())) writer.Write({piece.data(), count});
  }
  return AddToIndex(origin, writer.Finish());
}

struct StoredCode::Writer::Parts {
  std::shared_ptr<StoredCode> copy{new StoredCode()};
  std::unique_ptr<FileWriter> file = LocalFileSystem().Create(copy->path_);
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

StoredCode::Writer::Writer() : parts_(std::make_unique<Parts>()) { EVP_DigestInit(parts_->hash.get(), EVP_sha256()); }

StoredCode::Writer::~Writer() = default;

uint64_t StoredCode::Writer::size() const { return parts_->copy->size_; }

void StoredCode::Writer::Write(std::string_view bytes) {
  CheckSize(size() + bytes.size());
  parts_->file->Write(bytes);
  EVP_DigestUpdate(parts_->hash.get(), bytes.data(), bytes.size());
  parts_->copy->size_ += bytes.size();
}

// The copy ends with this process, so it is not synced.
std::shared_ptr<const StoredCode> StoredCode::Writer::Finish() {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  EVP_DigestFinal(parts_->hash.get(), hash, nullptr);
  parts_->copy->digest_ = absl::BytesToHexString({reinterpret_cast<const char*>(hash), sizeof hash});
  return AddToIndex(parts_->copy->digest_, parts_->copy);
}

std::vector<CodeFile> ReadCodeAt(std::string_view path_or_uri, const std::function<void(const std::string&)>& check) {
  const std::string path = StoragePath(path_or_uri);
  const std::optional<FileInfo> found = Storage().Stat(path);
  if (!found) throw Error(Fault::kEnvironment, fmt::format("there is no file {}", Sample(path, 400)));
  if (!found->is_directory) return {{std::string(FileName(path)), StoredCode::CopyOf(*found)}};
  std::map<std::string, FileInfo> listed;
  ListCode(path, "", listed);
  uint64_t bytes = 0;
  for (const auto& [name, file] : listed) {
    if (check) check(file.path);
    bytes += file.size;
  }
  StoredCode::CheckSize(bytes);
  std::vector<CodeFile> files;
  for (const auto& [name, file] : listed) files.push_back({name, StoredCode::CopyOf(file)});
  return files;
}

}  // namespace millrace
