#include "io/s3/object_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <utility>

#include "core/error.h"
#include "core/number_text.h"
#include "io/s3/object_streams.h"
#include "io/s3/xml.h"

namespace millrace::s3 {
namespace {

constexpr int kMissing = 404;
constexpr int kTaken = 412;
constexpr uint64_t kLargestCopy = uint64_t{5} << 30;

uint64_t SizeIn(std::string_view text) { return ParseInteger<int64_t>(text).value_or(0); }

Millis TimeIn(std::string_view header) {
  std::tm time{};
  return strptime(std::string(header).c_str(), "%a, %d %b %Y %H:%M:%S", &time) != nullptr ? Millis{timegm(&time)} * 1000
                                                                                          : 0;
}

class ObjectStore final : public FileSystem {
 public:
  explicit ObjectStore(Options options) : client_(std::make_shared<Client>(std::move(options))) {}

  // The listing comes first, because it tells why it is refused, and HEAD does not.
  std::optional<FileInfo> Stat(const std::string& path) override {
    const Xml below = ListPage(path, {{"max-keys", "1"}});
    const Request head = RequestFor("HEAD", path);
    if (head.key.empty() || !below["Contents"].name.empty()) return FileInfo{.path = path, .is_directory = true};
    const HttpResponse found = client_->Call("read", head, {kMissing});
    if (found.status == kMissing) return std::nullopt;
    return FileInfo{.path = path,
                    .size = SizeIn(HeaderOf(found.headers, "content-length")),
                    .modified = TimeIn(HeaderOf(found.headers, "last-modified"))};
  }

  std::vector<FileInfo> List(const std::string& directory) override {
    std::vector<FileInfo> entries = ListAll(directory, {{"delimiter", "/"}});
    // Consoles make an object of that name to show an empty directory.
    std::erase_if(entries, [](const FileInfo& entry) { return entry.path.ends_with('/'); });
    std::ranges::sort(entries, {}, &FileInfo::path);
    return entries;
  }

  std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) override {
    return OpenObject(client_, path, offset);
  }

  std::unique_ptr<FileWriter> Create(const std::string& path) override { return CreateObject(client_, path); }

  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    Request request = RequestFor("PUT", path);
    request.headers["if-none-match"] = "*";
    request.body = content;
    // It may be taken by an earlier try whose answer was lost.
    if (client_->Call("create", request, {kTaken}).status == kTaken) return Holds(path, content);
    if (!refuses_to_replace_ && client_->Call("create", request, {kTaken}).status != kTaken) {
      throw Error(Fault::kEnvironment,
                  fmt::format("{} ignores If-None-Match, so two job managers could overwrite each other's checkpoints",
                              client_->options().endpoint),
                  "use a store with conditional writes");
    }
    refuses_to_replace_ = true;
    return true;
  }

  void Rename(const std::string& from, const std::string& to) override {
    const Request source = RequestFor("HEAD", from);
    if (SizeIn(HeaderOf(client_->Call("rename", source).headers, "content-length")) <= kLargestCopy) {
      Request copy = RequestFor("PUT", to);
      copy.headers["x-amz-copy-source"] = EncodePath(fmt::format("/{}/{}", source.bucket, source.key));
      client_->Call("write", copy);
    } else {
      CopyThroughMemory(from, to);
    }
    RemoveObject(from);
  }

  void Remove(const std::string& path) override {
    for (const FileInfo& object : ListAll(path, {})) RemoveObject(object.path);
    if (!RequestFor("DELETE", path).key.empty()) RemoveObject(path);
  }

 private:
  Xml ListPage(const std::string& directory, Fields query) {
    Request request = RequestFor("GET", directory + "/");
    request.query = std::move(query);
    request.query.insert({{"list-type", "2"}, {"prefix", std::exchange(request.key, {})}});
    Xml page = Xml::Parse(client_->Call("list", request).body);
    if (page.name != "ListBucketResult") {
      throw Error(Fault::kTransient, fmt::format("cannot list {}: the answer from {} is not a listing", directory,
                                                 client_->options().endpoint));
    }
    return page;
  }

  std::vector<FileInfo> ListAll(const std::string& directory, Fields query) {
    const std::string root = fmt::format("s3://{}/", RequestFor("GET", directory).bucket);
    std::vector<FileInfo> entries;
    do {
      const Xml page = ListPage(directory, query);
      for (const Xml& entry : page.children) {
        if (entry.name == "Contents") {
          entries.push_back(
              {root + entry["Key"].text, false, SizeIn(entry["Size"].text), entry["LastModified"].AsTime()});
        } else if (entry.name == "CommonPrefixes") {
          entries.push_back({root + std::string(FolderOf(entry["Prefix"].text)), true});
        }
      }
      query["continuation-token"] = page["IsTruncated"].text == "true" ? page["NextContinuationToken"].text : "";
    } while (!query["continuation-token"].empty());
    return entries;
  }

  bool Holds(const std::string& path, std::string_view content) {
    return client_->Call("read", RequestFor("GET", path), {kMissing}).body == content;
  }

  void CopyThroughMemory(const std::string& from, const std::string& to) {
    const std::unique_ptr<FileReader> reader = Open(from, 0);
    const std::unique_ptr<FileWriter> writer = Create(to);
    std::string piece(1 << 20, 0);
    while (const size_t count = reader->Read(piece.data(), piece.size())) writer->Write({piece.data(), count});
    writer->Close();
  }

  void RemoveObject(const std::string& path) { client_->Call("remove", RequestFor("DELETE", path), {kMissing}); }

  const std::shared_ptr<Client> client_;
  std::atomic<bool> refuses_to_replace_ = false;  // Seen once, by writing a new object a second time.
};

}  // namespace

std::unique_ptr<FileSystem> MakeObjectStore(Options options) {
  return std::make_unique<ObjectStore>(std::move(options));
}

}  // namespace millrace::s3
