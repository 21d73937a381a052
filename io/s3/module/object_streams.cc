#include "io/s3/module/object_streams.h"

#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <fmt/format.h>

#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::s3 {
namespace {

namespace model = Aws::S3::Model;

constexpr uint64_t kRangeBytes = 4 << 20;
// S3 takes 10,000 parts, so they grow with the object.
constexpr int kPartsOfOneSize = 1000;
constexpr int kPastTheEnd = 416;
constexpr const char* kContentType = "application/octet-stream";

class ObjectReader final : public FileReader {
 public:
  ObjectReader(std::shared_ptr<Client> client, std::string path, uint64_t offset)
      : client_(std::move(client)), path_(std::move(path)), next_(offset) {
    Fetch();
  }

  size_t Read(char* into, size_t bytes) override {
    if (range_ && range_->GetBody().peek() == EOF && next_ < size_) Fetch();
    if (!range_) return 0;
    const size_t count = range_->GetBody().read(into, static_cast<std::streamsize>(bytes)).gcount();
    next_ += count;
    return count;
  }

 private:
  void Fetch() {
    auto request = RequestFor<model::GetObjectRequest>(path_);
    request.SetRange(fmt::format("bytes={}-{}", next_, next_ + kRangeBytes - 1));
    if (range_ && !range_->GetETag().empty()) request.SetIfMatch(range_->GetETag());
    range_ = client_->Call({"read", path_, kPastTheEnd}, [&](const Sdk& sdk) { return sdk.GetObject(request); });
    if (!range_) return;
    if (const std::string& extent = range_->GetContentRange(); !extent.empty()) {
      size_ = ParseInteger<int64_t>(FileName(extent)).value_or(INT64_MAX);
    } else {  // A store may ignore the range, and send all.
      size_ = 0;
      range_->GetBody().ignore(static_cast<std::streamsize>(next_));
    }
  }

  const std::shared_ptr<Client> client_;
  const std::string path_;
  uint64_t next_;  // The place in the object of the next byte to be read.
  uint64_t size_ = 0;
  std::optional<model::GetObjectResult> range_;  // Nothing past the end.
};

class ObjectWriter final : public FileWriter {
 public:
  ObjectWriter(std::shared_ptr<Client> client, std::string path) : client_(std::move(client)), path_(std::move(path)) {}
  ObjectWriter(const ObjectWriter&) = delete;
  ~ObjectWriter() override {
    if (upload_id_.empty()) return;
    client_->Try([&](const Sdk& sdk) { sdk.AbortMultipartUpload(OfUpload<model::AbortMultipartUploadRequest>()); });
  }

  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() >= PartBytes()) SendPart();
      const std::string_view taken = bytes.substr(0, PartBytes() - part_.size());
      part_ += taken;
      size_ += taken.size();
      bytes.remove_prefix(taken.size());
    }
  }

  void Close() override {
    if (upload_id_.empty()) {
      SendWhole();
    } else {
      SendPart();
      CompleteUpload();
    }
  }

  size_t HeldBytes() const override { return part_.capacity(); }

 private:
  uint64_t PartBytes() const { return client_->options().part_bytes << (parts_.GetParts().size() / kPartsOfOneSize); }

  template <typename Request>
  Request OfUpload() const {
    return RequestFor<Request>(path_).WithUploadId(upload_id_);
  }

  void SendWhole() {
    auto request = RequestFor<model::PutObjectRequest>(path_);
    request.SetContentType(kContentType);
    client_->Call({.action = "write", .path = path_, .timeout = TimeoutOfUpload(part_.size())}, [&](const Sdk& sdk) {
      request.SetBody(BodyOf(part_));
      return sdk.PutObject(request);
    });
  }

  void BeginUpload() {
    const auto request = RequestFor<model::CreateMultipartUploadRequest>(path_).WithContentType(kContentType);
    const auto begun = client_->Call({"write", path_}, [&](const Sdk& sdk) {
      return Requiring(sdk.CreateMultipartUpload(request), &model::CreateMultipartUploadResult::GetUploadId);
    });
    upload_id_ = begun->GetUploadId();
  }

  void SendPart() {
    if (upload_id_.empty()) BeginUpload();
    const int number = static_cast<int>(parts_.GetParts().size()) + 1;
    auto request = OfUpload<model::UploadPartRequest>().WithPartNumber(number);
    const auto sent = client_->Call({.action = "write", .path = path_, .timeout = TimeoutOfUpload(part_.size())},
                                    [&](const Sdk& sdk) {
                                      request.SetBody(BodyOf(part_));
                                      return sdk.UploadPart(request);
                                    });
    parts_.AddParts(model::CompletedPart().WithPartNumber(number).WithETag(sent->GetETag()));
    part_.clear();
  }

  void CompleteUpload() {
    const auto request = OfUpload<model::CompleteMultipartUploadRequest>().WithMultipartUpload(parts_);
    const auto completed = client_->Call({"write", path_, kMissing, kTimeoutOfAssembly}, [&](const Sdk& sdk) {
      return Requiring(sdk.CompleteMultipartUpload(request),
                       [](const auto& result) { return result.GetKey() + result.GetETag(); });
    });
    // The upload is also unknown if an earlier try has completed it, and the answer was lost.
    if (!completed && FindObject(*client_, path_).value_or(FileInfo()).size != size_) {
      throw Error(Fault::kTransient, fmt::format("cannot write {}: S3 has dropped its parts", path_));
    }
    upload_id_.clear();
  }

  const std::shared_ptr<Client> client_;
  const std::string path_;
  std::string upload_id_;
  std::string part_;
  model::CompletedMultipartUpload parts_;
  uint64_t size_ = 0;
};

}  // namespace

std::optional<FileInfo> FindObject(Client& client, const std::string& path) {
  const auto request = RequestFor<model::HeadObjectRequest>(path);
  const auto found = client.Call({"read", path, kMissing}, [&](const Sdk& sdk) { return sdk.HeadObject(request); });
  if (!found) return std::nullopt;
  return FileInfo{.path = path,
                  .size = static_cast<uint64_t>(found->GetContentLength()),
                  .modified = WallTime(found->GetLastModified().Millis())};
}

std::unique_ptr<FileReader> OpenObject(std::shared_ptr<Client> client, std::string path, uint64_t offset) {
  return std::make_unique<ObjectReader>(std::move(client), std::move(path), offset);
}

std::string ReadRange(Client& client, const std::string& path, uint64_t offset, size_t bytes) {
  constexpr uint64_t kLastOffset = INT64_MAX;
  if (bytes == 0 || offset > kLastOffset) return {};
  auto request = RequestFor<model::GetObjectRequest>(path);
  request.SetRange(fmt::format("bytes={}-{}", offset, offset + std::min<uint64_t>(bytes - 1, kLastOffset - offset)));
  const auto range = client.Call({"read", path, kPastTheEnd}, [&](const Sdk& sdk) { return sdk.GetObject(request); });
  if (!range) return {};
  // A store may ignore the range, and send all.
  if (range->GetContentRange().empty()) range->GetBody().ignore(static_cast<std::streamsize>(offset));
  std::string content(std::istreambuf_iterator<char>(range->GetBody()), {});
  content.resize(std::min(content.size(), bytes));
  return content;
}

std::unique_ptr<FileWriter> CreateObject(std::shared_ptr<Client> client, std::string path) {
  return std::make_unique<ObjectWriter>(std::move(client), std::move(path));
}

}  // namespace millrace::s3
