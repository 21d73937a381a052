#include "io/s3/object_store.h"

#include <aws/s3/model/CopyObjectRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "core/error.h"
#include "io/s3/module/object_streams.h"
#include "io/s3/module/sdk.h"

namespace millrace::s3 {
namespace {

namespace model = Aws::S3::Model;

constexpr int kTaken = 412;
constexpr uint64_t kLargestCopy = uint64_t{5} << 30;

enum class Listing {
  kOneLevel,
  kAllLevels,
  kAnyOne,  // Any one of the objects at any level.
};

class ObjectStore final : public FileSystem {
 public:
  explicit ObjectStore(Options options) : client_(std::make_shared<Client>(std::move(options))) {}

  // The listing comes first, because it tells why it is refused, and HEAD does not.
  std::optional<FileInfo> Stat(const std::string& path) override {
    if (!ListBelow(path, Listing::kAnyOne).empty() || KeyOf(path).empty()) {
      return FileInfo{.path = path, .is_directory = true};
    }
    return FindObject(*client_, path);
  }

  std::vector<FileInfo> List(const std::string& directory) override {
    std::vector<FileInfo> entries = ListBelow(directory, Listing::kOneLevel);
    // Consoles make an object of that name to show an empty directory.
    std::erase_if(entries, [](const FileInfo& entry) { return entry.path.ends_with('/'); });
    std::ranges::sort(entries, {}, &FileInfo::path);
    return entries;
  }

  std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) override {
    return OpenObject(client_, path, offset);
  }

  std::string ReadAt(const std::string& path, uint64_t offset, size_t bytes) override {
    return ReadRange(*client_, path, offset, bytes);
  }

  std::unique_ptr<FileWriter> Create(const std::string& path) override { return CreateObject(client_, path); }

  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    // The name may have been taken by an earlier try whose answer was lost.
    if (!PutIfAbsent(path, content)) return Holds(path, content);
    if (!refuses_to_replace_ && PutIfAbsent(path, content)) {
      throw Error(Fault::kEnvironment,
                  fmt::format("{} ignores If-None-Match, so two job managers could overwrite each other's checkpoints",
                              client_->server()),
                  "use a store with conditional writes");
    }
    refuses_to_replace_ = true;
    return true;
  }

  void Rename(const std::string& from, const std::string& to) override {
    const std::optional<FileInfo> source = FindObject(*client_, from);
    if (!source) throw Error(Fault::kEnvironment, fmt::format("cannot rename {}: there is no such object", from));
    if (source->size <= kLargestCopy) {
      CopyInStore(from, to);
    } else {
      CopyThroughMemory(from, to);
    }
    RemoveObject(from);
  }

  void Remove(const std::string& path) override {
    for (const FileInfo& object : ListBelow(path, Listing::kAllLevels)) RemoveObject(object.path);
    if (!KeyOf(path).empty()) RemoveObject(path);
  }

 private:
  // A page can be empty and still not be the last.
  std::vector<FileInfo> ListBelow(const std::string& directory, Listing listing) {
    const std::string prefix = directory + "/";
    const std::string root = fmt::format("s3://{}/", BucketOf(directory));
    model::ListObjectsV2Request request;
    request.WithBucket(BucketOf(directory)).WithPrefix(KeyOf(prefix));
    if (listing == Listing::kOneLevel) request.SetDelimiter("/");
    if (listing == Listing::kAnyOne) request.SetMaxKeys(1);
    std::vector<FileInfo> entries;
    while (true) {
      const auto page = client_->Call({"list", prefix}, [&](const Sdk& sdk) {
        return Requiring(sdk.ListObjectsV2(request), &model::ListObjectsV2Result::GetName);
      });
      for (const model::Object& object : page->GetContents()) {
        entries.push_back({.path = root + object.GetKey(),
                           .size = static_cast<uint64_t>(object.GetSize()),
                           .modified = WallTime(object.GetLastModified().Millis())});
      }
      for (const model::CommonPrefix& folder : page->GetCommonPrefixes()) {
        entries.push_back({.path = root + std::string(FolderOf(folder.GetPrefix())), .is_directory = true});
      }
      if (!page->GetIsTruncated() || (listing == Listing::kAnyOne && !entries.empty())) return entries;
      if (page->GetNextContinuationToken().empty()) {
        throw Error(Fault::kEnvironment,
                    fmt::format("cannot list {}: {} cuts the listing short, and names no next page", prefix,
                                client_->server()));
      }
      request.SetContinuationToken(page->GetNextContinuationToken());
    }
  }

  bool PutIfAbsent(const std::string& path, std::string_view content) {
    auto request = RequestFor<model::PutObjectRequest>(path).WithIfNoneMatch("*");
    const auto put = client_->Call({"create", path, kTaken, TimeoutOfUpload(content.size())}, [&](const Sdk& sdk) {
      request.SetBody(BodyOf(content));
      return sdk.PutObject(request);
    });
    return put.has_value();
  }

  bool Holds(const std::string& path, std::string_view content) {
    const auto request = RequestFor<model::GetObjectRequest>(path);
    const auto object = client_->Call({"read", path, kMissing}, [&](const Sdk& sdk) { return sdk.GetObject(request); });
    return object && std::string(std::istreambuf_iterator<char>(object->GetBody()), {}) == content;
  }

  void CopyInStore(const std::string& from, const std::string& to) {
    const auto request = RequestFor<model::CopyObjectRequest>(to).WithCopySource(BucketOf(from) + "/" + KeyOf(from));
    client_->Call({.action = "write", .path = to, .timeout = kTimeoutOfAssembly}, [&](const Sdk& sdk) {
      return Requiring(sdk.CopyObject(request),
                       [](const auto& result) { return result.GetCopyObjectResultDetails().GetETag(); });
    });
  }

  void CopyThroughMemory(const std::string& from, const std::string& to) {
    const std::unique_ptr<FileReader> reader = Open(from, 0);
    const std::unique_ptr<FileWriter> writer = Create(to);
    std::string piece(1 << 20, 0);
    while (const size_t count = reader->Read(piece.data(), piece.size())) writer->Write({piece.data(), count});
    writer->Close();
  }

  void RemoveObject(const std::string& path) {
    const auto request = RequestFor<model::DeleteObjectRequest>(path);
    client_->Call({"remove", path, kMissing}, [&](const Sdk& sdk) { return sdk.DeleteObject(request); });
  }

  const std::shared_ptr<Client> client_;
  std::atomic<bool> refuses_to_replace_ = false;  // Seen once, by writing a new object a second time.
};

}  // namespace
}  // namespace millrace::s3

millrace::FileSystem* MillraceNewObjectStore(const millrace::s3::Options& options) {
  millrace::StartAwsSdk();
  return new millrace::s3::ObjectStore(options);
}

void MillraceFindAwsCredentials(const millrace::s3::Options& options, millrace::s3::Credentials& found) {
  millrace::StartAwsSdk();
  millrace::s3::CredentialSource source(options);
  source.Renew();
  const Aws::Auth::AWSCredentials keys = source.GetAWSCredentials();
  found = {keys.GetAWSAccessKeyId(), keys.GetAWSSecretKey(), keys.GetSessionToken()};
}
