#include "io/s3/object_streams.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/number_text.h"
#include "io/s3/xml.h"

namespace millrace::s3 {
namespace {

constexpr uint64_t kRangeBytes = 4 << 20;
// S3 takes 10,000 parts, so they grow with the object.
constexpr size_t kPartsOfOneSize = 1000;

class ObjectReader final : public FileReader {
 public:
  ObjectReader(std::shared_ptr<Client> client, std::string path, uint64_t offset)
      : client_(std::move(client)), path_(std::move(path)), next_(offset) {
    Fetch();
  }

  size_t Read(char* into, size_t bytes) override {
    if (unread_.empty() && next_ < size_) Fetch();
    const size_t count = unread_.copy(into, bytes);
    unread_.remove_prefix(count);
    return count;
  }

 private:
  void Fetch() {
    constexpr int kPastTheEnd = 416;
    Request request = RequestFor("GET", path_);
    request.headers["range"] = fmt::format("bytes={}-{}", next_, next_ + kRangeBytes - 1);
    if (!version_.empty()) request.headers["if-match"] = version_;
    HttpResponse response = client_->Call("read", request, {kPastTheEnd});
    size_ = 0;
    if (response.status == kPastTheEnd) return;
    version_ = HeaderOf(response.headers, "etag");
    range_ = std::move(response.body);
    unread_ = range_;
    // A store may ignore the range, and send all.
    if (response.status == 200) return unread_.remove_prefix(std::min<uint64_t>(next_, range_.size()));
    const std::string_view extent = HeaderOf(response.headers, "content-range");
    size_ = ParseInteger<int64_t>(FileName(extent)).value_or(INT64_MAX);
    next_ += range_.size();
  }

  const std::shared_ptr<Client> client_;
  const std::string path_;
  uint64_t next_;
  uint64_t size_ = 0;
  std::string version_;
  std::string range_;
  std::string_view unread_;
};

class ObjectWriter final : public FileWriter {
 public:
  ObjectWriter(std::shared_ptr<Client> client, std::string path) : client_(std::move(client)), path_(std::move(path)) {}
  ObjectWriter(const ObjectWriter&) = delete;
  ~ObjectWriter() override {
    if (!upload_id_.empty()) client_->Try(OfUpload("DELETE"));
  }

  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const uint64_t part_bytes = client_->options().part_bytes << (parts_ / kPartsOfOneSize);
      if (part_.size() >= part_bytes) SendPart();
      const std::string_view taken = bytes.substr(0, part_bytes - part_.size());
      part_ += taken;
      size_ += taken.size();
      bytes.remove_prefix(taken.size());
    }
  }

  void Close() override {
    if (upload_id_.empty()) {
      Request whole = RequestFor("PUT", path_);
      whole.body = part_;
      client_->Call("write", whole);
      return;
    }
    SendPart();
    const std::string list = fmt::format("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", part_list_);
    Request end = OfUpload("POST");
    end.body = list;
    // The upload is also unknown if an earlier try has completed it, and the answer was lost.
    if (client_->Call("write", end, {404}).status == 404 && !IsStored()) {
      throw Error(Fault::kTransient, fmt::format("cannot write {}: S3 has dropped its parts", path_));
    }
    upload_id_.clear();
  }

 private:
  Request OfUpload(std::string method) const {
    Request request = RequestFor(std::move(method), path_);
    request.query["uploadId"] = upload_id_;
    return request;
  }

  void SendPart() {
    if (upload_id_.empty()) {
      Request begin = RequestFor("POST", path_);
      begin.query["uploads"];
      upload_id_ = Xml::Parse(client_->Call("write", begin).body)["UploadId"].text;
    }
    Request request = OfUpload("PUT");
    request.query["partNumber"] = std::to_string(++parts_);
    request.body = part_;
    part_list_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", parts_,
                              HeaderOf(client_->Call("write", request).headers, "etag"));
    part_.clear();
  }

  bool IsStored() const {
    const HttpResponse found = client_->Call("read", RequestFor("HEAD", path_), {404});
    return found.status == 200 && HeaderOf(found.headers, "content-length") == std::to_string(size_);
  }

  const std::shared_ptr<Client> client_;
  const std::string path_;
  std::string upload_id_;
  std::string part_;
  size_t parts_ = 0;
  uint64_t size_ = 0;
  std::string part_list_;
};

}  // namespace

Request RequestFor(std::string method, std::string_view path) {
  path.remove_prefix(path.find("://") + 3);
  const std::string_view bucket = path.substr(0, path.find('/'));
  return {std::move(method), std::string(bucket), std::string(path.substr(std::min(bucket.size() + 1, path.size())))};
}

std::unique_ptr<FileReader> OpenObject(std::shared_ptr<Client> client, std::string path, uint64_t offset) {
  return std::make_unique<ObjectReader>(std::move(client), std::move(path), offset);
}

std::unique_ptr<FileWriter> CreateObject(std::shared_ptr<Client> client, std::string path) {
  return std::make_unique<ObjectWriter>(std::move(client), std::move(path));
}

}  // namespace millrace::s3
